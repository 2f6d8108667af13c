#include "lanner/inference/trained_model.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"
#include "lanner/inference/batches.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/fallbacks.h"
#include "lanner/inference/found_shapes.h"
#include "lanner/inference/hardware.h"
#include "lanner/machine/probe.h"
#include "lanner/metrics/coco.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights/weights.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/ops/deployed_weights.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

void name_classes(ModelDescription& description, std::vector<std::string> names, const fs::path& file) {
  const size_t count = description.classes.size();
  if (names.size() == count + 1 && spec_called(description.name, file).family->has_background_class)
    names.erase(names.begin());
  const std::string to_filter = "to report only some classes, give predict --only";
  if (names.size() != count) {
    fail(Failure::usage, "bad-value",
         fmt::format("--classes has {}, but {} has {}", count_of(std::ssize(names), "name"), file.string(),
                     count_of(std::ssize(description.classes), "class", "classes")),
         "give one name for each class, in the order that it was trained in; " + to_filter);
  }
  for (size_t i = 0; i < count && !description.classes_are_guessed; ++i) {
    const auto own = std::ranges::find(description.classes, names[i], &Class::name);
    if (own == description.classes.end() || description.classes[i].name == names[i]) continue;
    fail(Failure::usage, "bad-value",
         fmt::format("--classes would call \"{}\" \"{}\", which is another of the classes that {} names",
                     description.classes[i].name, names[i], file.string()),
         "leave --classes out, since it renames; " + to_filter);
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
  observer.diagnostic(
      {.code = "weights-recognised",
       .severity = Severity::note,
       .message =
           fmt::format("{} holds the {} model from {}, and runs at size {}, with {} from \"{}\" to \"{}\"", file,
                       description.name, source.scheme().name, to_string(description.size),
                       count_of(std::ssize(classes), "class", "classes"), classes.front().name, classes.back().name),
       .help = "if it was trained otherwise, give --size or --classes; its trainer's default anchors, "
               "strides and pixels are assumed, so evaluate it before you rely on it"});
  return description;
}

Error too_large_for(const Budget& budget, const ImageFile& image, int64_t bytes) {
  return {
      Failure::refused,
      {{.code = "image-too-large",
        .message = fmt::format("{} needs {} to decode, which the model leaves no room for in a budget of {}",
                               image.path.string(), format_bytes(bytes), format_bytes(budget.bytes())),
        .help = "raise --memory, reduce the image, or save it as a baseline JPEG, which is reduced while it is decoded",
        .examples = {{.file = image.path, .excerpt = fmt::format("{} x {}", image.size.width, image.size.height)}}}}};
}

}  // namespace

struct TrainedModel::Parts {
  Resources resources;
  Hardware hardware;
  ModelDescription description;
  std::unique_ptr<Detector> detector;
  int64_t reported_peak_bytes = peak_resident_bytes();  ///< what the process had before is not this model's to tell
  std::optional<DeployedWeights> deployed;              ///< nothing under a budget, or once memory has been short
};

fs::path weights_file_of(const fs::path& model) { return weights_in_run(model, {}); }

fs::path weights_in_run(const fs::path& model, const Observer& observer) {
  if (!fs::is_directory(model)) return model;
  const RunFiles files{model};
  if (fs::exists(files.best())) return files.best();
  if (!fs::exists(files.last())) {
    fail(Failure::refused, "no-weights", fmt::format("{} has no best.safetensors or last.safetensors", model.string()),
         "give the folder that `lanner train --out` named, or a weights file", {.file = model});
  }
  observer.diagnostic({.code = "no-best-weights",
                       .severity = Severity::warning,
                       .message = fmt::format("{} has no best.safetensors, so last.safetensors is used, whose "
                                              "weights may be worse",
                                              model.string()),
                       .help = "put that file back, or run the run's `lanner train` command again to make it",
                       .examples = {{.file = files.best()}}});
  return files.last();
}

fs::path weights_file_of(const fs::path& model, const Observer& observer) {
  const ModelSpec* spec = find_spec(model.string());
  if (spec == nullptr || fs::exists(fs::symlink_status(model))) return weights_in_run(model, observer);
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
    refuse_mismatch(file, fmt::format("it holds {}, and not the {} model",
                                      description ? "the " + description->name + " model" : "a backbone", spec.name));
  const auto model = spec.build(*description);
  for (const Parameter& parameter : model->parameters().all()) source.read(parameter);
  source.require_all_used(model->parameters(), spec.name);
}

TrainedModel::TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer,
                           const ModelChoices& choices) {
  const WeightsSource source(file);
  build(chosen_description(source, choices, observer), file, resources, observer);
  const Parameters& store = parts_->detector->parameters();
  for (const Parameter& parameter : store.all()) parameter.value.copy_(source.read(parameter));
  source.require_all_used(store, parts_->description.name);
}

TrainedModel::TrainedModel(ModelDescription description, const Resources& resources, const Observer& observer) {
  build(std::move(description), {}, resources, observer);
  for (const Parameter& parameter : parts_->detector->parameters().all()) {
    if (parameter.role != Role::frozen) Parameters::initialise(parameter, 0);
  }
}

