#pragma once

#include "lanner/options/train_options.h"

namespace lanner {

/// The pictures of `--unlabelled` that a run may learn from, with no objects yet, in an order of which any first few
/// are a fair sample. It takes no more than the job has time for, and leaves out the dataset's own training pictures
/// and whatever is near a validation or test picture. `dataset` is whole where the job's is of tiles. Videos' frames
/// are written to `folder`, unless that is empty. Throws if there is no picture to take.
std::vector<LabelledImage> unlabelled_pictures(const TrainOptions& options, const Job& job, const Dataset& dataset,
                                               const fs::path& folder, const Observer& observer);

}  // namespace lanner
