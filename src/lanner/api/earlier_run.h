#pragma once

#include "lanner/api/dataset_record.h"
#include "lanner/api/train_options.h"

// What a new run owes to the one whose weights it starts from.
namespace lanner {

/// ensure_validation_split, in which the images of that run stay on the side that they were on. Where the data has a
/// val split of its own, it warns of the images in it that the earlier run trained on.
void split_after_earlier_run(Dataset& dataset, const TrainOptions& options, const Observer& observer);

/// The checked data, with the validation split that the run has or gets.
Dataset split_data(const TrainOptions& options, const Observer& observer);

/// Warns of the classes that the weights know and that the training images lack.
void warn_of_lost_classes(const ModelDescription& earlier, const Job& job, const TrainOptions& options,
                          const Observer& observer);

}  // namespace lanner
