#include "lanner/archive/reclaim.h"

#include "lanner/archive/safetensors.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/ownership.h"

namespace lanner {
namespace {

enum class WeightsCondition : uint8_t { sound, damaged, foreign };

WeightsCondition condition_of(const fs::path& file) {
  if (std::error_code error; !fs::is_regular_file(file, error)) return WeightsCondition::foreign;
  try {
    return SafetensorsReader(file).verify() ? WeightsCondition::sound : WeightsCondition::foreign;
  } catch (const Error& error) {
    return error.diagnostics()[0].code == "unreadable-file" ? WeightsCondition::foreign : WeightsCondition::damaged;
  }
}

}  // namespace

bool is_foreign_weights(const fs::path& file) {
  return !may_replace(file) && condition_of(file) == WeightsCondition::foreign;
}

void reclaim_weights(const fs::path& file) {
  if (may_replace(file)) return;
  const WeightsCondition condition = condition_of(file);
  if (condition == WeightsCondition::sound) register_output(file);
  if (condition == WeightsCondition::damaged) set_aside_damaged(file);
}

}  // namespace lanner
