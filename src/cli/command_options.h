#pragma once

#include "lanner/api/audit.h"
#include "lanner/api/compare.h"
#include "lanner/api/convert.h"
#include "lanner/api/evaluate.h"
#include "lanner/api/export.h"
#include "lanner/api/label.h"
#include "lanner/api/predict.h"
#include "lanner/api/watch.h"
#include "lanner/options/training_table.h"

namespace lanner {

/// `lanner eval` judges a model, or a results file.
struct EvalCommandOptions {
  EvaluateOptions of_model;
  EvaluateResultsOptions of_files;
};

struct OpenOptions {
  fs::path model;
  ModelChoices choices;
  Resources resources;
};

struct DemoOptions {
  fs::path out = "lanner-demo";
  Resources resources;
};

struct DoctorOptions {
  double patience_seconds = 90;
};

/// The options of the command that takes a Target. There is one for each struct above, and for CheckOptions,
/// ConvertOptions, PredictOptions, DetectOptions, WatchOptions, ExportOptions, LabelOptions, AuditOptions and
/// CompareOptions.
template <typename Target>
const OptionTable<Target>& option_table();

template <typename Target>
Target options_from(const OptionValues& values, Target start = {}, const fs::path& file = {}) {
  return apply_options(option_table<Target>(), values, std::move(start), file);
}

/// What `train` or else `plan` takes: DATA, --out and --config, and then the table.
std::vector<Option> training_command_options(bool needs_out);
/// From those. The other values win over the --config file's.
TrainOptions train_options_from(OptionValues values);
/// The same for `export`. Both refuse values that do not go together.
ExportOptions export_options_from(const OptionValues& values);
}  // namespace lanner
