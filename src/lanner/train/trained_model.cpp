#include "lanner/train/trained_model.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/train/first_plan.h"
#include "lanner/train/run_files.h"

namespace lanner {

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

TrainedModel::TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer) {
  const SafetensorsReader reader(file);
  reader.verify();
  ModelDescription description = read_description(reader);
  const ModelEntry* entry = find_model(description.name);
  if (entry == nullptr) {
    fail(Failure::refused, "newer-format",
         fmt::format("{} is a {}, which this Lanner does not know", file.string(), description.name), "update Lanner",
         {.file = file});
  }
  auto detector = entry->build(description);
  parts_ = std::make_unique<Parts>(resources, allowance_for(resources, observer), std::move(description),
                                   std::move(detector));
  Parameters& store = parts_->detector->parameters();
  store.allocate(parts_->allowance.device, resources.kernels);
  load_tensors(reader, stored_tensors(store));
}

TrainedModel::~TrainedModel() = default;

const ModelDescription& TrainedModel::description() const { return parts_->description; }

void TrainedModel::use(std::span<const ImageFile* const> images,
                       const std::function<void(const ImageFile&, const Error&)>& on_unreadable,
                       const std::function<void(const Inference&)>& work) const {
  constexpr int largest_batch = 8;
  const auto& [resources, allowance, description, detector] = *parts_;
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

std::optional<ModelDescription> description_in(const fs::path& file) {
  const SafetensorsReader reader(file);
  return is_lanner_file(reader) ? std::optional(read_description(reader)) : std::nullopt;
}

int64_t parameter_count(const ModelEntry& entry, int classes) {
  return entry.build({.classes = std::vector<Class>(classes)})->parameters().count();
}

}  // namespace lanner
