#include "lanner/api/check.h"

#include <set>

#include "lanner/api/convert.h"
#include "lanner/base/ownership.h"
#include "lanner/dataset/corrections.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/dataset/tasks.h"
#include "lanner/dataset/training_data.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/inference/hardware.h"
#include "lanner/outlining/outlining.h"
#include "lanner/report/parts.h"

namespace lanner {
namespace {

void write_check_page(const fs::path& file, const CheckReport& checked, const Inspection& inspection,
                      const Diagnostics& warnings, const Observer& observer) {
  report::Page page(checked.format + " dataset in " + checked.root.string());
  page.paragraph("", checked.errors.empty() ? "It passes the check." : "Training would refuse it.");
  Diagnostics all = checked.errors;
  all.insert(all.end(), warnings.begin(), warnings.end());
  report::add_findings(page, all);
  report::add_dataset(page, checked.classes, checked.summary);
  std::vector<report::Picture> pictures;
  draw_previews(inspection, report::picture_side, observer, [&](const std::string& name, const cv::Mat& picture) {
    pictures.push_back(report::picture_for_page(picture, name));
  });
  if (!pictures.empty()) page.section("Labels");
  page.gallery(pictures);
  page.write(file);
}

void require_outside_all(const fs::path& folder, const auto& options) {
  require_outside(folder, options.data);
  for (const fs::path& data : options.more_data) require_outside(folder, data);
}

/// Where DATA is a file, its dataset's folders are known only once it has been read: those in which images were looked
/// for, and those in which they lie.
void require_outside_loaded(const fs::path& folder, const Dataset& dataset, const LoadOptions& load) {
  std::set<fs::path> homes;
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) homes.insert(image.file.path.parent_path());
  }
  std::vector<fs::path> roots = dataset.more_roots;
  roots.push_back(dataset.root);
  for (const fs::path& root : roots) {
    if (load.images.empty()) require_outside(folder, default_image_root(root));
  }
  if (!load.images.empty()) require_outside(folder, load.images);
  for (const fs::path& home : homes) require_outside(folder, home);
}

CheckReport report_of(const Dataset& dataset, const LoadOptions& load) {
  CheckReport report{.format = dataset.format,
                     .root = with_original_paths(dataset.root.string()),
                     .classes = dataset.classes,
                     .summary = summarise(dataset),
                     .task = load.task.value_or(task_of(dataset))};
  for (const fs::path& root : dataset.more_roots) report.more_roots.emplace_back(with_original_paths(root.string()));
  return report;
}

void require_room_for_masks(const ConvertOptions& options) {
  if (options.to == "voc")
    fail(Failure::usage, "bad-data-option", "--outline makes masks, and VOC's XML holds only boxes",
         "give --to coco or --to yolo");
  if (options.load.task.value_or(Task::masks) != Task::masks)
    fail(Failure::usage, "bad-data-option", "--outline makes masks, and --task leaves masks out",
         "give only one of the two");
}

int64_t outline_all(Dataset& dataset, const Resources& resources, const Observer& observer) {
  forget_rectangles(dataset);
  std::vector<Split*> splits;
  for (Split& split : dataset.splits) splits.push_back(&split);
  Outlining outlining(splits, dataset.pixel_range);
  outlining.finish(resources, observer);
  if (const auto note = made_masks_note(outlining.objects())) observer.diagnostic(*note);
  return outlining.objects();
}

}  // namespace

CheckReport check(const CheckOptions& options, const Observer& listener) {
  report::require_page_name(options.report);
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  // Lanner's own files are never read as data, so a folder that holds nothing else may lie anywhere.
  std::error_code ignored;
  const bool is_shared = std::any_of(fs::directory_iterator(options.preview, ignored), {}, [](const fs::path& entry) {
    return !entry.filename().native().starts_with('.') && !lanner_wrote(entry);
  });
  if (is_shared) require_outside_all(options.preview, options);
  const Inspection inspection = inspect_dataset(options.data, options.load, observer, options.more_data);
  const Dataset& dataset = inspection.dataset;
  if (is_shared) require_outside_loaded(options.preview, dataset, options.load);
  CheckReport report = report_of(dataset, options.load);
  report.errors = report_warnings(inspection, observer);
  if (report.errors.empty()) warn_of_small_objects(dataset, options.long_side, observer);
  if (!options.preview.empty()) report.previews = write_previews(inspection, options.preview, observer);
  if (!options.report.empty()) write_check_page(options.report, report, inspection, warnings, observer);
  return report;
}

CheckReport convert(const ConvertOptions& options, const Observer& listener) {
  if (options.outline) require_room_for_masks(options);
  Observer observer = listener;
  observer.diagnostic = [&](const Diagnostic& one) {
    const bool is_mended = is_one_of(one.code, {"box-only-objects", "added-without-mask", "rectangles-as-masks"});
    if (one.code != "boxes-to-outline" && !(options.outline && is_mended)) listener.diagnostic(one);
  };
  require_outside_all(options.out, options);
  require_writable(options.to, options.out);
  const LoadOptions load = options.outline ? within(options.load, options.resources) : options.load;
  Dataset dataset = load_dataset(options.data, load, observer, options.more_data);
  if (load.task == Task::masks && !options.outline) require_labels_for(Task::masks, dataset);
  require_outside_loaded(options.out, dataset, options.load);
  const int64_t corrections = options.decisions.empty() ? 0 : apply_decisions(dataset, options.decisions, observer);
  const int64_t outlined = options.outline ? outline_all(dataset, options.resources, observer) : 0;
  write_dataset(dataset, options.to, options.out, observer, options.outline ? Task::masks : load.task);
  if (options.to != "voc") write_made_masks(options.out, dataset);
  CheckReport report = report_of(dataset, options.load);
  report.corrections = corrections;
  report.outlined = outlined;
  return report;
}

}  // namespace lanner
