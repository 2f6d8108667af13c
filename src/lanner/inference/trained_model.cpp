#include "lanner/inference/trained_model.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/hardware.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights/weights.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

void name_classes(ModelDescription& description, std::vector<std::string> names, const fs::path& file) {
  const size_t count = description.classes.size();
  if (names.size() == count + 1 && spec_called(description.name, file).family->has_background_class)
    names.erase(names.begin());
  if (names.size() != count) {
    fail(Failure::usage, "bad-value",
         fmt::format("--classes has {}, but {} has {}", count_of(std::ssize(names), "name"), file.string(),
                     count_of(std::ssize(description.classes), "class", "classes")),
         "give one name for each class, in the order that it was trained in");
  }
  for (size_t i = 0; i < count; ++i) description.classes[i].name = names[i];
  description.classes_are_guessed = false;
}

ModelDescription chosen_description(const WeightsSource& source, const ModelChoices& choices,
                                    const Observer& observer) {
  const std::string file = source.file();
  if (!source.description() || source.description()->classes.empty()) {
    fail(Failure::refused, "not-lanner-weights",
         fmt::format("{} is not a whole detector: it has no class layers", file),
         "train from it, with `lanner train --weights`", {.file = file});
  }
  ModelDescription description = *source.description();
  if (choices.size) description.size = description.size.with_sides(*choices.size);
  if (!choices.class_names.empty()) name_classes(description, choices.class_names, file);
  if (source.is_lanners()) return description;
  if (const auto setting = source.unusual_setting()) {
    fail(Failure::refused, "weights-mismatch", fmt::format("{} would detect wrongly in Lanner: {}", file, *setting),
         "use it in its own trainer, or train from it with `lanner train --weights`", {.file = file});
  }
  const std::vector<Class>& classes = description.classes;
  observer.diagnostic({.code = "weights-recognised",
                       .severity = Severity::note,
                       .message = fmt::format("{} is a {} from {}, and runs at size {}, with {} from \"{}\" to \"{}\"",
                                              file, description.name, source.scheme().name, to_string(description.size),
                                              count_of(std::ssize(classes), "class", "classes"), classes.front().name,
                                              classes.back().name),
                       .help = "if it was trained otherwise, give --size or --classes; its trainer's default anchors, "
                               "strides and pixels are assumed, so evaluate it before you rely on it"});
  return description;
}

}  // namespace

struct TrainedModel::Parts {
  Resources resources;
  Hardware hardware;
  ModelDescription description;
  std::unique_ptr<Detector> detector;
};

fs::path weights_file_of(const fs::path& model) {
  if (!fs::is_directory(model)) return model;
  const RunFiles files{model};
  for (const fs::path& file : {files.best(), files.last()}) {
    if (fs::exists(file)) return file;
  }
  fail(Failure::refused, "no-weights", fmt::format("{} has no best.safetensors or last.safetensors", model.string()),
       "give the folder that `lanner train --out` named, or a weights file", {.file = model});
}

fs::path weights_file_of(const fs::path& model, const Observer& observer) {
  const ModelSpec* spec = find_spec(model.string());
  if (spec == nullptr || fs::exists(fs::symlink_status(model))) return weights_file_of(model);
  const auto is_trained = [](const ModelSpec& one) { return !one.weights.empty() && !one.weights[0].backbone_only; };
  if (!is_trained(*spec)) {
    fail(Failure::refused, "no-weights",
         fmt::format("there is no file called {}, and that model has no published detector", spec->name),
         fmt::format("train it first, and give its run folder; or give one of these: {}",
                     fmt::join(model_names(is_trained), ", ")));
  }
  const fs::path file = fetch_published(spec->weights[0].file, observer);
  require_model_in(file, *spec);
  return file;
}

void require_model_in(const fs::path& file, const ModelSpec& spec) {
  const WeightsSource source(file);
  const auto& description = source.description();
  if (!description || description->name != spec.name)
    refuse_mismatch(file, fmt::format("it is a {}, not a {}", description ? description->name : "backbone", spec.name));
  const auto model = spec.build(*description);
  for (const Parameter& parameter : model->parameters().all()) source.read(parameter);
  source.require_all_used(model->parameters(), spec.name);
}

TrainedModel::TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer,
                           const ModelChoices& choices) {
  const WeightsSource source(file);
  ModelDescription description = chosen_description(source, choices, observer);
  auto detector = spec_called(description.name, file).build(description);
  parts_ = std::make_unique<Parts>(resources, measure_hardware(resources, observer), std::move(description),
                                   std::move(detector));
  Parameters& store = parts_->detector->parameters();
  store.allocate(parts_->hardware.device, resources.kernels);
  for (const Parameter& parameter : store.all()) parameter.value.copy_(source.read(parameter));
  source.require_all_used(store, parts_->description.name);
}

TrainedModel::~TrainedModel() = default;

const ModelDescription& TrainedModel::description() const { return parts_->description; }

void TrainedModel::detect_each(std::span<const ImageFile* const> images, const DetectOptions& options,
                               const Observer& observer, const TakeDetections& take) const {
  constexpr int largest_batch = 8;
  const auto& [resources, hardware, description, detector] = *parts_;
  prepare_host(hardware.threads);  // this may be another thread than the one that loaded it
  open_device(hardware.device);
  Budget budget(hardware.device, hardware.device_bytes);
  Plan plan =
      fastest_plan(hardware, resources, images, description.size, std::max(largest_batch, resources.micro_batch));
  budget.enforce(plan.loader_bytes);
  std::vector<bool> done(images.size());
  const auto take_once = [&](size_t image, std::vector<Instance> found) {
    if (!done[image]) take(image, std::move(found));
    done[image] = true;
  };
  while (!has_memory_for(
      [&] { lanner::detect_each({*detector, description, plan, options}, images, observer, take_once); })) {
    if (plan.micro_batch == 1) {
      fail(Failure::machine, "not-enough-memory",
           fmt::format("{} at size {} does not fit in {}", description.name, to_string(description.size),
                       format_bytes(budget.bytes())),
           "free some memory, or raise --memory");
    }
    plan = smaller_plan(plan).value();
  }
}

const Detector& TrainedModel::detector() const { return *parts_->detector; }

std::optional<ModelDescription> description_in(const fs::path& file) { return WeightsSource(file).description(); }

}  // namespace lanner
