#include "lanner/train/trained_model.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights.h"
#include "lanner/models/weights_source.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"
#include "lanner/train/first_plan.h"
#include "lanner/train/run_files.h"

namespace lanner {
namespace {

void name_classes(ModelDescription& description, std::vector<std::string> names, const fs::path& file) {
  const size_t count = description.classes.size();
  if (names.size() == count + 1 && description.name.find("rcnn") != std::string::npos) names.erase(names.begin());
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
  if (choices.size) description.size = {choices.size->short_side, choices.size->long_side, description.size.sizing};
  if (!choices.class_names.empty()) name_classes(description, choices.class_names, file);
  if (source.is_lanners()) return description;
  const std::vector<Class>& classes = description.classes;
  observer.diagnostic({.code = "weights-recognised",
                       .severity = Severity::note,
                       .message = fmt::format("{} is a {} from {}, and runs at size {}, with {} from \"{}\" to \"{}\"",
                                              file, description.name, source.scheme().name, to_string(description.size),
                                              count_of(std::ssize(classes), "class", "classes"), classes.front().name,
                                              classes.back().name),
                       .help = "if it was trained otherwise, give --size or --classes"});
  return description;
}

}  // namespace

struct TrainedModel::Parts {
  Resources resources;
  Allowance allowance;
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

TrainedModel::TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer,
                           const ModelChoices& choices) {
  const WeightsSource source(file);
  ModelDescription description = chosen_description(source, choices, observer);
  auto detector = model_called(description.name, file).build(description);
  parts_ = std::make_unique<Parts>(resources, allowance_for(resources, observer), std::move(description),
                                   std::move(detector));
  Parameters& store = parts_->detector->parameters();
  store.allocate(parts_->allowance.device, resources.kernels);
  for (const Parameter& parameter : store.all()) parameter.value.copy_(source.read(parameter));
  if (const auto more = source.left_over(store); !more.empty()) {
    refuse_mismatch(file, fmt::format("it also has {}, which a {} does not", more[0], parts_->description.name));
  }
}

TrainedModel::~TrainedModel() = default;

const ModelDescription& TrainedModel::description() const { return parts_->description; }

void TrainedModel::use(std::span<const ImageFile* const> images,
                       const std::function<void(const ImageFile&, const Error&)>& on_unreadable,
                       const std::function<void(const Inference&)>& work) const {
  constexpr int largest_batch = 8;
  const auto& [resources, allowance, description, detector] = *parts_;
  prepare_host(allowance.threads);  // this may be another thread than the one that loaded it
  open_device(allowance.device);
  Budget budget(allowance.device, allowance.device_bytes);
  Plan plan =
      fastest_plan(allowance, resources, images, description.size, std::max(largest_batch, resources.micro_batch));
  budget.enforce(plan.loader_bytes);
  while (!has_memory_for([&] { work({*detector, description, plan, on_unreadable}); })) {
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

void TrainedModel::find_each(std::span<const ImageFile* const> images, const Search& search, const Observer& observer,
                             const TakeFound& take) const {
  std::vector<bool> done(images.size());
  use(images, search.on_unreadable, [&](Inference inference) {
    inference.least_rows = search.least_rows;
    inference.least_score = search.least_score;
    detect_each(inference, images, observer, [&](size_t image, std::vector<Found> found) {
      if (!done[image]) take(image, std::move(found));
      done[image] = true;
    });
  });
}

std::optional<ModelDescription> description_in(const fs::path& file) { return WeightsSource(file).description(); }

int64_t parameter_count(const ModelEntry& entry, int classes) {
  return entry.build({.classes = std::vector<Class>(classes)})->parameters().count();
}

}  // namespace lanner
