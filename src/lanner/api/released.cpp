#include "lanner/api/released.h"

#include "lanner/api/dataset_record.h"
#include "lanner/api/open_model.h"
#include "lanner/api/options.h"
#include "lanner/api/prediction_output.h"
#include "lanner/api/recipe_file.h"

namespace lanner {
namespace {

ModelEntry entry_of(const ModelSpec& spec) {
  const PublishedWeights* imagenet = spec.find_weights("imagenet");
  const PublishedWeights* coco = spec.find_weights("coco");
  const RecipeDefaults& recipe = spec.recipe;
  return {.name = spec.name,
          .summary = spec.summary,
          .imagenet_repository = imagenet != nullptr ? imagenet->file.repository : "",
          .weights_licence = spec.weights.empty() ? "" : spec.weights.back().licence,
          .size = spec.size,
          .batch = recipe.batch,
          .adamw_rate = spec.optimizer.adamw.rate,
          .suits_a_cpu = spec.suits_a_cpu,
          .build = spec.build,
          .masks = has_masks(spec.task),
          .norm_group = recipe.norm_group,
          .sgd = spec.optimizer.sgd,
          .scratch_adamw_rate = spec.optimizer.adamw.scratch_rate,
          .statistics_momentum = spec.optimizer.statistics_momentum,
          .augmentations = recipe.augmentations,
          .average = recipe.average,
          .epochs = recipe.epochs,
          .fewest_steps = recipe.fewest_steps,
          .largest_batch = recipe.largest_batch,
          .coco_weights = coco != nullptr ? coco->file : PublishedFile(),
          .masks_in_boxes = recipe.masks_in_boxes};
}

std::vector<Found> as_found(const std::vector<Instance>& instances) {
  std::vector<Found> found;
  for (const Instance& one : instances)
    found.push_back(
        {one.class_index, one.score, one.box, one.rle() != nullptr ? std::optional(*one.rle()) : std::nullopt});
  return found;
}

std::vector<Instance> as_instances(const std::vector<Found>& found) {
  std::vector<Instance> instances;
  for (const auto& [class_index, score, box, mask] : found)
    instances.push_back({.class_index = class_index, .box = box, .mask = mask ? Mask(*mask) : Mask(), .score = score});
  return instances;
}

class PredictorAsFinder final : public Finder {
 public:
  explicit PredictorAsFinder(std::unique_ptr<Predictor> predictor) : predictor_(std::move(predictor)) {}

  const ModelDescription& description() const override { return predictor_->description(); }
  void find_each(std::span<const ImageFile* const> images, const Search& search, const Observer& observer,
                 const TakeFound& take) const override {
    predictor_->detect_each(
        images, {search.on_unreadable, search.least_rows, search.least_score}, observer,
        [&](size_t image, const std::vector<Instance>& instances) { take(image, as_found(instances)); });
  }

