#include "lanner/metrics/coco_files.h"

#include <fmt/format.h>

#include <future>
#include <map>
#include <unordered_map>

#include "lanner/base/threads.h"
#include "lanner/base/units.h"
#include "lanner/dataset/formats/coco_records.h"
#include "lanner/dataset/input/json_stream.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/metrics/coco_shapes.h"

namespace lanner {
namespace {

constexpr size_t examples_kept = 5;

using Record = CocoRecord<double>;

Place place_of(const fs::path& file, const Record& record, std::string excerpt = {}) {
  return lanner::place_of(file, record.list, record.position, std::move(excerpt));
}

[[noreturn]] void refuse_flaw(const fs::path& file, const Record& record) {
  const CocoFlaw& flaw = record.flaws[0];
  Place place = place_of(file, record, flaw.excerpt);
  place.line = line_in_json(file, name_of(record.list), record.position, flaw.key);
  fail(Failure::refused, "bad-record", fmt::format("in {}, {}", file.string(), flaw.rule),
       "correct the record, or the program that wrote it", place);
}

/// read_coco_records, with no flaw let through, and with polygons as pycocotools takes them.
bool read_sound_records(const fs::path& file, Task task, const std::function<void(Record&)>& take) try {
  const CocoReading reading{.segmentations = task == Task::masks || task == Task::oriented,
                            .results = true,
                            .other_fields = task == Task::oriented,
                            .finer_shapes = task == Task::keypoints || task == Task::oriented};
  return read_coco_records<double>(file, reading, [&](Record& record) {
    if (!record.flaws.empty()) refuse_flaw(file, record);
    if (record.position < 0) return;  // the file's own fields
    if (auto* parts = std::get_if<1>(&record.mask)) {
      std::erase_if(*parts, [](const auto& part) { return part.size() < 6; });
      if (parts->empty()) record.mask = {};
    }
    take(record);
  });
} catch (const Error& error) {
  Diagnostics diagnostics = error.diagnostics();
  if (diagnostics[0].code == "not-utf8") diagnostics[0].code = "bad-json";
  throw Error(error.failure(), diagnostics);
}

std::optional<CocoBox> box_of(const Record& record) {
  return record.box ? std::optional(std::make_from_tuple<CocoBox>(*record.box)) : std::nullopt;
}

/// The ids of a list, numbered in sorted order. 7 and "7" are the same id.
class IdTable {
 public:
  IdTable() = default;
  explicit IdTable(const std::map<CocoId, std::string>& names) {
    for (const auto& entry : names) {
      if (const auto* number = std::get_if<int64_t>(&entry.first)) by_number_.emplace(*number, size_);
      index_of_.emplace(id_text(entry.first), size_++);
    }
  }

  int size() const { return size_; }
  /// -1 for an id that is not listed.
  int find(const CocoId& id) const {
    const auto* number = std::get_if<int64_t>(&id);
    if (const auto known = number != nullptr ? by_number_.find(*number) : by_number_.end(); known != by_number_.end())
      return known->second;
    const auto found = index_of_.find(id_text(id));
    return found == index_of_.end() ? -1 : found->second;
  }

 private:
  std::unordered_map<std::string, int> index_of_;
  std::unordered_map<int64_t, int> by_number_;  ///< spares making a text of each
  int size_ = 0;
};

/// Finds the ground truth's image that a path means: the one whose name agrees with it in most parts, from the end.
class NamedImages {
 public:
  void add(const fs::path& name, int index) {
    by_last_part_.emplace(name.filename(), std::pair{name.lexically_normal(), index});
  }

  /// -1 where there is none, or more than one.
  int find(const fs::path& file) const {
    std::pair<int64_t, int> best{0, -1};
    for (auto [one, end] = by_last_part_.equal_range(file.filename()); one != end; ++one) {
      const auto& [name, index] = one->second;
      int64_t shared = 0;
      for (fs::path a = name, b = file; a.has_filename() && a.filename() == b.filename();
           a = a.parent_path(), b = b.parent_path())
        ++shared;
      if (shared >= best.first) best = {shared, shared == best.first ? -1 : index};
    }
    return best.second;
  }

 private:
  std::unordered_multimap<std::string, std::pair<fs::path, int>> by_last_part_;
};

/// The records of one file that share a problem.
struct FaultCounter {
  void add(const fs::path& file, const Record& record, std::string_view key, const CocoId& id) {
    ++count;
    if (examples.size() == examples_kept) return;
    std::string excerpt = fmt::format("{} {:.100}", key, id_text(id));
    if (examples.empty() || examples.back().excerpt != excerpt)
      examples.push_back(place_of(file, record, std::move(excerpt)));
  }

