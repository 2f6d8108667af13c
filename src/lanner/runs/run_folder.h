#pragma once

#include "lanner/options/recipe_file.h"
#include "lanner/runs/dataset_record.h"
#include "lanner/runs/train_report.h"

// What a command asks of a run's folder before it reads or writes there.

namespace lanner {

struct RunFiles;

/// Whether the folder has a run's recipe.yaml, edited or not, and no mere namesake.
bool has_recipe(const RunFiles& files);
/// The same for its dataset.json.
bool has_record(const RunFiles& files);

/// The recipe for a command that only uses the run's model. Keys that its user added are left out, and so is all of a
/// file that is no longer YAML, with a warning.
OptionValues readable_recipe(const RunFiles& files, const Observer& observer);

/// For the leader, once it has the lock. Throws `not-lanners-file` if the run would have to replace a file of its
/// user's. `extension` is the recipe if its length is new.
void claim_run_files(const RunFiles& files, const Recipe* extension, const Observer& observer);

/// The options in its recipe.yaml; none for a new run. Refuses a folder in which a run can neither begin nor go on.
OptionValues saved_recipe(const RunFiles& files);

/// Throws `dataset-changed` unless the run was trained on this data, as far as its files tell.
void require_same_data(const RunFiles& files, const DatasetRecord& now, const Observer& observer);

/// The report of a run that has finished. A summary or best weights that cannot be read are made again by resuming.
std::optional<TrainReport> finished_report(const RunFiles& files);

/// As when its user has written a new length into recipe.yaml.
bool has_other_length(const TrainReport& finished, const Recipe& recipe);

void write_summary(const RunFiles& files, const TrainReport& report, const Diagnostics& diagnostics);

}  // namespace lanner
