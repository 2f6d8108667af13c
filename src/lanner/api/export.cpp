#include "lanner/api/export.h"

#include <fmt/ranges.h>

#include "lanner/api/dataset_record.h"
#include "lanner/api/image_inputs.h"
#include "lanner/api/open_model.h"
#include "lanner/base/ownership.h"
#include "lanner/export/exporter.h"
#include "lanner/inference/trained_model.h"

namespace lanner {
namespace {

/// Those of the run's validation images that are still where they were.
std::vector<fs::path> validation_files(const RunFiles& run) {
  if (!lanner_wrote(run.dataset())) return {};
  const DatasetRecord record = DatasetRecord::read(run.dataset());
  std::vector<fs::path> files;
  for (const auto& [name, digest] : record.splits.at("val")) {
    if (fs::exists(record.root / name)) files.push_back(record.root / name);
  }
  return files;
}

/// A few, spread over all that there are.
std::vector<ImageFile> sample_images(const ExportOptions& options, const fs::path& weights, const Observer& observer) {
  constexpr size_t most = 4;
  std::vector<fs::path> files;
  for (const auto& [file, name] : images_among(options.images, {})) files.push_back(file);
  if (files.empty()) files = validation_files({weights.parent_path()});
  if (files.empty()) {
    observer.diagnostic({.code = "no-sample-images",
                         .severity = Severity::note,
                         .message = "there are no real images to verify the file on, so a drawing is used",
                         .help = "give some with --images"});
  }
  std::vector<ImageFile> images;
  const size_t count = std::min(most, files.size());
  for (size_t i = 0; i < count; ++i) images.push_back(inspect_image(files[i * files.size() / count]));
  return images;
}

std::string families_where(bool (*wanted)(const ExportNotes&)) {
  std::vector<std::string_view> titles;
  for (const Family& family : families()) {
    if (wanted(family.export_notes)) titles.push_back(family.title);
  }
  return fmt::format("{}", fmt::join(titles, ", "));
}

ExportForm settled_form(ExportForm form, const TrainedModel& model, const std::vector<ImageFile>& images) {
  const ModelDescription& description = model.description();
  if (form.opset < oldest_opset || form.opset > newest_opset) {
    fail(Failure::usage, "bad-value", fmt::format("--opset cannot be {}", form.opset),
         fmt::format("give a whole number from {} to {}", oldest_opset, newest_opset));
  }
  if (form.profile != Profile::raw) return form;
  if (const std::string_view why = spec_called(description.name, {}).family->export_notes.why_no_raw_form;
      !why.empty()) {
    fail(Failure::usage, "not-supported", fmt::format("{} {}, so it has no raw form", description.name, why),
         fmt::format("leave --raw out, or train a model of another family: {}",
                     families_where([](const ExportNotes& notes) { return notes.why_no_raw_form.empty(); })));
  }
  SizeRule rule = description.size;
  rule.sizing = Sizing::shared;
  if (form.canvas.width % rule.multiple != 0 || form.canvas.height % rule.multiple != 0) {
    fail(Failure::usage, "bad-value",
         fmt::format("--canvas cannot be {}x{} for {}", form.canvas.width, form.canvas.height, description.name),
         fmt::format("give sides that are multiples of {}", rule.multiple));
  }
  if (form.canvas == Size())
    form.canvas = canvas_for(images.empty() ? Size{rule.long_side, rule.short_side} : images[0].size, rule);
  form.most_detections = 0;
  return form;
}

std::string label_list(const std::vector<std::string>& classes) {
  std::string text = fmt::format("{}\n", fmt::join(epd::first_labels, "\n"));
  for (std::string name : classes) {
    std::ranges::replace_if(name, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
    text += name + "\n";
  }
  return text;
}

/// A label list has no room for a mark. It is Lanner's if it lists the classes of the exported file beside it.
bool is_list_of(const fs::path& labels, const fs::path& exported) {
  if (!lanner_wrote(exported)) return false;
  try {
    const ExportedModel earlier(MappedFile(exported).bytes(), exported, 1);
    return read_file(labels) == label_list(class_names(earlier.description().classes));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ExportReport export_model(const ExportOptions& options, const Observer& observer) {
  if (!is_onnx_name(options.out) || is_onnx_name(options.model)) {
    fail(Failure::usage, "bad-value",
         "export reads a run folder or a weights file, and writes a file whose name ends in .onnx",
         "give such names, as in `lanner export run --out model.onnx`");
  }
  const fs::path weights = weights_file_of(options.model, observer);
  const TrainedModel model(weights, {.device = "cpu", .threads = options.threads}, observer, options.choices);
  const std::vector<ImageFile> images = sample_images(options, weights, observer);
  ExportReport report{.file = options.out,
                      .form = settled_form(options.form, model, images),
                      .classes = class_names(model.description().classes)};
  OutputFile output(options.out);
  const std::string labels = label_list(report.classes);
  if (report.form.profile == Profile::epd) {
    const fs::path& file = report.labels_file =
        options.out.parent_path() / fitting_name(options.out.stem(), "_labels.txt");
    if (!may_replace(file) && !(fs::is_regular_file(file) && read_file(file) == labels) &&
        !is_list_of(file, options.out))
      refuse_to_replace(file);
  }
  const std::string bytes = export_onnx(model.detector(), model.description(), report.form, observer);
  report.bytes = std::ssize(bytes);
  report.agreement = verify_export(ExportedModel(bytes, options.out, options.threads), model.detector(), report.form,
                                   images, observer);
  if (!report.agreement.holds()) {
    fail(Failure::bug, "export-differs",
         fmt::format("in ONNX Runtime, {} of {} detections differ from the model's, so {} was not written",
                     report.agreement.unmatched, report.agreement.detections, options.out.string()),
         "please report this, with the model's name and size");
  }
  if (report.agreement.detections == 0) {
    observer.diagnostic(
        {.code = "nothing-to-compare",
         .severity = Severity::warning,
         .message = "neither the model nor the file finds anything in these images, so no box or mask was compared",
         .help = "give --images with pictures in which the model finds objects"});
  }
  if (const auto threshold = model.description().score_threshold;
      report.form.profile == Profile::epd && threshold && *threshold < 0.4) {
    observer.diagnostic(
        {.code = "scores-low-for-epd",
         .severity = Severity::warning,
         .message =
             fmt::format("the model does best with scores from {:.2f}, but EPD drops those up to 0.5", *threshold),
         .help = "EPD will miss some objects: train for longer, or train a family whose scores run higher: " +
                 families_where([](const ExportNotes& notes) { return notes.scores_run_high; })});
  }
  output.write(bytes);
  if (!report.labels_file.empty()) write_file(report.labels_file, labels);
  output.commit();
  return report;
}

}  // namespace lanner
