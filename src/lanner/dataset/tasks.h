#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/dataset/training_data.h"

namespace lanner {

/// keep_task, for one object in an image of this size.
void keep_task(Instance& object, Task task, Size image);

/// The last step of loading. It keeps the task that was asked for, or refuses labels that cannot train it;
/// boxes can train masks, once they are outlined. With none,
/// it notes the shapes that the labels' own task passes over. Among turned boxes, upright ones become oriented too.
void settle_task(Dataset& dataset, std::optional<Task> asked, Findings& findings);

/// Where nearly all outlines only stand for boxes, those objects are left with their boxes.
void forget_rectangles(Dataset& dataset);

}  // namespace lanner