  /// `problem` follows the count, as in "3 detections with ...".
  void report(Diagnostics& into, Severity severity, std::string code, std::string_view noun, std::string_view problem,
              std::string help) const {
    if (count == 0) return;
    into.push_back({std::move(code), severity, count, fmt::format("{} {}", count_of(count, noun), problem),
                    std::move(help), examples});
  }

  int64_t count = 0;
  std::vector<Place> examples;
};

template <typename T>
const T& required(const std::optional<T>& field, std::string_view key, const fs::path& file, const Record& record,
                  std::string_view help = "correct the record, or the program that wrote it") {
  if (field) return *field;
  fail(Failure::refused, "bad-record", fmt::format("a record in {} has no {}", file.string(), key), std::string(help),
       place_of(file, record));
}

[[noreturn]] void fail_not_truth(const fs::path& file) {
  fail(Failure::refused, "not-coco",
       fmt::format("{} is not COCO ground truth, which lists images, categories and annotations", file.string()),
       "give the labels as --truth and the detections as --results", {.file = file});
}

/// An object with only a box cannot judge a mask, so its box becomes a region to ignore.
ShapedTruth box_as_region(TruthObject object, Size image) {
  const auto [x, y, width, height] = object.box;
  const std::vector<std::vector<double>> outline{{x, y, x + width, y, x + width, y + height, x, y + height}};
  object.crowd = true;
  return {object, {.crowd = true, .mask = coco_fill(outline, image)}};
}

class PairReader {
 public:
  PairReader(const fs::path& truth_file, fs::path results_file, Task task)
      : task_(task), results_file_(std::move(results_file)) {
    read_truth(truth_file);
  }

  void read_results(const std::function<void(ShapedDetection)>& take_shape) {
    const fs::path& file = results_file_;
    FaultCounter unknown_images;
    FaultCounter unknown_categories;
    FaultCounter inverted;
    bool none_left = true;
    int64_t named = 0;
    const bool listed = read_sound_records(file, task_, [&](Record& record) {
      if (record.list == CocoList::images || record.list == CocoList::categories) return;
      // Ids mean something only if they were written for a ground truth. Those of predictions.json are the model's own.
      const bool by_name = !record.image_id && !record.file.empty();
      if (by_name) {
        ++named;
        record.image_id = record.file;
        record.category_id = record.class_name;
      }
      const ScoredObject detection{
          by_name ? named_images_.find(record.file) : images_.find(required(record.image_id, "image_id", file, record)),
          by_name ? named_categories_.try_emplace(record.class_name, -1).first->second
                  : categories_.find(required(record.category_id, "category_id", file, record)),
          task_ != Task::boxes ? box_of(record).value_or(CocoBox())
                               : required(box_of(record), "bbox", file, record,
                                          "give each detection a bbox: x, y, width and height; or for another shape, "
                                          "add --iou-type segm, keypoints or obb"),
          required(record.score, "score", file, record, "give the detections as --results and the labels as --truth")};
      if (detection.image_index < 0)
        return unknown_images.add(file, record, by_name ? "file" : "image_id", *record.image_id);
      if (detection.class_index < 0)
        return unknown_categories.add(file, record, by_name ? "class" : "category_id", *record.category_id);
      if (detection.box.width < 0 || detection.box.height < 0) inverted.add(file, record, "image_id", *record.image_id);
      none_left = false;
      task_ == Task::boxes ? pair.detections.push_back(detection) : take_shape(shaped(file, record, detection));
    });
    if (!listed) {
      fail(Failure::refused, "not-coco", fmt::format("{} is not a COCO results file", file.string()),
           "give a list of records with image_id, category_id, bbox and score", {.file = file});
    }
    Diagnostics errors;
    unknown_images.report(errors, Severity::error, "results-unknown-image", "detection",
                          named > 0 ? "in a file that the ground truth does not list just once"
                                    : "with an image_id that the ground truth does not list",
                          "check that both files are of the same split, and number their images alike");
    unknown_categories.report(
        none_left ? errors : pair.warnings, none_left ? Severity::error : Severity::warning, "results-unknown-category",
        "detection",
        fmt::format("left out, for a {} that the ground truth does not list", named > 0 ? "class" : "category_id"),
        named > 0 ? "give the classes the same names in both"
                  : "write the ground truth's category ids, not the model's class indices");
    if (!errors.empty()) throw Error(Failure::refused, errors);
    if (named > 0) {
      pair.warnings.push_back({.code = "results-from-predict",
                               .severity = Severity::note,
                               .message = "predict leaves out scores under its threshold, which lowers AP",
                               .help = "for the model's full AP, predict with --threshold 0"});
    }
    inverted.report(pair.warnings, Severity::warning, "results-inverted-box", "detection",
                    "with a negative width or height, which can match nothing", "write boxes as x, y, width, height");
  }

