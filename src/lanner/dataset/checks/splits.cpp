#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "lanner/dataset/checks/checks.h"

namespace lanner {
namespace {

bool has_split(const Labels& labels, std::string_view split) {
  return std::ranges::any_of(
      labels.records, [&](const ImageRecord& record) { return record.split == split && !record.label_file.empty(); });
}

void rename_split(Labels& labels, std::string_view from, std::string_view to) {
  for (ImageRecord& record : labels.records) {
    if (record.split == from) record.split = to;
  }
}

void merge_repeated_listings(Labels& labels, Findings& findings) {
  std::map<std::string_view, std::unordered_map<std::string_view, ImageRecord*>> seen;
  for (ImageRecord& record : labels.records) {
    if (!record.found) continue;
    ImageRecord& first = *seen[record.split].try_emplace(record.image.path.native(), &record).first->second;
    if (&first == &record) continue;
    findings.add(problems::listed_twice, {.file = record.image.path});
    // Numbers in another notation cannot join the first's, so such a record stays, as a second image.
    if (record.notation != first.notation) continue;
    record.usable = false;
    for (Label& label : record.labels) {
      const auto is_same = [&](const Label& other) {
        return other.numbers == label.numbers && other.mask == label.mask &&
               (other.finer && label.finer ? *other.finer == *label.finer : other.finer == label.finer) &&
               labels.classes[other.class_entry].name == labels.classes[label.class_entry].name;
      };
      if (std::ranges::none_of(first.labels, is_same)) first.labels.push_back(std::move(label));
    }
  }
}

}  // namespace

void name_unsplit_records(Labels& labels, std::string_view named) {
  if (has_split(labels, "train")) return;
  rename_split(labels, "", named.empty() || has_split(labels, "val") || has_split(labels, "test") ? "train" : named);
}

void keep_usable_records(Labels& labels, const LoadOptions& options, Findings& findings) {
  const bool test_is_labelled = has_split(labels, "test");
  const bool val_is_labelled = has_split(labels, "val");
  if (test_is_labelled && !val_is_labelled && has_split(labels, "train")) {
    rename_split(labels, "test", "val");
    findings.add({.code = "test-as-val",
                  .severity = Severity::note,
                  .message = "there is no validation split, so the test split serves as val",
                  .help = "scores on it guide training; add a val split to keep test untouched"});
  }
  for (ImageRecord& record : labels.records) {
    if (!record.usable) continue;
    const bool unlabelled = record.label_file.empty();
    const Place image{.file = record.image.path};
    if (record.split.empty()) {
      if (!unlabelled) findings.add(problems::outside_splits, {.file = record.label_file});
      record.usable = false;
    } else if (record.split == "test" && !test_is_labelled) {
      findings.add(problems::unlabelled_split, image);
      record.usable = false;
    } else if (unlabelled && record.found) {
      record.usable = options.unlabelled.empty() ? record.needs_no_label_file || options.edition == Edition::first
                                                 : options.unlabelled == "background";
      findings.add(record.usable ? problems::missing_label_file : problems::skipped_unlabelled, image);
    }
  }
  const auto is_unusable = [](const ImageRecord& record) { return !record.usable; };
  std::erase_if(labels.records, is_unusable);
  merge_repeated_listings(labels, findings);
  std::erase_if(labels.records, is_unusable);
}

void report_duplicate_images(const Dataset& dataset, Findings& findings) {
  std::unordered_map<uint64_t, std::pair<const Split*, const LabelledImage*>> first_with;
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) {
      if (image.content_hash == 0) continue;
      const auto [first_split, first] = first_with.try_emplace(image.content_hash, &split, &image).first->second;
      if (first == &image) continue;
      findings.add(
          first_split == &split ? problems::duplicate_image : problems::split_leak,
          {.file = image.file.path,
           .excerpt = fmt::format("in {}, is {} of {}", split.name, path_in(dataset, first->file), first_split->name)});
    }
  }
}

}  // namespace lanner
