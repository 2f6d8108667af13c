#pragma once

#include "lanner/api/audit.h"
#include "lanner/api/compare.h"
#include "lanner/api/convert.h"
#include "lanner/api/evaluate.h"
#include "lanner/api/export.h"
#include "lanner/api/predict.h"
#include "lanner/api/train_options.h"
#include "lanner/api/watch.h"
#include "lanner/base/options.h"

namespace lanner {

/// One option of a command, and where its value goes.
template <typename Target>
struct OptionRow {
  Option option;
  /// Throws std::invalid_argument with the form that the value must have, or Error.
  std::function<void(Target&, const OptionValue&)> set;

  // These are for an option that a run saves in recipe.yaml. Where it is not given, a resumed run has its own value.
  std::function<bool(const Target&)> is_given;
  std::function<Json(const Recipe&, const Target&)> saved;  ///< null to leave it out of the file
  std::optional<std::string> if_left_out;                   ///< what that means, whatever the default may become
};

template <typename Target>
using OptionTable = std::vector<OptionRow<Target>>;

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

/// The options of the command that takes a Target. There is one for each struct above, for CheckOptions,
/// ConvertOptions, PredictOptions, FindOptions, WatchOptions, ExportOptions, AuditOptions, CompareOptions and
/// Resources, and for TrainOptions, which has all that a --config file may hold.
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
/// options_from for a training option's values, of which only one may be a length.
TrainOptions with_training_values(TrainOptions options, const OptionValues& values, const fs::path& file = {});

}  // namespace lanner