  CocoPair pair;

 private:
  ShapedDetection shaped(const fs::path& file, Record& record, const ScoredObject& detection) {
    const int index = detection.class_index;
    if (task_ == Task::keypoints)
      return posed_detection(file, record, detection, pair.skeletons[index], pair.class_names[index]);
    if (task_ == Task::oriented) return turned_detection(file, record, detection);
    std::optional<Rle> mask = mask_of(file, record, detection.image_index);
    required(mask, "segmentation", file, record, "give each detection one; or for boxes, leave --iou-type out");
    // As in pycocotools, a detection that has a box takes its size band from that.
    const double area = record.box ? detection.box.width * detection.box.height : static_cast<double>(rle_area(*mask));
    return {detection, {.mask = std::move(*mask)}, area};
  }

  void add_skeletons(const fs::path& file, const std::vector<Record>& categories,
                     const std::vector<Record>& annotations) {
    std::vector<size_t> counts(categories_.size());
    for (const Record& record : annotations) {
      const int index = record.category_id ? categories_.find(*record.category_id) : -1;
      if (index >= 0 && counts[index] == 0) counts[index] = (record.keypoints.size() + 2) / 3;
    }
    pair.skeletons.resize(counts.size());
    for (const Record& category : categories) {
      const int index = categories_.find(*category.id);
      pair.skeletons[index] = skeleton_of_category(file, category, counts[index]);
    }
    if (std::ranges::count(pair.skeletons, nullptr) < std::ssize(counts)) return;
    fail(Failure::refused, "no-keypoints", fmt::format("{} has no keypoints", file.string()),
         "give ground truth that has, or for boxes, leave --iou-type out", {.file = file});
  }

  void read_truth(const fs::path& file) {
    std::map<CocoId, std::string> images;
    std::map<CocoId, std::string> categories;
    std::vector<Record> annotations, category_records;
    std::map<CocoId, Size> sizes;
    const bool annotated = read_sound_records(file, task_, [&](Record& record) {
      if (record.list == CocoList::bare) fail_not_truth(file);
      if (record.list == CocoList::annotations) return annotations.push_back(std::move(record));
      add_name(record.list == CocoList::images ? images : categories, file, record);
      if (record.list == CocoList::categories && task_ == Task::keypoints) category_records.push_back(record);
      if (record.list == CocoList::images)
        sizes[*record.id] = {static_cast<int>(record.width.value_or(0)), static_cast<int>(record.height.value_or(0))};
    });
    if (!annotated || images.empty() || categories.empty()) fail_not_truth(file);
    images_ = IdTable(images);
    categories_ = IdTable(categories);
    pair.images = images_.size();
    for (const auto& [id, name] : categories) pair.class_names.push_back(name.empty() ? id_text(id) : name);
    for (const auto& [id, name] : categories) named_categories_.emplace(name, categories_.find(id));
    for (const auto& [id, name] : images) named_images_.add(name, images_.find(id));
    for (const auto& [id, size] : sizes) sizes_.push_back(size);
    pair.truth_shapes.resize(task_ != Task::boxes ? sizes_.size() : 0);

    if (has_masks(task_)) fill_polygons(annotations);
    if (task_ == Task::keypoints) add_skeletons(file, category_records, annotations);
    add_annotations(file, annotations);
  }

  static void add_name(std::map<CocoId, std::string>& names, const fs::path& file, const Record& record) {
    const auto [entry, added] = names.emplace(required(record.id, "id", file, record), record.name);
    if (added || entry->second == record.name) return;
    fail(Failure::refused, "bad-record",
         fmt::format("in {}, {:.200} and {:.200} share the id {:.100}", file.string(), entry->second, record.name,
                     id_text(entry->first)),
         "give each its own id", place_of(file, record));
  }

  /// An image that gives no size takes that of its first RLE.
  std::optional<Rle> mask_of(const fs::path& file, Record& record, int image) {
    auto* runs = std::get_if<Rle>(&record.mask);
    if (runs != nullptr && pixel_count(sizes_[image]) == 0) sizes_[image] = runs->size;
    const Size size = sizes_[image];
    if (pixel_count(size) == 0) {
      fail(Failure::refused, "bad-record",
           fmt::format("image {:.100} has no width and height, which masks need", id_text(*record.image_id)),
           "give them in the ground truth's list of images", place_of(file, record));
    }
    if (const auto* parts = std::get_if<1>(&record.mask)) return coco_fill(*parts, size);
    if (runs == nullptr) return std::nullopt;
    if (runs->size == size) return std::move(*runs);
    fail(Failure::refused, "bad-record",
         fmt::format("a mask in {} is {}x{}, but its image is {}x{}", file.string(), runs->size.width,
                     runs->size.height, size.width, size.height),
         "write masks at the image's own size, with size: [height, width]", place_of(file, record));
  }

