#include "lanner/inference/evaluation.h"

#include <map>
#include <numbers>

#include "lanner/base/packing.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/sketch.h"
#include "lanner/inference/calibrated.h"
#include "lanner/inference/point_order.h"
#include "lanner/inference/tiled_predictor.h"

namespace lanner {
namespace {

/// Unless the split is crowded, no model gives more detections for an image.
constexpr int most_rows_of_a_model = 300;

Task judged_task(const ModelDescription& model, const Split& split) {
  const bool is_labelled = std::ranges::any_of(split.images, [&](const LabelledImage& image) {
    return std::ranges::any_of(image.objects, shape_of(model.task).is_in);
  });
  return is_labelled ? model.task : Task::boxes;
}

/// The rows of an image whose points or masks are kept to be drawn.
size_t most_drawn_rows(const LabelledImage& image) { return image.objects.size() + image.objects.size() / 4 + 4; }

/// As a results file has them, so that the figures of such a file are these.
void round_as_written(Instance& one) {
  const auto round = [](float& pixels) { pixels = std::round(pixels * 64) / 64; };
  if (one.oriented) {
    for (float* pixels : {&one.oriented->x, &one.oriented->y, &one.oriented->width, &one.oriented->height})
      round(*pixels);
    constexpr double steps = 180'000 / std::numbers::pi;
    one.oriented->radians = static_cast<float>(std::round(one.oriented->radians * steps) / steps);
  }
  if (!one.pose) return;
  auto pose = std::make_shared<Pose>(*one.pose);
  for (Keypoint& point : pose->points) {
    round(point.x);
    round(point.y);
  }
  one.pose = std::move(pose);
}

}  // namespace

Evaluator::Evaluator(const ModelDescription& model, const std::vector<Class>& own_classes, const Split& split,
                     const std::vector<Class>& classes)
    : split_(split),
      rule_(row_rule(model)),
      calibration_(model.calibration),
      size_(model.size),
      tile_(model.tile),
      class_count_(static_cast<int>(classes.size())),
      task_(judged_task(model, split)),
      most_rows_(std::max<int64_t>(most_rows_of_a_model, judging_limit(model, split))) {
  std::map<std::string_view, int> indices;
  for (int i = 0; i < class_count_; ++i) indices.emplace(classes[i].name, i);
  for (const Class& own : own_classes)
    index_in_data_.push_back(indices.try_emplace(own.name, class_count_).first->second);
  // A list that grew would be held twice while it moves. What is reserved takes no memory until it is filled.
  const size_t most = split.images.size() * most_rows_;
  detections_.reserve(most);
  has_row_.reserve(most);
  if (const Shape& shape = shape_of(task_); shape.overlap != nullptr) overlaps_.emplace(shape).reserve(most);
  if (task_ == Task::oriented) turned_.reserve(most);
  if (task_ != Task::keypoints) return;
  for (const Class& one : classes) skeletons_.push_back(one.skeleton);
  for (const Class& own : own_classes) {
    const auto index = in_data(static_cast<int>(point_orders_.size()));
    const auto order =
        index && own.skeleton && skeletons_[*index] ? point_order(*own.skeleton, *skeletons_[*index]) : std::nullopt;
    point_orders_.push_back(order.value_or(std::vector<int>()));
  }
  states_areas_ = std::ranges::any_of(split.images, [](const LabelledImage& image) {
    return std::ranges::any_of(image.objects, [](const Instance& one) { return one.pose && one.pose->area > 0; });
  });
}

void Evaluator::match_points(std::vector<Instance>& found) const {
  if (task_ != Task::keypoints) return;
  for (Instance& one : found) {
    const std::vector<int>& order = point_orders_[one.class_index];
    auto pose = std::make_shared<Pose>();
    if (!order.empty()) pose->skeleton = skeletons_[index_in_data_[one.class_index]];
    for (const int index : order) pose->points.push_back(one.pose->points.at(index));
    one.pose = std::move(pose);
  }
}

void Evaluator::add(size_t image_index, std::vector<Instance> found) {
  const auto image = static_cast<int>(image_index);
  const auto truth = overlaps_ ? shaped_truth_of(shape_of(task_), split_.images[image], image, states_areas_)
                               : std::vector<ShapedTruth>();
  const size_t first_object = overlaps_ ? overlaps_->add_truth(truth) : 0;
  while (found.size() > most_rows_ && found.back().score < complete_from) found.pop_back();
  const std::vector<bool> has_row = gets_a_row(found, rule_);
  const size_t most_drawn = poses_.size() + sketches_.size() + most_drawn_rows(split_.images[image]);
  for (size_t i = 0; i < found.size(); ++i) {
    Instance& one = found[i];
    const int class_index = index_in_data_[one.class_index];
    if (class_index == class_count_) continue;
    detections_.push_back({image, class_index, one.box, calibrated(one.class_index, one.score)});
    has_row_.push_back(has_row[i] ? 1 : 0);
    if (!overlaps_) continue;
    round_as_written(one);
    if (task_ == Task::oriented) turned_.push_back(one.oriented.value_or(turned(one.box)));
    if (has_row[i] && poses_.size() + sketches_.size() < most_drawn) {
      if (task_ == Task::keypoints && one.pose) poses_[detections_.size() - 1] = one.pose;
      if (has_masks(task_)) sketches_[detections_.size() - 1] = sketch_of(one.mask);
    }
    // pycocotools takes the size band of a row with both a box and points from the box.
    const double area = task_ == Task::keypoints ? one.box.area() : shape_of(task_).area(one);
    const ScoredObject scored{image, class_index, {}, one.score};
    overlaps_->add_detection(truth, first_object, {scored, std::move(one), area});
  }
}

std::string Evaluator::bytes() const {
  std::string packed;
  pack(packed, detections_);
  pack(packed, has_row_);
  if (overlaps_) overlaps_->pack_into(packed);
  pack(packed, turned_);
  pack(packed, sketches_.size());
  for (const auto& [position, parts] : sketches_) {
    pack(packed, position);
    pack(packed, parts);
  }
  for (const auto& [position, pose] : poses_) {
    pack(packed, position);
    pack(packed, pose->points);
  }
  return packed;
}

void Evaluator::add_packed(std::string_view bytes) {
  const size_t first = detections_.size();
  unpack(bytes, detections_);
  unpack(bytes, has_row_);
  if (overlaps_) overlaps_->add_packed(bytes);
  unpack(bytes, turned_);
  size_t sketches = 0;
  for (unpack(bytes, sketches); sketches > 0; --sketches) {
    size_t position = 0;
    unpack(bytes, position);
    unpack(bytes, sketches_[first + position]);
  }
  while (!bytes.empty()) {
    size_t position = 0;
    auto pose = std::make_shared<Pose>();
    unpack(bytes, position);
    unpack(bytes, pose->points);
    if (!pose->points.empty()) pose->skeleton = skeletons_.at(detections_.at(first + position).class_index);
    poses_[first + position] = std::move(pose);
  }
}

FinerShapes Evaluator::finer_shapes(std::vector<OrientedBox>& objects) const {
  if (has_masks(task_))
    return {.found_mask = [this](size_t i) { return sketches_.contains(i) ? Mask(sketches_.at(i)) : Mask(); }};
  if (task_ == Task::boxes) return {};
  std::vector<const Instance*> labels;
  for (const LabelledImage& image : split_.images) {
    for (const Instance& object : image.objects) labels.push_back(&object);
  }
  if (task_ == Task::keypoints) {
    return {.true_pose = [labels](size_t i) { return labels[i]->pose; },
            .found_pose = [this](size_t i) { return poses_.contains(i) ? poses_.at(i) : nullptr; }};
  }
  for (const Instance* label : labels) objects.push_back(label->oriented.value_or(turned(label->box)));
  return {objects, turned_};
}

std::vector<ScoreCurve> Evaluator::calibrate() {
  ScoreRecord record(class_count_);
  std::vector<OrientedBox> objects;
  for_each_verdict(
      truth_of(split_), detections_, has_row_,
      [&](const ScoredObject& one, bool is_hit) { record.add(one.class_index, one.score, is_hit); },
      finer_shapes(objects));
  calibration_ = record.fit();
  for (CompactObject& one : detections_) one.score = calibrated(one.class_index, one.score);
  return calibration_;
}

float Evaluator::calibrated(int own_class, float score) const {
  return calibration_.empty() ? score : static_cast<float>(calibration_[own_class](score));
}

std::optional<int> Evaluator::in_data(int own_class) const {
  return index_in_data_[own_class] < class_count_ ? std::optional(index_in_data_[own_class]) : std::nullopt;
}

ResampledAps Evaluator::resampled(int draws) const {
  const std::vector<TruthObject> truth = overlaps_ ? overlaps_->truth() : truth_of(split_);
  return resampled_aps(truth, detections_, overlaps_ ? overlaps_->overlap() : box_overlap(truth, detections_),
                       class_count_, static_cast<int>(split_.images.size()), draws);
}

Evaluation Evaluator::evaluation(const std::optional<Thresholds>& given) const {
  std::vector<double> scales;
  for (const LabelledImage& image : split_.images) {
    const Size window = tile_ > 0
                            ? Size{std::min(tile_, image.file.size.width), std::min(tile_, image.file.size.height)}
                            : image.file.size;
    scales.push_back(1.0 * resized(window, size_).width / window.width);
  }
  const std::vector<TruthObject> truth = truth_of(split_);
  Evaluation evaluation{{{&box_shape(), evaluate_boxes(truth, detections_, class_count_)}}};
  if (overlaps_) evaluation.by_shape[&shape_of(task_)] = overlaps_->metrics(detections_, class_count_, skeletons_);
  if (has_masks(task_)) evaluation.by_shape[&shape_of(task_)].made_masks = count_made_masks(split_);
  std::vector<OrientedBox> objects;
  evaluation.mistakes = find_mistakes(truth, detections_, scales,
                                      {class_count_, static_cast<int>(split_.images.size()), given, has_row_,
                                       !calibration_.empty(), finer_shapes(objects)});
  return evaluation;
}

int64_t detection_limit_for(std::initializer_list<const Split*> splits) {
  int64_t most = 0;
  for (const Split* split : splits) {
    for (size_t i = 0; split != nullptr && i < split->images.size(); ++i)
      most = std::max<int64_t>(most, std::ranges::count(split->images[i].objects, false, &Instance::crowd));
  }
  return 2 * most <= standard_detection_cap ? 0 : (2 * most + 99) / 100 * 100;
}

int64_t judging_limit(const ModelDescription& model, const Split& split) {
  return std::max<int64_t>(model.detection_limit, detection_cap(truth_of(split)));
}

int64_t evaluator_bytes(const Split& split, Task task, int64_t detections_in_an_image, int ranks) {
  constexpr int64_t bytes_for_an_image = 256;
  constexpr int64_t bytes_for_an_object = 256;
  constexpr int64_t bytes_for_a_match = 128;
  constexpr int64_t matches_of_an_object = 8;  // after NMS, few detections can overlap one object by half
  const auto stored =
      static_cast<int64_t>(sizeof(CompactObject) + 1 + (shape_of(task).overlap != nullptr ? sizeof(double) : 0) +
                           (task == Task::oriented ? sizeof(OrientedBox) : 0));
  // Ranks also hold each other's detections as messages.
  const int64_t bytes_for_a_detection = stored * (ranks > 1 ? 4 : 1) + 5;
  const bool marks_shapes = task != Task::boxes;
  int64_t bytes = 0;
  int64_t most_points = 0;
  int64_t drawn_rows = 0;
  for (const LabelledImage& image : split.images) {
    const int64_t objects = std::ssize(image.objects);
    const int64_t matches = count_crowds(image) > 0 ? detections_in_an_image
                                                    : std::min(detections_in_an_image, matches_of_an_object * objects);
    bytes += bytes_for_an_image + objects * bytes_for_an_object + matches * bytes_for_a_match +
             detections_in_an_image * bytes_for_a_detection;
    drawn_rows += static_cast<int64_t>(most_drawn_rows(image));
    for (const Instance& object : image.objects)
      most_points = std::max(most_points, object.pose ? std::ssize(object.pose->points) : 0);
  }
  // Each object's deviations, and the shapes to draw, which the best evaluation so far holds too. Marks copy a sketch.
  if (marks_shapes) bytes += drawn_rows * (256 + 24 * most_points) * (ranks > 1 ? 5 : 2);
  if (has_masks(task)) bytes += drawn_rows * int64_t{8 * most_sketched_corners} * (ranks > 1 ? 6 : 3);
  // The marks of its mistakes, beside those of the best evaluation so far.
  return bytes + 2 * std::min<int64_t>(Mistakes::most_marks, std::ssize(split.images) * detections_in_an_image) *
                     static_cast<int64_t>(sizeof(Mark) + (marks_shapes ? sizeof(Instance) + 32 : 0));
}

Evaluator evaluate_share(Inference inference, const Split& split, const std::vector<Class>& classes,
                         const Observer& observer, const TiledSplit* tiles) {
  const size_t rank = inference.plan.rank;
  const size_t ranks = inference.plan.ranks;
  const Split& whole = tiles != nullptr ? *tiles->whole : split;
  Evaluator evaluator(inference.description, inference.description.classes, whole, classes);
  inference.options.detection_limit = judging_limit(inference.description, split);
  inference.task = evaluator.task();
  if (tiles == nullptr) {
    std::vector<const ImageFile*> files;
    for (size_t index = rank; index < split.images.size(); index += ranks) files.push_back(&split.images[index].file);
    detect_each(inference, files, observer,
                [&](size_t own, std::vector<Instance> found) { evaluator.add(rank + own * ranks, std::move(found)); });
    return evaluator;
  }
  const std::vector<const ImageFile*> windows = files_of(split);
  for (size_t index = rank; index < whole.images.size(); index += ranks) {
    const size_t first = tiles->firsts[index];
    const auto own = std::span(windows).subspan(first, tiles->firsts[index + 1] - first);
    Observer overall = observer;
    overall.progress = [&](const Progress& part) {
      observer.progress(
          {part.task, std::min(1.0, (static_cast<double>(index - rank) + part.fraction * static_cast<double>(ranks)) /
                                        static_cast<double>(whole.images.size() - rank))});
    };
    std::vector<std::vector<Instance>> found = detect_images(inference, own, overall);
    std::vector<TileDetection> detections;
    for (size_t window = 0; own.size() > 1 && window < own.size(); ++window) {
      for (Instance& one : found[window]) detections.push_back({std::move(one), tiles->windows[first + window]});
    }
    evaluator.add(index, own.size() == 1
                             ? std::move(found[0])
                             : merged_tiles(std::move(detections), whole.images[index].file.size, tiles->side));
  }
  return evaluator;
}

Evaluator evaluate_split(const Predictor& predictor, const std::vector<Class>& own_classes, const Split& split,
                         const std::vector<Class>& classes, const Observer& observer, const EvaluatorOptions& options) {
  const auto refuse = [](const ImageFile&, const Error& error) { throw Error(error.failure(), error.diagnostics()); };
  const ModelDescription& model = predictor.description();
  Evaluator evaluator(model, own_classes, split, classes);
  const double least = options.least_threshold.value_or(std::ranges::min(thresholds_by_class(model)));
  evaluator.complete_from = before_calibration(least, model.calibration);
  const int64_t limit = judging_limit(model, split);
  detect_for_rows(
      predictor, files_of(split),
      {.on_unreadable = refuse,
       .detection_limit = limit,
       .kept_bytes = evaluator_bytes(split, evaluator.task(), std::max<int64_t>(limit, most_rows_of_a_model), 1),
       .complete_from = least},
      observer, [&](size_t image, std::vector<Instance> found) {
        if (options.rows_only) keep_rows(found, row_rule(model));
        evaluator.match_points(found);
        if (options.watch) {
          std::vector<Instance> shown = found;
          calibrate(shown, model.calibration);
          options.watch(evaluator, image, shown);
        }
        evaluator.add(image, std::move(found));
      });
  return evaluator;
}

}  // namespace lanner
