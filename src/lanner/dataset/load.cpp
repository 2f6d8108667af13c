#include "lanner/dataset/load.h"

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/checks/mirror_pairs.h"
#include "lanner/dataset/drafts.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/source.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/dataset/tasks.h"

namespace lanner {
namespace {

/// Lanner's own lists beside the labels.
std::vector<fs::path> lists_in(Source& source, std::string_view suffix) {
  std::vector<fs::path> files = source.files_ending(suffix);
  // DATA may name just a label file, or its folder.
  if (const fs::path top = default_image_root(source.root); top != source.root || !source.file.empty())
    std::ranges::copy(source.folders.files_in(top), std::back_inserter(files));
  std::erase_if(files, [&](const fs::path& file) { return !has_suffix(file, suffix); });
  return files;
}

/// Fills the dataset's roots.
Labels read_all(const std::vector<fs::path>& all_data, const LoadOptions& options, const Observer& observer,
                Dataset& dataset, MadeMasks& made_masks, Findings& findings) {
  Labels labels;
  for (int part = 0; const fs::path& data : all_data) {
    Source source(data, options, observer);
    Labels own = read_labels(source, findings);
    for (const fs::path& file : lists_in(source, drafts_suffix))
      findings.attempt([&] { own.drafts.merge(read_drafts(file)); });
    for (const fs::path& file : lists_in(source, made_masks_suffix))
      findings.attempt([&] { made_masks.merge(read_made_masks(file)); });
    // Among several, a DATA called val or val.zip is that split, unless it has splits of its own.
    const fs::path name = (data / "").parent_path().filename();
    name_unsplit_records(own, all_data.size() > 1 ? split_in_name(name.native()) : "");
    (part == 0 ? dataset.root : dataset.more_roots.emplace_back()) = source.root;
    labels.join(std::move(own), part++);
  }
  return labels;
}

}  // namespace

Inspection inspect_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer,
                           std::span<const fs::path> more_data) {
  Findings findings;
  Inspection inspection;
  Dataset& dataset = inspection.dataset;
  std::vector<fs::path> all_data{data};
  all_data.insert(all_data.end(), more_data.begin(), more_data.end());
  MadeMasks made_masks;
  Labels labels = read_all(all_data, options, observer, dataset, made_masks, findings);
  dataset.format = labels.format;
  dataset.edition = options.edition;
  dataset.task = options.task;
  keep_usable_records(labels, options, findings);
  ClassTable table = resolve_classes(labels, options, findings);
  if (options.task.value_or(Task::keypoints) == Task::keypoints)
    resolve_skeletons(labels, dataset.root, table, findings);
  dataset.classes = table.classes;
  report_unshared_classes(labels, table, all_data, findings);
  if (!options.crowd_as_objects) refuse_crowd_classes(labels, table, findings);
  Thumbnails thumbnails;
  dataset.pixel_range = check_images(labels, dataset.root, options, observer, thumbnails, findings);

  int64_t objects = findings.lost(Loss::object);
  for (const ImageRecord& record : labels.records) objects += std::ssize(record.labels);
  Findings unreported;
  const bool coordinates_make_sense = check_coordinates(labels, options, findings);
  build_splits(labels, table, options, inspection, coordinates_make_sense ? findings : unreported);
  refuse_heavy_losses(dataset, std::ssize(labels.records), objects, options.max_discard, findings);
  report_duplicate_images(dataset, findings);
  const std::vector<Leak> near_copies = find_near_duplicates(dataset, thumbnails, findings);
  if (options.edition > Edition::first && !options.keeps_leaks) leave_out_leaks(dataset, near_copies, findings);
  report_class_balance(dataset, findings);
  Diagnostics of_pairs;
  if (!findings.has_errors()) settle_mirror_pairs(dataset, of_pairs);
  for (Diagnostic& diagnostic : of_pairs) findings.add(std::move(diagnostic));
  if (options.task.value_or(Task::masks) == Task::masks) mark_made_masks(dataset, made_masks, findings);
  settle_task(dataset, options.task, findings);
  inspection.diagnostics = findings.diagnostics();
  return inspection;
}

Diagnostics report_warnings(const Inspection& inspection, const Observer& observer) {
  Diagnostics errors;
  for (const Diagnostic& diagnostic : inspection.diagnostics) {
    if (diagnostic.severity == Severity::error) {
      errors.push_back(diagnostic);
    } else {
      observer.diagnostic(diagnostic);
    }
  }
  return errors;
}

Dataset load_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer,
                     std::span<const fs::path> more_data) {
  Inspection inspection = inspect_dataset(data, options, observer, more_data);
  if (Diagnostics errors = report_warnings(inspection, observer); !errors.empty())
    throw Error(Failure::refused, std::move(errors));
  return std::move(inspection.dataset);
}

}  // namespace lanner