  void fill_polygons(std::vector<Record>& annotations) const {
    for_each_in_parallel(annotations.size(), [&](size_t index) {
      Record& record = annotations[index];
      const int image = record.image_id ? images_.find(*record.image_id) : -1;
      const auto* parts = std::get_if<1>(&record.mask);
      if (parts != nullptr && image >= 0 && pixel_count(sizes_[image]) > 0)
        record.mask = coco_fill(*parts, sizes_[image]);
    });
  }

  void add_annotations(const fs::path& file, std::vector<Record>& annotations) {
    FaultCounter strays;
    FaultCounter maskless;
    for (Record& record : annotations) {
      const int image = images_.find(required(record.image_id, "image_id", file, record));
      const int category = categories_.find(required(record.category_id, "category_id", file, record));
      const CocoBox box =
          record.obb && task_ == Task::oriented ? CocoBox() : required(box_of(record), "bbox", file, record);
      if (image < 0) {
        strays.add(file, record, "image_id", *record.image_id);
      } else if (category < 0) {
        strays.add(file, record, "category_id", *record.category_id);
      } else {
        const bool has_area = record.area > 0.0;
        TruthObject object{image, category, box, has_area ? *record.area : box.width * box.height, record.crowd};
        if (task_ == Task::boxes) {
          pair.truth.push_back(object);
        } else if (task_ == Task::keypoints) {
          if (!has_area) object.area = 0;
          pair.truth_shapes[image].push_back(
              posed_truth(file, record, object, pair.skeletons[category], pair.class_names[category]));
        } else if (task_ == Task::oriented) {
          pair.truth_shapes[image].push_back(turned_truth(file, record, object));
        } else if (auto mask = mask_of(file, record, image)) {
          if (!has_area) object.area = static_cast<double>(rle_area(*mask));
          pair.truth_shapes[image].push_back({object, {.crowd = object.crowd, .mask = std::move(*mask)}});
        } else {
          maskless.add(file, record, "image_id", *record.image_id);
          pair.truth_shapes[image].push_back(box_as_region(object, sizes_[image]));
        }
      }
    }
    maskless.report(pair.warnings, Severity::warning, "truth-without-mask", "annotation",
                    "with no segmentation, taken as a region to ignore",
                    "draw their outlines, or make them with `lanner convert --outline`");
    strays.report(pair.warnings, Severity::warning, "truth-unknown-id", "annotation",
                  "left out, for an image or category that the file does not list",
                  "list them, or remove the annotations");
  }

  Task task_;
  fs::path results_file_;

  std::vector<Size> sizes_;
  IdTable images_;
  IdTable categories_;
  NamedImages named_images_;
  std::map<std::string, int> named_categories_;
};

}  // namespace

CocoPair read_coco_pair(const fs::path& truth_file, const fs::path& results_file) {
  PairReader reader(truth_file, results_file, Task::boxes);
  reader.read_results({});
  return std::move(reader.pair);
}

CocoPair read_coco_shapes(const fs::path& truth_file, const fs::path& results_file, Task task,
                          ShapeOverlaps& evaluation) {
  constexpr size_t batch_size = 2048;
  PairReader reader(truth_file, results_file, task);
  const auto& truth = reader.pair.truth_shapes;
  std::vector<size_t> first_objects;
  for (const auto& objects : truth) first_objects.push_back(evaluation.add_truth(objects));
  // One batch is compared while the next is read.
  std::vector<ShapedDetection> reading, comparing;
  std::future<void> compared;
  const auto hand_over = [&] {
    if (compared.valid()) compared.get();
    comparing = std::exchange(reading, {});
    compared = std::async(std::launch::async, [&] {
      for (const ShapedDetection& found : comparing) {
        evaluation.add_detection(truth[found.object.image_index], first_objects[found.object.image_index], found);
      }
    });
  };
  reader.read_results([&](ShapedDetection found) {
    reader.pair.detections.push_back(found.object);
    reading.push_back(std::move(found));
    if (reading.size() == batch_size) hand_over();
  });
  hand_over();
  compared.get();
  return std::move(reader.pair);
}

}  // namespace lanner
