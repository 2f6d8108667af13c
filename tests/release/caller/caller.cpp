// A program written against the api/ headers of the first release. It must print the same with every later one, so no
// line of it is ever changed. It runs in a folder that holds `data`.

#include <fmt/ranges.h>

#include "lanner/api/check.h"
#include "lanner/api/config_file.h"
#include "lanner/api/convert.h"
#include "lanner/api/dataset_record.h"
#include "lanner/api/demo.h"
#include "lanner/api/doctor.h"
#include "lanner/api/drafted_labels.h"
#include "lanner/api/evaluate.h"
#include "lanner/api/evaluate_results.h"
#include "lanner/api/evaluation_page.h"
#include "lanner/api/export.h"
#include "lanner/api/find.h"
#include "lanner/api/guest.h"
#include "lanner/api/image_inputs.h"
#include "lanner/api/models.h"
#include "lanner/api/open_model.h"
#include "lanner/api/plan.h"
#include "lanner/api/predict.h"
#include "lanner/api/prediction_output.h"
#include "lanner/api/preparation.h"
#include "lanner/api/resuming.h"
#include "lanner/api/run_pages.h"
#include "lanner/api/settings.h"
#include "lanner/api/train.h"
#include "lanner/api/train_options.h"

using namespace lanner;

namespace {

void show_models() {
  for (const auto& [entry, parameters, cached] : list_models()) {
    if (entry->name.find("rcnn") == std::string::npos && !entry->name.starts_with("solov2") &&
        !entry->name.starts_with("condinst") && !entry->name.starts_with("yolov6"))
      continue;
    const ModelEntry& own = *entry;
    fmt::println("{} {} {} {} {} {} {}", own.name, own.summary, parameters, cached, own.imagenet_repository,
                 own.weights_licence, to_string(own.size));
    fmt::println("  {} {} {} {} {} {} {} {} {} {}", own.batch, own.adamw_rate, own.suits_a_cpu, own.masks,
                 own.norm_group, own.sgd.rate, own.sgd.momentum, own.sgd.weight_decay, own.sgd.nesterov,
                 own.scratch_adamw_rate);
    fmt::println("  {} {} {} {} {} {} {} {} {} {} {} {}", own.statistics_momentum, own.augmentations.mosaic,
                 own.average, own.epochs, own.fewest_steps, own.largest_batch, own.coco_weights.name,
                 own.coco_weights.sha256, own.masks_in_boxes, own.has_coco_weights(), own.has_imagenet_backbone(),
                 own.build != nullptr);
  }
  fmt::println("{} {} {}", find_model("solov2-r50")->name, find_model("none") == nullptr, model_catalog().empty());
}

void show_data() {
  CheckOptions options{.data = "data", .load = {.class_map = "red=a\\,b"}};
  options.load.class_map += ",green=c";
  fmt::println("{}", class_names(check(options, {}).classes));
  fmt::println("{}", convert({"data", options.load, "coco", "coco"}, {}).summary.splits.at(0).objects);
  fmt::println("{}", images_among({"data/val"}, {}).size());
}

TrainOptions options_from_settings() {
  TrainOptions options{.data = "data", .out = "run"};
  write_config("given.yaml", {{"model", "mask-rcnn-lite"},
                              {"weights", "none"},
                              {"size", "64"},
                              {"steps", "3"},
                              {"augment", "flip,crop"},
                              {"lr-steps", "1,2"},
                              {"class-map", "red=a\\,b"},
                              {"crowd-as-objects", "true"}});
  const SettingValues values = read_config("given.yaml");
  apply_settings(options, values, "given.yaml");
  apply_settings(options.resources, {{"threads", "1"}});
  const auto& settings = training_settings();
  const Setting<TrainOptions>& batch = *std::ranges::find(settings, "batch", &Setting<TrainOptions>::name);
  batch.set(options, "2");
  try {
    batch.set(options, "many");
  } catch (const std::invalid_argument& form) {
    fmt::println("{} {}", batch.placeholder, form.what());
  }
  fmt::println("{} {} {}", values, options.load.class_map, resource_settings().at(0).usual_values);
  return options;
}

void show_training(const TrainOptions& options) {
  const Dataset dataset = training_data(options, {});
  const Object& object = dataset.splits.at(0).images.at(0).objects.at(0);
  fmt::println("{} {} {} {} {}", object.class_index, object.box.x1, object.area, object.crowd, has_mask(object.mask));
  Job job = draft_job(options, dataset, {});
  add_starting_weights(job, options, {});
  fmt::println("{} {}", job.recipe.entry->name, recipe_settings(job.recipe, within(options.load, options.resources)));
  const PlanReport planned = plan(options);
  fmt::println("{} {} {}", planned.recipe.entry->masks, recipe_json(planned.recipe).dump(), planned.plan.micro_batch);
  fmt::println("{} {}", options.resources.team->leaders(7), options.resources.team->leads());

  TrainReport report;
  run_as_guest([&] { train(options, {}, report); });
  fmt::println("{} {}", report.status, report_json(report)["recipe"].dump());
  const SettingValues saved = read_config("run/recipe.yaml");
  const TrainOptions resumed = continued({.data = "data"}, saved, "run/recipe.yaml");
  fmt::println("{} {} {}", saved, *resumed.recipe.batch, resumed.load.class_map);
  require_same_recipe(saved, recipe_settings(job.recipe, options.load), false, "run/recipe.yaml");
  fmt::println("{}", DatasetRecord::read("run/dataset.json").splits == DatasetRecord::of(dataset, true).splits);
}

/// A caller's own model.
class OneBox final : public Finder {
 public:
  const ModelDescription& description() const override { return description_; }
  void find_each(std::span<const ImageFile* const> images, const Search& search, const Observer& /*observer*/,
                 const TakeFound& take) const override {
    for (size_t i = 0; i < images.size(); ++i)
      take(i, {{0, static_cast<float>(search.least_score), {1, 2, 30, static_cast<float>(search.least_rows)}}});
  }

