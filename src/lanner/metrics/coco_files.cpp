#include "lanner/metrics/coco_files.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "lanner/base/units.h"
#include "lanner/metrics/coco_records.h"

namespace lanner {
namespace {

constexpr size_t examples_kept = 5;

std::string id_text(const CocoId& id) {
  const auto* number = std::get_if<int64_t>(&id);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(id);
}

/// The ids of a list, numbered in sorted order. 7 and "7" are the same id.
class IdTable {
 public:
  IdTable() = default;
  explicit IdTable(const std::map<CocoId, std::string>& names) {
    for (const auto& entry : names) index_of_.emplace(id_text(entry.first), size_++);
  }

  int size() const { return size_; }
  /// -1 for an id that is not listed.
  int find(const CocoId& id) const {
    const auto found = index_of_.find(id_text(id));
    return found == index_of_.end() ? -1 : found->second;
  }

 private:
  std::unordered_map<std::string, int> index_of_;
  int size_ = 0;
};

/// The records of one file that share a problem.
struct Tally {
  void add(const fs::path& file, const CocoRecord& record, std::string_view key, const CocoId& id) {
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
const T& required(const std::optional<T>& field, std::string_view key, const fs::path& file, const CocoRecord& record,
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

class PairReader {
 public:
  void read_truth(const fs::path& file) {
    std::map<CocoId, std::string> images;
    std::map<CocoId, std::string> categories;
    std::vector<CocoRecord> annotations;
    const bool annotated = read_coco_records(file, [&](const CocoRecord& record) {
      if (record.list.empty()) fail_not_truth(file);
      if (record.list == "annotations") {
        annotations.push_back(record);
      } else {
        add_name(record.list == "images" ? images : categories, file, record);
      }
    });
    if (!annotated || images.empty() || categories.empty()) fail_not_truth(file);
    images_ = IdTable(images);
    categories_ = IdTable(categories);
    pair.images = images_.size();
    for (const auto& [id, name] : categories) pair.class_names.push_back(name.empty() ? id_text(id) : name);
    add_annotations(file, annotations);
  }

  void read_results(const fs::path& file) {
    Tally unknown_images;
    Tally unknown_categories;
    Tally inverted;
    const bool listed = read_coco_records(file, [&](const CocoRecord& record) {
      if (record.list == "images" || record.list == "categories") return;
      const ScoredObject detection{
          images_.find(required(record.image_id, "image_id", file, record)),
          categories_.find(required(record.category_id, "category_id", file, record)),
          required(record.box, "bbox", file, record, "give each detection a bbox: x, y, width and height"),
          required(record.score, "score", file, record, "give the detections as --results and the labels as --truth")};
      if (detection.image_index < 0) return unknown_images.add(file, record, "image_id", *record.image_id);
      if (detection.class_index < 0) return unknown_categories.add(file, record, "category_id", *record.category_id);
      if (detection.box.width < 0 || detection.box.height < 0) inverted.add(file, record, "image_id", *record.image_id);
      pair.detections.push_back(detection);
    });
    if (!listed) {
      fail(Failure::refused, "not-coco", fmt::format("{} is not a COCO results file", file.string()),
           "give a list of records with image_id, category_id, bbox and score", {.file = file});
    }
    Diagnostics errors;
    unknown_images.report(errors, Severity::error, "results-unknown-image", "detection",
                          "with an image_id that the ground truth does not list",
                          "check that both files are of the same split, and number their images alike");
    const bool none_left = pair.detections.empty();
    unknown_categories.report(none_left ? errors : pair.warnings, none_left ? Severity::error : Severity::warning,
                              "results-unknown-category", "detection",
                              "left out, for a category_id that the ground truth does not list",
                              "write the ground truth's category ids, not the model's class indices");
    if (!errors.empty()) throw Error(Failure::refused, errors);
    inverted.report(pair.warnings, Severity::warning, "results-inverted-box", "detection",
                    "with a negative width or height, which can match nothing", "write boxes as x, y, width, height");
  }

  CocoPair pair;

 private:
  static void add_name(std::map<CocoId, std::string>& names, const fs::path& file, const CocoRecord& record) {
    const auto [entry, added] = names.emplace(required(record.id, "id", file, record), record.name);
    if (added || entry->second == record.name) return;
    fail(Failure::refused, "bad-record",
         fmt::format("in {}, {:.200} and {:.200} share the id {:.100}", file.string(), entry->second, record.name,
                     id_text(entry->first)),
         "give each its own id", place_of(file, record));
  }

  void add_annotations(const fs::path& file, const std::vector<CocoRecord>& annotations) {
    Tally strays;
    for (const CocoRecord& record : annotations) {
      const int image = images_.find(required(record.image_id, "image_id", file, record));
      const int category = categories_.find(required(record.category_id, "category_id", file, record));
      const CocoBox& box = required(record.box, "bbox", file, record);
      if (image < 0) {
        strays.add(file, record, "image_id", *record.image_id);
      } else if (category < 0) {
        strays.add(file, record, "category_id", *record.category_id);
      } else {
        const double area = record.area > 0.0 ? *record.area : box.width * box.height;
        pair.truth.push_back({image, category, box, area, record.crowd});
      }
    }
    strays.report(pair.warnings, Severity::warning, "truth-unknown-id", "annotation",
                  "left out, for an image or category that the file does not list",
                  "list them, or remove the annotations");
  }

  IdTable images_;
  IdTable categories_;
};

}  // namespace

CocoPair read_coco_pair(const fs::path& truth_file, const fs::path& results_file) {
  PairReader reader;
  reader.read_truth(truth_file);
  reader.read_results(results_file);
  return std::move(reader.pair);
}

}  // namespace lanner