void TrainedModel::build(ModelDescription description, const fs::path& file, const Resources& resources,
                         const Observer& observer) {
  auto detector = spec_called(description.name, file).build(description);
  parts_ = std::make_unique<Parts>(resources, measure_hardware(resources, observer), std::move(description),
                                   std::move(detector));
  if (!allows_8_bits(resources, parts_->hardware.device.is_cpu())) parts_->description.in_8_bits = false;
  Parameters& store = parts_->detector->parameters();
  store.allocate(parts_->hardware.device, resources.kernels);
  if (resources.kernels == Kernels::tuned && resources.memory_bytes == 0) parts_->deployed.emplace(store.values());
}

TrainedModel::~TrainedModel() = default;

const ModelDescription& TrainedModel::description() const { return parts_->description; }

void TrainedModel::detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options,
                               const Observer& observer, const TakeDetections& take) const {
  auto& [resources, hardware, description, detector, reported_peak_bytes, deployed] = *parts_;
  // A small network waits for memory, unless one image's maps stay in the processor's cache.
  const int largest_batch = hardware.device.is_cpu() && find_spec(description.name)->pupil ? 1 : 8;
  prepare_host(hardware.threads);  // this may be another thread than the one that loaded it
  if (!hardware.device.is_cpu()) set_arithmetic(resources.deterministic);
  open_device(hardware.device);
  Budget budget(hardware.device, hardware.device_bytes);
  Observer remembering = observer;
  remembering.diagnostic = [&](const Diagnostic& diagnostic) {
    if (diagnostic.code == "redone-in-fp32") parts_->hardware.execution.precision = Precision::fp32;
    observer.diagnostic(diagnostic);
  };
  std::vector<bool> done(images.size());
  std::vector<const ImageFile*> waiting;
  std::vector<size_t> indices;
  const auto list_waiting = [&] {
    waiting.clear();
    indices.clear();
    for (size_t i = 0; i < images.size(); ++i) {
      if (done[i]) continue;
      waiting.push_back(images[i]);
      indices.push_back(i);
    }
    return !waiting.empty();
  };
  for (int batch = std::max(largest_batch, resources.micro_batch), most = batch; list_waiting();) {
    const auto take_waiting = [&](size_t own, std::vector<Instance> found) {
      take(indices[own], std::move(found));
      done[indices[own]] = true;
    };
    Plan plan = fastest_plan(hardware, resources, waiting, description.size, batch);
    plan.micro_batch = std::min(plan.micro_batch, most);
    const auto rows = std::max<int64_t>({options.detection_limit, description.detection_limit, standard_detection_cap});
    const int64_t reserve =
        plan.loader_bytes + options.kept_bytes + found_shapes_bytes(description, waiting, rows, plan.micro_batch);
    budget.enforce(reserve);
    const bool has_room = budget.has_room_for(reserve);
    const auto detect = [&] {
      // After a fallback, only the images that are still waiting are done again.
      const auto warning = with_fallbacks(hardware.device, hardware.execution, resources.precision.has_value(), [&] {
        if (list_waiting()) {
          plan.execution = hardware.execution;
          lanner::detect_each({*detector, description, plan, options}, waiting, remembering, take_waiting);
        }
      });
      if (warning) observer.diagnostic(*warning);
    };
    if (has_room && has_memory_for([&] { deployed ? deployed->use_in(detect) : detect(); })) break;
    if (deployed) {
      deployed.reset();
      continue;
    }
    most = (plan.micro_batch + 1) / 2;
    if (has_room && plan.micro_batch > 1) continue;

    // The loader's share of the budget is small, unless one image needs more. Then the fault is that image's.
    const auto bytes_of = [&](const ImageFile* image) { return sample_bytes(*image, description.size); };
    const auto largest = std::ranges::max_element(waiting, {}, bytes_of);
    if (bytes_of(*largest) < plan.loader_bytes || (*largest)->held ||
        decode_bytes(**largest, 0) < 16 * pixel_count(canvas_for((*largest)->size, description.size)) + 8 * mebibyte) {
      fail(Failure::machine, "not-enough-memory",
           fmt::format("{} at size {} does not fit in {}", description.name, to_string(description.size),
                       format_bytes(budget.bytes())),
           "free some memory, or raise --memory");
    }
    options.on_unreadable(**largest, too_large_for(budget, **largest, bytes_of(*largest)));
    take_waiting(largest - waiting.begin(), {});
    most = batch;
  }
  if (const auto excess = budget.excess(); excess && budget.peak_bytes() > reported_peak_bytes) {
    observer.diagnostic(*excess);
    reported_peak_bytes = std::numeric_limits<int64_t>::max();
  }
}

void TrainedModel::require_room_for(const ImageFile& image) const {
  const Budget budget(parts_->hardware.device, parts_->hardware.device_bytes);
  if (const int64_t bytes = decode_bytes(image, 1); !image.held && !budget.has_room_for(bytes))
    throw too_large_for(budget, image, bytes);
}

const Detector& TrainedModel::detector() const { return *parts_->detector; }

std::optional<ModelDescription> description_in(const fs::path& file) { return WeightsSource(file).description(); }

}  // namespace lanner
