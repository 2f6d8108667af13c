// Every command's options, beside those of options/training_table.cpp. The command line and completion read them, and
// `make reference` writes docs/options.md and Python's keywords from them.

#include "command_options.h"

#include <fmt/ranges.h>

#include "lanner/dataset/input/text.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/options/recipe_file.h"

namespace lanner {
namespace {

using namespace rows;

std::vector<fs::path> paths_in(Value value) {
  const OptionList items = items_in(value);
  return {items.begin(), items.end()};
}

int detections_in(Value value) {
  const std::string form = "a whole number from 1 to 5,000";
  const double count = number_in(value, 1, 5000, form);
  return required(count == std::floor(count) ? std::optional(static_cast<int>(count)) : std::nullopt, form);
}

// Using a model.

std::vector<std::string> class_names_in(Value value) {
  OptionList given = items_in(value);
  if (const auto* words = std::get_if<std::string>(&value)) {
    std::error_code too_long;
    const bool in_file = fs::is_regular_file(*words, too_long);
    const std::string lines = in_file ? read_text(*words, 16 * mebibyte) : "";
    const auto fields = split_fields(lines, "\r\n");
    given = in_file ? OptionList(fields.begin(), fields.end()) : names_in(*words);
  }
  std::vector<std::string> found;
  for (const std::string& name : given) {
    if (!trim(name).empty()) found.push_back(compose(trim(name)));
  }
  if (found.empty()) throw std::invalid_argument("names with commas between, or a file with one a line");
  return found;
}

OptionTable<ModelChoices> model_rows() {
  return grouped<ModelChoices>(
      "model", {
                   row({"--size", "SIZE", "as in training", amount, "the model's"}, &ModelChoices::size, size_in),
                   row({"--classes", "A,B|FILE", "the classes' names in order, for a file from another trainer", names},
                       &ModelChoices::class_names, class_names_in),
               });
}

template <typename Target>
OptionRow<Target> threshold_row(std::string help, std::string usual) {
  const auto set = [](Target& target, Value value) {
    const std::string form = "a score from 0 to 1, or CLASS=SCORE,CLASS=SCORE";
    if (!std::holds_alternative<OptionMap>(value) && !contains(text_of(value), "=")) {
      target.thresholds.common = number_in(value, 0, 1, form);
      return;
    }
    for (const auto& [name, score] : scores_in(value))
      target.thresholds.by_class.emplace_back(name, number_in(std::string(trim(score)), 0, 1, form));
  };
  return {{"--threshold", "X|CLASS=X,...", std::move(help), scores, std::move(usual)}, set};
}

template <typename Target>
OptionRow<Target> tile_row() {
  return row({"--tile", "SIDE", "also look at larger images in overlapping squares of this many pixels; 0 for none",
              integer, "as in training"},
             &Target::tile, tile_in);
}

Option row_per_class_option() {
  return {"--row-per-class", "", "give an object a row for each class that it may have, in place of one"};
}

OptionTable<DetectOptions> detection_rows() {
  using Target = DetectOptions;
  return {
      threshold_row<Target>("the least score to report, for all classes or for some",
                            "the model's own for each class, or else 0.5"),
      row({"--only", "CLASS,...", "report only these classes", names}, &Target::only, class_names_in),
      row({"--iou", "X", "drop a box that overlaps a better one of its class by more than this", number, "the model's"},
          &Target::iou, [](Value value) { return number_in(value, 0, 1, "an overlap from 0 to 1"); }),
      row({"--max-detections", "N", "the most in an image, up to 5,000", integer, "all"}, &Target::most_detections,
          detections_in),
      row(row_per_class_option(), &Target::row_per_class, flag_in),
      tile_row<Target>()};
}

/// The model's own multiple is known only once its file is open.
Size canvas_in(Value value) {
  const std::string words = text_of(value);
  const auto fields = split_fields(words, "x");
  const auto side = [&](size_t index) {
    const int64_t pixels = fields.size() == 2 ? parse_integer(fields[index]).value_or(0) : 0;
    const auto suits = [&](const ModelSpec* spec) { return pixels % spec->size.multiple == 0; };
    if (pixels < SizeRule::smallest_side || pixels > SizeRule::largest_side || std::ranges::none_of(all_specs(), suits))
      throw std::invalid_argument(
          "a width and a height, as in 640x480, each a multiple of the model's stride up to 8192");
    return static_cast<int>(pixels);
  };
  return {side(0), side(1)};
}

int long_side_in(Value value) {
  const std::string words = text_of(value);
  const auto sides = split_fields(words, "xX");
  const int64_t side = sides.size() == 1 || sides.size() == 2 ? parse_integer(sides.back()).value_or(0) : 0;
  if (side < 1 || side > 100'000 || !parse_integer(sides.front()))
    throw std::invalid_argument("a size such as 640 or 800x1333");
  return static_cast<int>(side);
}

Option data_option(bool is_required = true) {
  return {.name = "DATA",
          .help = "a dataset's folder, a label file such as data.yaml, or a zip or tar file; several are joined",
          .type = paths,
          .required = is_required,
          .repeated = true};
}

template <typename Target>
void set_data(Target& target, Value value) {
  const std::vector<fs::path> all = paths_in(value);
  if (all.empty()) return;
  target.data = all[0];
  target.more_data.assign(all.begin() + 1, all.end());
}

constexpr const char* any_model =
    "a run folder, a weights file, an ONNX file, or the name of a model that has COCO weights";

// Each command's table.

OptionTable<CheckOptions> rows_for(const CheckOptions* /*target*/) {
  using Own = CheckOptions;
  const auto threads_in = [](Value value) { return std::clamp(whole(INT32_MIN, INT32_MAX)(value), 0, 256); };
  return joined<Own>(
      {{{data_option(), set_data<Own>},
        row({"--preview", "DIR", "draw the labels on a sample and on flagged images", path}, &Own::preview),
        row({"--report", "FILE.html", "write the findings, with pictures, as a web page", path}, &Own::report),
        about_data(row({"--size", "SIZE", "the training size, to find objects too small for it", amount, "640"},
                       &Own::long_side, long_side_in))},
       for_member(
           &Own::load,
           OptionTable<LoadOptions>{row({"--labels-only", "", "check the labels without looking for their images"},
                                        &LoadOptions::labels_only, flag_in),
                                    row({"--threads", "N", "images to decode at once", integer, "one for each core"},
                                        &LoadOptions::threads, threads_in)}),
       for_member(&Own::load, data_rows())});
}

OptionTable<ConvertOptions> rows_for(const ConvertOptions* /*target*/) {
  using Own = ConvertOptions;
  return joined<Own>(
      {{{data_option(), set_data<Own>},
        row(choices("--to", "FORMAT", "the format to write", "", written_formats(), true), &Own::to),
        row(needed_path("--out", "DIR", "a new or empty folder"), &Own::out),
        row({"--apply", "FILE", "make the corrections that are accepted in an audit's decisions.json", path},
            &Own::decisions),
        row({"--outline", "", "give each box a model-labelled mask, with SAM 2.1; masks that are there stay"},
            &Own::outline, flag_in)},
       for_member(&Own::load, data_rows()),
       for_member(&Own::resources, resource_rows())});
}

OptionTable<EvalCommandOptions> rows_for(const EvalCommandOptions* /*target*/) {
  using Own = EvaluateOptions;
  using Files = EvaluateResultsOptions;
  std::vector<std::string> iou_types;
  for (const Shape& shape : all_shapes()) iou_types.emplace_back(shape.key);
  return joined(
      {for_member(&EvalCommandOptions::of_model,
                  OptionTable<Own>{
                      row({"MODEL", "", any_model, path}, &Own::model),
                      {data_option(false), set_data<Own>},
                      row({.name = "--split", .value_name = "NAME", .help = "train, val or test", .usual = "val"},
                          &Own::split),
                      row({"--report", "FILE.html", "write curves, mistakes and the worst images as a web page", path},
                          &Own::report),
                      threshold_row<Own>("the scores at which to count mistakes",
                                         "those of predict; for a results file, the best ones"),
                      tile_row<Own>(),
                      row({"--save-results", "FILE.json", "write the detections as a COCO results file", path},
                          &Own::results_file)}),
       for_member(&EvalCommandOptions::of_files,
                  OptionTable<Files>{
                      row({"--truth", "GT.json", "COCO ground truth, in place of MODEL and DATA", path}, &Files::truth),
                      row({"--results", "DT.json", "a COCO results file or a predictions.json, with --truth", path},
                          &Files::results),
                      row(choices("--iou-type", "TYPE", "what to compare in a results file", "bbox", iou_types),
                          &Files::task, one_of<Task>(iou_types))}),
       for_member(&EvalCommandOptions::of_model,
                  joined({for_member(&Own::choices, model_rows()), for_member(&Own::resources, resource_rows()),
                          for_member(&Own::load, data_rows())}))});
}

Option every_option() {
  return {"--every", "N", "look at every Nth frame of a video or a stream", integer,
          "all, but only the newest of a live stream"};
}

Option track_option() { return {"--track", "", "give each object a track_id that it keeps, and count the tracks"}; }

template <typename Target>
OptionRow<Target> line_row() {
  const auto read = [](Value value) {
    const std::string form = "a line's two ends in pixels, as in 320,0,320,480";
    std::vector<double> numbers;
    for (const std::string& word : keywords_in(value)) numbers.push_back(number_in(word, -1e6, 1e6, form));
    const auto line =
        numbers.size() == 4 ? CountingLine{{numbers[0], numbers[1]}, {numbers[2], numbers[3]}} : CountingLine();
    return required(line.length() >= 2 ? std::optional(line) : std::nullopt, form);
  };
  return row({"--line", "X1,Y1,X2,Y2", "track, and count the crossings of this line by class and direction", list},
             &Target::line, read);
}

OptionTable<WatchOptions> rows_for(const WatchOptions* /*target*/) {
  using Own = WatchOptions;
  return joined<Own>({for_member(&Own::detection, detection_rows()),
                      {row(every_option(), &Own::frame_step, whole(1, INT32_MAX)),
                       row(track_option(), &Own::track, flag_in), line_row<Own>()}});
}

OptionTable<PredictOptions> rows_for(const PredictOptions* /*target*/) {
  using Own = PredictOptions;
  return joined<Own>(
      {{row(needed_path("MODEL", "", any_model), &Own::model),
        row({.name = "PATH",
             .help = "images and videos, or folders of them; or a camera's number, an RTSP or HTTP address, or - for "
                     "standard input",
             .type = paths,
             .required = true,
             .repeated = true},
            &Own::inputs, paths_in),
        row(needed_path("--out", "DIR", "the folder for predictions.json and the pictures"), &Own::out)},
       for_member(&Own::detection, detection_rows()),
       {{every_option(),
         [](Own& own, Value value) {
           own.frame_step = whole(1, INT32_MAX)(value);
           own.drops_frames = false;
         }},
        row(track_option(), &Own::track, flag_in),
        line_row<Own>(),
        row(choices("--labels", "FORMAT", "also write a dataset to correct and train on", "", written_formats()),
            &Own::labels),
        row({"--top", "N", "draft only the N images that would teach most", integer, "all"}, &Own::top,
            [](Value value) { return static_cast<int>(integer_in(value, 1, 1'000'000'000)); }),
        row({"--rank", "", "also write to-label.json: the images by how much labelling each would teach"}, &Own::rank,
            flag_in),
        row({"--no-pictures", "", "write no drawn copies"}, &Own::draw, [](Value value) { return !flag_in(value); })},
       for_member(&Own::choices, model_rows()),
       for_member(&Own::resources, resource_rows())});
}

OptionTable<DetectOptions> rows_for(const DetectOptions* /*target*/) { return detection_rows(); }

OptionTable<AuditOptions> rows_for(const AuditOptions* /*target*/) {
  using Own = AuditOptions;
  return joined<Own>(
      {{{data_option(), set_data<Own>},
        row(needed_path("--out", "DIR", "the folder for audit.json and audit.html"), &Own::out),
        row({.name = "--time", .value_name = "DURATION", .help = "the wall time for all of it", .usual = "10m"},
            &Own::seconds, seconds_in),
        row({"--size", "SIZE", "as in training", amount, "follows the objects and the time"}, &Own::size, size_in),
        row({"--weights", "SOURCE", "the frozen backbone: dinov2, or its file", path, "dinov2"}, &Own::weights),
        row({"--seed", "N", "decides the folds and every random draw", integer, "0"}, &Own::seed, seed_in)},
       for_member(&Own::resources, resource_rows()),
       for_member(&Own::load, data_rows())});
}

OptionTable<LabelOptions> rows_for(const LabelOptions* /*target*/) {
  using Own = LabelOptions;
  return joined<Own>(
      {{row({.name = "PATH",
             .help = "pictures, videos, folders of them, a dataset to go on from, or an audit's folder",
             .type = paths,
             .required = true,
             .repeated = true},
            &Own::paths, paths_in),
        row(needed_path("--out", "DIR", "the folder that becomes the dataset"), &Own::out),
        row({"--classes", "A,B|FILE", "classes to start with; the page can add more", names}, &Own::class_names,
            class_names_in),
        row({"--port", "N", "where the page is served", integer, "the last one, or any that is free"}, &Own::port,
            whole(0, 65535)),
        row({.name = "--time", .value_name = "DURATION", .help = "for the final model to train", .usual = "10m"},
            &Own::final_seconds, seconds_in),
        row({"--weights", "SOURCE", "the frozen backbone: dinov2, or its file", path, "dinov2"}, &Own::weights),
        row({"--seed", "N", "decides the validation pictures and every random draw", integer, "0"}, &Own::seed,
            seed_in)},
       for_member(&Own::resources, resource_rows()),
       for_member(&Own::load, data_rows())});
}

OptionTable<CompareOptions> rows_for(const CompareOptions* /*target*/) {
  using Own = CompareOptions;
  return joined<Own>(
      {{row({.name = "RUN",
             .help = "two run folders or more, or weights or ONNX files; each is compared with the first",
             .type = paths,
             .required = true,
             .repeated = true},
            &Own::runs, paths_in),
        row({"--out", "FILE.html", "also write it as a web page, with the runs' curves", path}, &Own::out),
        row({"--data", "DATA", "the labelled images to judge on", path, "the last run's"}, &Own::data),
        row({.name = "--split", .value_name = "NAME", .help = "val or test", .usual = "val"}, &Own::split)},
       for_member(&Own::resources, resource_rows()),
       for_member(&Own::load, data_rows())});
}

OptionTable<ExportOptions> rows_for(const ExportOptions* /*target*/) {
  using Own = ExportOptions;
  const std::vector<std::string> profiles{"standard", "epd", "fixed"};
  const std::vector<std::string> precisions(file_precision_names.begin(), file_precision_names.end());
  return joined<Own>(
      {{row(needed_path("MODEL", "", "a run folder, a weights file, or the name of a model that has COCO weights"),
            &Own::model),
        row(needed_path("--out", "FILE.onnx", "the file to write"), &Own::out)},
       for_member(
           &Own::form,
           OptionTable<ExportForm>{
               row(choices("--profile", "NAME",
                           "epd is for easy_perception_deployment, and fixed for TensorRT, OpenVINO and OpenCV",
                           "standard", profiles),
                   &ExportForm::profile, one_of<Profile>({profile_names.begin(), profile_names.end()})),
               row(choices("--precision", "NAME", "of the layers; int8 is calibrated on the run's training images",
                           "fp32", precisions),
                   &ExportForm::precision, one_of<FilePrecision>(precisions)),
               {{"--raw", "", "the network alone, with a float input of one size and no NMS"},
                [](ExportForm& form, Value value) { form.profile = flag_in(value) ? Profile::raw : form.profile; }},
               row({.name = "--canvas",
                    .value_name = "WxH",
                    .help = "the size of a fixed or a raw file's input",
                    .usual = "one that suits the images"},
                   &ExportForm::canvas, canvas_in),
               row({"--batch", "N", "the images that a fixed file takes at once", integer, "1"}, &ExportForm::batch,
                   whole(1, 256)),
               row({"--max-detections", "N", "the most in an image; with fewer, a mask model is faster", integer,
                    "twice those of the data's fullest image, and at least 100"},
                   &ExportForm::most_detections, detections_in),
               row(row_per_class_option(), &ExportForm::row_per_class, flag_in),
               row({"--opset", "N", fmt::format("the version of ONNX's operators, up to {}", newest_opset), integer,
                    fmt::format("{}, or {} for int8", oldest_opset, oldest_int8_opset)},
                   &ExportForm::opset, whole(oldest_opset, newest_opset))}),
       {row({.name = "--images",
             .value_name = "PATH",
             .help = "images to verify on",
             .type = paths,
             .usual = "the run's validation images",
             .repeated = true},
            &Own::images, paths_in),
        row({"--data", "DATA", "the labelled images to calibrate and judge fp16 and int8 on", path, "the run's"},
            &Own::data),
        row({"--threads", "N", "threads for computing", integer, "the cores allowed"}, &Own::threads, whole(1, 1024))},
       for_member(&Own::choices, model_rows())});
}

OptionTable<OpenOptions> rows_for(const OpenOptions* /*target*/) {
  using Own = OpenOptions;
  return joined<Own>({{row(needed_path("MODEL", "", any_model), &Own::model)},
                      for_member(&Own::choices, model_rows()),
                      for_member(&Own::resources, resource_rows())});
}

OptionTable<DemoOptions> rows_for(const DemoOptions* /*target*/) {
  return joined<DemoOptions>(
      {{row({"--out", "DIR", "where everything goes", path, DemoOptions().out}, &DemoOptions::out)},
       for_member(&DemoOptions::resources, resource_rows())});
}

OptionTable<DoctorOptions> rows_for(const DoctorOptions* /*target*/) {
  return {row({.name = "--time-limit",
               .value_name = "DURATION",
               .help = "for the driver, and for each device's test",
               .usual = "90s"},
              &DoctorOptions::patience_seconds, seconds_in)};
}

}  // namespace

template <typename Target>
const OptionTable<Target>& option_table() {
  static const OptionTable<Target> table = rows_for(static_cast<const Target*>(nullptr));
  return table;
}

template const OptionTable<CheckOptions>& option_table();
template const OptionTable<ConvertOptions>& option_table();
template const OptionTable<EvalCommandOptions>& option_table();
template const OptionTable<PredictOptions>& option_table();
template const OptionTable<ExportOptions>& option_table();
template const OptionTable<DetectOptions>& option_table();
template const OptionTable<WatchOptions>& option_table();
template const OptionTable<LabelOptions>& option_table();
template const OptionTable<AuditOptions>& option_table();
template const OptionTable<CompareOptions>& option_table();
template const OptionTable<OpenOptions>& option_table();
template const OptionTable<DemoOptions>& option_table();
template const OptionTable<DoctorOptions>& option_table();

std::vector<Option> training_command_options(bool needs_out) {
  std::vector<Option> options = options_in(training_table());
  options.insert(options.begin(),
                 {data_option(),
                  needs_out ? needed_path("--out", "RUN", "the folder for weights, checkpoints and figures")
                            : Option{"--out", "RUN", "ignored, so that a train command can be planned as it is", path},
                  {"--config", "FILE", "the options below as YAML, such as a run's recipe.yaml", path}});
  return options;
}

TrainOptions train_options_from(OptionValues values) {
  const auto take_path = [&](const char* name) {
    const auto given = values.extract(name);
    return given ? fs::path(text_of(given.mapped())) : fs::path();
  };
  TrainOptions options{.out = take_path("--out")};
  if (const auto given = values.extract("DATA")) set_data(options, given.mapped());
  if (const fs::path file = take_path("--config"); !file.empty())
    options = with_training_values(options, read_options_file(file), file);
  return with_training_values(options, values);
}

ExportOptions export_options_from(const OptionValues& values) {
  auto options = options_from<ExportOptions>(values);
  const ExportForm& form = options.form;
  const bool has_a_profile = values.contains("--profile") && text_of(values.at("--profile")) != "standard";
  if (form.profile == Profile::raw && (has_a_profile || values.contains("--max-detections")))
    fail(Failure::usage, "bad-value", "--raw goes with neither --profile nor --max-detections",
         "leave one of them out");
  if (values.contains("--canvas") && !has_one_canvas(form.profile))
    fail(Failure::usage, "bad-value", "this profile takes images of any size, so it has no --canvas",
         "add --profile fixed, or leave --canvas out");
  if (values.contains("--opset") && form.precision == FilePrecision::int8 && form.opset < oldest_int8_opset)
    fail(Failure::usage, "bad-value", fmt::format("--opset cannot be {} for int8", form.opset),
         fmt::format("give {} or more", oldest_int8_opset));
  return options;
}

}  // namespace lanner