 private:
  std::unique_ptr<Predictor> predictor_;
};

OptionValues as_values(const SettingValues& settings) {
  OptionValues values;
  for (const auto& [name, text] : settings) values["--" + name] = text;
  return values;
}

SettingValues as_settings(const OptionValues& values) {
  SettingValues settings;
  for (const auto& [name, value] : values)
    settings[name.substr(2)] = name == "--augment" && text_of(value).empty() ? "none" : text_of(value);
  return settings;
}

/// A caller of these reads the rules back from `class_map`.
void with_rules_as_text(TrainOptions& options) {
  OptionMap pairs;
  for (const auto& [from, to] : class_rules_of(options.load)) pairs.emplace_back(from, to);
  options.load.class_map = text_of(pairs);
  options.load.class_rules.clear();
}

template <typename Options>
std::vector<Setting<Options>> settings_of() {
  std::vector<Setting<Options>> settings;
  for (const OptionRow<Options>& row : option_table<Options>()) {
    const auto set = [&row](Options& options, const std::string& text) {
      row.set(options, text);
      if constexpr (std::is_same_v<Options, TrainOptions>) with_rules_as_text(options);
    };
    settings.push_back(
        {row.option.name.substr(2), row.option.value_name, row.option.help, set, row.option.suggestions});
  }
  return settings;
}

}  // namespace

std::span<const ModelEntry> model_catalog() {
  static const std::vector<ModelEntry> entries = [] {
    std::vector<ModelEntry> all;
    for (const ModelSpec* spec : all_specs()) all.push_back(entry_of(*spec));
    return all;
  }();
  return entries;
}

const ModelEntry* find_model(std::string_view name) {
  const auto found = std::ranges::find(model_catalog(), name, &ModelEntry::name);
  return found == model_catalog().end() ? nullptr : &*found;
}

const ModelEntry& model_called(std::string_view name, const fs::path& file) {
  return *find_model(spec_called(name, file).name);
}

const ModelEntry& default_model(bool on_cpu, bool masks) {
  return *find_model(default_spec(on_cpu, masks ? Task::masks : Task::boxes).name);
}

DatasetRecord DatasetRecord::of(const Dataset& dataset, bool with_masks) {
  return of(dataset, with_masks ? Task::masks : Task::boxes);
}

void Finder::detect_each(std::span<const ImageFile* const> images, const DetectOptions& options,
                         const Observer& observer, const TakeDetections& take) const {
  find_each(images, {options.on_unreadable, options.detection_limit, options.min_score}, observer,
            [&](size_t image, const std::vector<Found>& found) { take(image, as_instances(found)); });
}

std::unique_ptr<Finder> open_model(const fs::path& file, const ModelChoices& choices, const Resources& resources,
                                   const Observer& observer) {
  return std::make_unique<PredictorAsFinder>(open_predictor(file, choices, resources, observer));
}

std::vector<ImageResult> find_objects(const Finder& model, std::span<const ImageFile> images,
                                      const FindOptions& options, const Observer& observer) {
  std::vector<ImageResult> results;
  for (const ImageDetections& own : detect_objects(model, images, options, observer))
    results.push_back({as_found(own.objects), own.unreadable});
  return results;
}

void DraftedLabels::add(const ImageFile& image, const std::vector<Found>& found) {
  add_instances(image, as_instances(found));
}

void PredictionOutput::add(const Json& source, const ImageFile& image, const std::vector<Found>& found) {
  add_instances(source, image, as_instances(found));
}

cv::Mat PredictionOutput::drawn(const ImageFile& image, const std::vector<Found>& found) const {
  return picture_with(image, as_instances(found));
}

const std::vector<Setting<Resources>>& resource_settings() {
  static const auto settings = settings_of<Resources>();
  return settings;
}

const std::vector<Setting<TrainOptions>>& training_settings() {
  static const auto settings = settings_of<TrainOptions>();
  return settings;
}

void apply_settings(Resources& resources, const SettingValues& values) {
  resources = options_from(as_values(values), resources);
}

void apply_settings(TrainOptions& options, const SettingValues& values, const fs::path& file) {
  options = with_training_values(options, as_values(values), file);
  with_rules_as_text(options);
}

SettingValues read_config(const fs::path& file) { return as_settings(read_options_file(file)); }

SettingValues recipe_settings(const Recipe& recipe, const LoadOptions& load) {
  return as_settings(saved_options(recipe, load));
}

void write_config(const fs::path& file, const SettingValues& values) { write_options_file(file, as_values(values)); }

TrainOptions continued(TrainOptions options, const SettingValues& saved, const fs::path& file) {
  options = resumed_options(std::move(options), as_values(saved), file);
  with_rules_as_text(options);
  return options;
}

void require_same_recipe(const SettingValues& saved, const SettingValues& now, bool extend, const fs::path& file) {
  compare_recipes(as_values(saved), as_values(now), extend, file);
}

}  // namespace lanner
