#pragma once

#include <map>

#include "lanner/inference/predictor.h"
#include "lanner/models/catalog.h"

namespace lanner {

// The released forms of what has since been renamed or reshaped. Each is a thin adapter, and new code needs none.
// A struct's member cannot stand here, so these stand in their structs: LoadOptions::class_map, Recipe::entry,
// Team::leaders, DatasetRecord::of with a bool, and the calls of DraftedLabels and PredictionOutput that take a Found.

struct FindOptions;
struct LoadOptions;
struct ModelChoices;
struct Recipe;
struct Resources;
struct TrainOptions;

using Object = Instance;

// For ModelSpec and the catalogue.

struct ModelEntry {
  std::string_view name;
  std::string_view summary;
  std::string_view imagenet_repository;
  std::string_view weights_licence;
  SizeRule size;
  int batch = 0;
  double adamw_rate = 0;
  bool suits_a_cpu = false;
  std::unique_ptr<Detector> (*build)(const ModelDescription&) = nullptr;
  bool masks = false;
  int norm_group = 0;
  SgdOptions sgd;
  double scratch_adamw_rate = 1e-3;
  double statistics_momentum = 0.1;
  Augmentations augmentations{.flip = true, .scale = true, .color = true};
  bool average = false;
  double epochs = 24;
  int64_t fewest_steps = 500;
  int largest_batch = 0;
  PublishedFile coco_weights;
  bool masks_in_boxes = false;

  bool has_coco_weights() const { return !coco_weights.name.empty(); }
  bool has_imagenet_backbone() const { return !imagenet_repository.empty(); }
};

std::span<const ModelEntry> model_catalog();
const ModelEntry* find_model(std::string_view name);
const ModelEntry& model_called(std::string_view name, const fs::path& file);
const ModelEntry& default_model(bool on_cpu, bool masks);

// For Instance, Predictor, open_predictor and detect_objects.

struct Found {
  int class_index = 0;
  float score = 0;
  Box box;
  std::optional<Rle> mask;
};

struct Search {
  std::function<void(const ImageFile&, const Error&)> on_unreadable;
  int64_t least_rows = 0;
  double least_score = 0;
};

using TakeFound = std::function<void(size_t, std::vector<Found>)>;

class Finder : public Predictor {
 public:
  virtual void find_each(std::span<const ImageFile* const> images, const Search& search, const Observer& observer,
                         const TakeFound& take) const = 0;
  void detect_each(std::span<const ImageFile* const> images, const DetectOptions& options, const Observer& observer,
                   const TakeDetections& take) const override;
};

struct ImageResult {
  std::vector<Found> found;
  std::optional<Error> unreadable;
};

std::unique_ptr<Finder> open_model(const fs::path& file, const ModelChoices& choices, const Resources& resources,
                                   const Observer& observer);
std::vector<ImageResult> find_objects(const Finder& model, std::span<const ImageFile> images,
                                      const FindOptions& options, const Observer& observer = {});

// For options.h and recipe_file.h: options as text, by their names without the dashes.

template <typename Options>
struct Setting {
  std::string name;
  std::string placeholder;
  std::string help;
  std::function<void(Options&, const std::string&)> set;
  std::vector<std::string> usual_values;
};

using SettingValues = std::map<std::string, std::string>;

const std::vector<Setting<Resources>>& resource_settings();
const std::vector<Setting<TrainOptions>>& training_settings();
void apply_settings(Resources& resources, const SettingValues& values);
void apply_settings(TrainOptions& options, const SettingValues& values, const fs::path& file = {});
SettingValues read_config(const fs::path& file);
SettingValues recipe_settings(const Recipe& recipe, const LoadOptions& load);
void write_config(const fs::path& file, const SettingValues& values);
TrainOptions continued(TrainOptions options, const SettingValues& saved, const fs::path& file);
void require_same_recipe(const SettingValues& saved, const SettingValues& now, bool extend, const fs::path& file);

}  // namespace lanner
