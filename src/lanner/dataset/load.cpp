#include "lanner/dataset/load.h"

#include <fmt/format.h>

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/formats/formats.h"

namespace lanner {
namespace {

fs::path existing_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) {
    fail(Failure::refused, "no-such-data", fmt::format("cannot open {}: {}", path.string(), error.message()),
         "name a dataset's folder, its data.yaml or a COCO JSON file", {.file = path});
  }
  // A linked file belongs with the files around the link.
  return fs::is_directory(real) ? real : fs::canonical(fs::absolute(path).parent_path()) / path.filename();
}

Source locate(const fs::path& data, const LoadOptions& options, const Observer& observer, Folders& folders) {
  const fs::path path = existing_path(data);
  Source source{.root = path, .options = options, .observer = observer, .folders = folders};
  if (!fs::is_directory(path)) {
    source.file = path;
    source.root = path.parent_path();
  }
  source.image_root = source.root;
  const std::string name = source.root.filename();
  if (name.size() <= 11 && has_word(name, {"annotations", "annotation", "labels"}) && source.root.has_relative_path()) {
    source.image_root = source.root.parent_path();
  }
  if (!options.images.empty()) source.image_root = existing_path(options.images);
  return source;
}

}  // namespace

Inspection inspect_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer) {
  Findings findings;
  Inspection inspection;
  Dataset& dataset = inspection.dataset;
  Labels labels;
  {
    Folders folders;
    const Source source = locate(data, options, observer, folders);
    labels = read_labels(source, findings);
    dataset.root = source.root;
    dataset.format = labels.format;
  }
  settle_splits(labels, options, findings);
  const ClassTable table = resolve_classes(labels, options, findings);
  dataset.classes = table.classes;
  if (!options.crowd_as_objects) refuse_crowd_classes(labels, table, findings);
  dataset.pixel_range = check_images(labels, dataset.root, options, observer, findings);

  int64_t objects = findings.lost(Loss::object);
  for (const ImageRecord& record : labels.records) objects += std::ssize(record.labels);
  Findings unreported;
  const bool coordinates_make_sense = check_coordinates(labels, options, findings);
  build_splits(labels, table, options, inspection, coordinates_make_sense ? findings : unreported);
  refuse_heavy_losses(dataset, std::ssize(labels.records), objects, options.max_discard, findings);
  report_duplicate_images(dataset, findings);
  report_class_balance(dataset, findings);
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

Dataset load_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer) {
  Inspection inspection = inspect_dataset(data, options, observer);
  if (Diagnostics errors = report_warnings(inspection, observer); !errors.empty())
    throw Error(Failure::refused, std::move(errors));
  return std::move(inspection.dataset);
}

}  // namespace lanner
