#pragma once

#include "lanner/api/dataset_record.h"
#include "lanner/api/train.h"

// What `train` asks of the folder that it is given, before it writes there.

namespace lanner {

struct RunFiles;

/// Throws `not-lanners-file` if one of the names that a run writes is someone else's.
void require_own_run_files(const RunFiles& files);

/// The options in its recipe.yaml; none for a new run. Refuses a folder in which a run can neither begin nor go on.
OptionValues saved_recipe(const RunFiles& files);

/// Throws `dataset-changed` unless the run was trained on this data, as far as its files tell.
void require_same_data(const RunFiles& files, const DatasetRecord& now, const Observer& observer);

/// The report of a run that has finished. A summary or best weights that cannot be read are made again by resuming.
std::optional<TrainReport> finished_report(const RunFiles& files);

void write_summary(const RunFiles& files, const TrainReport& report, const Diagnostics& diagnostics);

}  // namespace lanner
