#pragma once

#include "lanner/options/train_options.h"
#include "lanner/runs/dataset_record.h"

// What a new run owes to the one whose weights it starts from.
namespace lanner {

/// The checked data, with the validation split that the run has or gets.
Dataset split_data(const TrainOptions& options, const Observer& observer);

/// Warns of the classes that the weights know and that the training images lack.
void warn_of_lost_classes(const ModelDescription& earlier, const Job& job, const TrainOptions& options,
                          const Observer& observer);

}  // namespace lanner