 private:
  ModelDescription description_{.name = "own", .classes = {{"box", 1}}};
};

void show_use(const TrainOptions& options) {
  const std::unique_ptr<Finder> model = open_model(weights_file_of("run"), ModelChoices(), options.resources, {});
  const ImageFile image = inspect_image("data/val/images/0.jpg");
  const std::vector<ImageResult> results = find_objects(*model, {&image, 1}, {.threshold = 0, .most_detections = 3});
  for (const auto& [class_index, score, box, mask] : results.at(0).found)
    fmt::println("{} {:.2f} {:.0f} {}", class_index, score, box.x1, mask.has_value() && mask->size == image.size);
  const ImageFile* file = &image;
  model->find_each({&file, 1}, {.least_rows = 200, .least_score = 0.99}, {},
                   [](size_t index, const std::vector<Found>& found) { fmt::println("{} {}", index, found.size()); });
  const std::vector<Found> own = find_objects(OneBox(), {&image, 1}, {0.25, 40}).at(0).found;
  fmt::println("{} {} {}", own.at(0).score, own.at(0).box.y2, threshold_for(OneBox().description(), {}));

  DraftedLabels labels("coco", "drafted", model->description());
  labels.add(image, own);
  labels.write({});
  PredictionOutput output({.out = "own"}, model->description(), {});
  output.add({{"file", "a"}}, image, own);
  fmt::println("{} {}", output.drawn(image, own).cols, output.report.detections);

  const ResultsReport evaluated = evaluate({.model = "run", .data = "data", .load = options.load});
  write_evaluation_page("page.html", "title", evaluated, {evaluated.class_names}, {}, {});
  fmt::println("{} {} {}", evaluated.images, evaluated.boxes.objects, evaluated.evaluation.masks.has_value());
  fmt::println("{}", predict({.model = "run", .inputs = {"data/val"}, .out = "found"}).images);
  const ExportReport exported = export_model({.model = "run", .out = "a.onnx", .form = {Profile::epd, {}, 5}});
  fmt::println("{} {} {}", is_onnx_name(exported.file), exported.classes, exported.agreement.holds());
}

}  // namespace

int main() {
  show_models();
  show_data();
  const TrainOptions options = options_from_settings();
  show_training(options);
  show_use(options);
  fmt::println("done");
}
