#pragma once

#include "lanner/inference/predictor.h"
#include "lanner/inference/trained_model.h"
#include "lanner/runs/dataset_record.h"

// The data on which a trained model is judged.
namespace lanner {

/// So many, spread evenly over all.
template <typename Item>
std::vector<Item> spread_over(const std::vector<Item>& all, size_t most) {
  std::vector<Item> some;
  for (size_t i = 0, count = std::min(most, all.size()); i < count; ++i) some.push_back(all[i * all.size() / count]);
  return some;
}

/// Nothing for a folder that is no run, or whose record is gone.
std::optional<DatasetRecord> record_of(const RunFiles& run);

/// Where the run's DATA was.
std::vector<fs::path> sources_of(const DatasetRecord& record);

struct JudgingOptions {
  fs::path model;
  fs::path data;      ///< by default the run's own
  std::string split;  ///< by default `val`, or where the data has none, the one that the run made
  LoadOptions load;
  Resources resources;
  std::vector<fs::path> more_data;
};

struct JudgedData {
  Dataset dataset;
  Split split;
  bool is_the_runs = false;
};

/// Reads the options' data, or with none, the run's. The run's own data is read as the run read it, and other data with
/// its rules for class names, wherever the options say nothing else. Images that the run trained on, which are known by
/// their bytes, are judged only where the options ask for train or there are no others.
JudgedData judged_data(JudgingOptions options, const RunFiles& run, const Observer& observer);

/// Gives the split's objects the shape that a model of this task is judged by, if the labels allow that: outlines and
/// oriented boxes stand for each other, and a run's own data has what the run made of it.
void fit_to_task(JudgedData& data, Task task);

/// The names under which a model's classes meet the data's. Warns of those that it lacks, and refuses it if it has
/// none, or lacks points that the data has.
std::vector<Class> classes_against(const ModelDescription& model, const Dataset& dataset, const Observer& observer);

}  // namespace lanner
