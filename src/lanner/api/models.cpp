#include "lanner/api/models.h"

namespace lanner {

std::vector<ModelReport> list_models() {
  std::vector<ModelReport> reports;
  for (const ModelSpec* spec : all_specs()) {
    const auto is_cached = [](const PublishedWeights& weights) { return fs::exists(cache_file_of(weights.file)); };
    reports.push_back({spec, parameter_count(*spec, 80), std::ranges::any_of(spec->weights, is_cached)});
  }
  return reports;
}

}  // namespace lanner
