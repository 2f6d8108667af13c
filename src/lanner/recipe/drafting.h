#pragma once

#include "lanner/options/train_options.h"
#include "lanner/train/invocation.h"

// How a run learns from `--unlabelled` pictures. A model on a frozen encoder is trained on the labels first, and drafts
// labels for those pictures. They then join the training images, with whatever it was unsure of as regions to ignore.

namespace lanner {

/// Of a run's time limit, the share for training that teacher.
constexpr double teacher_training_share = 0.15;

/// Throws if the job's recipe leaves no room for a teacher.
void require_room_for_a_teacher(const Job& job);

/// Whether the run has its drafts already.
bool has_drafts(const RunFiles& files);
/// Deletes what an earlier run has left of them in the folder, as far as Lanner wrote it.
void forget_drafts(const RunFiles& files);
/// Where the run keeps them, and its videos' frames.
fs::path drafts_folder(const RunFiles& files);

/// Trains the teacher, from its checkpoint if it has one, and records its labels for as many of the pictures as there
/// is time for. Only the leader needs the pictures. Gives the seconds that earlier processes spent on the teacher.
double draft_labels(const TrainOptions& options, const Job& job, std::vector<LabelledImage> pictures,
                    const Observer& observer);

/// Gives the job the recorded drafts. Its labelled images are repeated until they are a third of all.
void add_drafts(const TrainOptions& options, Job& job, const Observer& observer);

}  // namespace lanner
