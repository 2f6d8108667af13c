#include "lanner/dataset/checks/splits.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace lanner {
namespace {

bool has_split(const Labels& labels, std::string_view split) {
  return std::ranges::any_of(labels.sheets,
                             [&](const Sheet& sheet) { return sheet.split == split && !sheet.label_file.empty(); });
}

void rename_split(Labels& labels, std::string_view from, std::string_view to) {
  for (Sheet& sheet : labels.sheets) {
    if (sheet.split == from) sheet.split = to;
  }
}

void merge_repeated_listings(Labels& labels, Findings& findings) {
  std::map<std::string_view, std::unordered_map<std::string_view, Sheet*>> seen;
  for (Sheet& sheet : labels.sheets) {
    if (!sheet.found) continue;
    Sheet& first = *seen[sheet.split].try_emplace(sheet.image.path.native(), &sheet).first->second;
    if (&first == &sheet) continue;
    findings.add(problems::listed_twice, {.file = sheet.image.path});
    sheet.usable = false;
    for (Label& label : sheet.labels) {
      const auto is_same = [&](const Label& other) {
        return other.numbers == label.numbers && other.mask == label.mask &&
               labels.classes[other.class_entry].name == labels.classes[label.class_entry].name;
      };
      if (std::ranges::none_of(first.labels, is_same)) first.labels.push_back(std::move(label));
    }
  }
}

}  // namespace

void settle_splits(Labels& labels, const LoadOptions& options, Findings& findings) {
  if (!has_split(labels, "train")) rename_split(labels, "", "train");
  const bool test_is_labelled = has_split(labels, "test");
  const bool val_is_labelled = has_split(labels, "val");
  if (test_is_labelled && !val_is_labelled && has_split(labels, "train")) {
    rename_split(labels, "test", "val");
    findings.add({.code = "test-as-val",
                  .severity = Severity::note,
                  .message = "there is no validation split, so the test split serves as val",
                  .help = "scores on it guide training; add a val split to keep test untouched"});
  }
  for (Sheet& sheet : labels.sheets) {
    if (!sheet.usable) continue;
    const bool unlabelled = sheet.label_file.empty();
    const Place image{.file = sheet.image.path};
    if (sheet.split.empty()) {
      if (!unlabelled) findings.add(problems::outside_splits, {.file = sheet.label_file});
      sheet.usable = false;
    } else if (sheet.split == "test" && !test_is_labelled) {
      findings.add(problems::unlabelled_split, image);
      sheet.usable = false;
    } else if (unlabelled && sheet.found) {
      sheet.usable = options.unlabelled != "skip";
      findings.add(sheet.usable ? problems::missing_label_file : problems::skipped_unlabelled, image);
    }
  }
  const auto is_unusable = [](const Sheet& sheet) { return !sheet.usable; };
  std::erase_if(labels.sheets, is_unusable);
  merge_repeated_listings(labels, findings);
  std::erase_if(labels.sheets, is_unusable);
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
           .excerpt = fmt::format("in {}, is {} of {}", split.name,
                                  first->file.path.lexically_proximate(dataset.root).string(), first_split->name)});
    }
  }
}

}  // namespace lanner
