#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

// What depends on the recipe as well as on the data.
namespace lanner {

/// Where an image must go, since a run has used it so.
enum class Side : uint8_t { either, train, val };

/// Leaves the dataset with a train and a val split, and says what it did. Without val, about a fifth of the training
/// images, and at most 5,000, are set aside. The choice follows the seed and the images' bytes, not their names or
/// order. Identical images and those of one `scene` stay together. Each class that can be is on both sides, and none
/// leaves train entirely. No draft is set aside, and one that shows a validation image is left out.
/// Where no image can be spared, val is a copy of train. Without train, the first split becomes train.
/// An image that `side_of` leaves open follows the others of its scene, and a fifth of the rest are set aside.
void ensure_validation_split(Dataset& dataset, uint64_t seed, const Observer& observer,
                             const std::function<Side(const LabelledImage&)>& side_of = nullptr);

/// A fold for each image, from 0 to under `count`. Images stay together as they do for a validation split, unless they
/// are one scene that would fill more than a fold.
std::vector<int> folds_of(const std::vector<LabelledImage>& images, int count, uint64_t seed);

/// Warns of training objects under 4 pixels a side once their image's long side is `long_side`.
void warn_of_small_objects(const Dataset& dataset, int long_side, const Observer& observer);

/// Warns of training images with more objects than the model can find in one.
void warn_of_crowded_images(const Dataset& dataset, int64_t most_objects, const std::string& model,
                            const Observer& observer);

/// What most of the objects are labelled for. Outlines are boxes where nearly all only stand for boxes.
Task task_of(const Dataset& dataset);

/// Leaves each object with its box and the task's shape alone. Oriented boxes are made of masks and of upright boxes,
/// and masks of oriented boxes.
void keep_task(Dataset& dataset, Task task);

/// Throws `no-masks` where the task needs masks and no training object has one. Its remedy names `box_models`.
void require_labels_for(Task task, const Dataset& dataset, const std::vector<std::string>& box_models = {});

}  // namespace lanner
