#include <fmt/format.h>

#include <charconv>
#include <deque>
#include <numbers>
#include <numeric>
#include <unordered_map>

#include "lanner/dataset/formats/coco_records.h"
#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/labels.h"

namespace lanner {
namespace {

/// Holds labels that arrive in any order of image, and hands them back image by image. Their polygons wait in one flat
/// array and are allocated only then, so that every later pass over a large dataset reads memory in order.
class LabelStore {
 public:
  /// `image` is any small number.
  void add(int image, Label label) {
    Stored stored{.offset = numbers_.size()};
    if (const auto* parts = std::get_if<Polygons>(&label.mask)) {
      for (const Polygon& part : *parts) {
        numbers_.push_back(static_cast<float>(part.size()));  // exact, given the limit on vertices
        numbers_.insert(numbers_.end(), part.begin(), part.end());
      }
      stored.parts = parts->size();
      label.mask = {};
    }
    stored.label = std::move(label);
    labels_.push_back(std::move(stored));
    images_.push_back(image);
  }

  /// The labels of each of `images` images, in the order they were added.
  std::vector<std::vector<Label>> take(size_t images) {
    std::vector<size_t> next(images + 1);
    for (const int image : images_) ++next[image + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    std::vector<std::pair<Stored*, const float*>> order(labels_.size());
    for (size_t i = 0; Stored& stored : labels_)
      order[next[images_[i++]]++] = {&stored, numbers_.data() + stored.offset};

    constexpr size_t lookahead = 8;
    std::vector<std::vector<Label>> by_image(images);
    for (size_t image = 0, i = 0; image < images; ++image) {
      by_image[image].reserve(next[image] - i);
      for (; i < next[image]; ++i) {
        if (i + lookahead < order.size()) {
          const auto [stored, numbers] = order[i + lookahead];
          __builtin_prefetch(stored);
          __builtin_prefetch(&stored->parts);
          for (ptrdiff_t line = 0; line < 64 && line < numbers_.data() + numbers_.size() - numbers; line += 16)
            __builtin_prefetch(numbers + line);
        }
        auto [stored, numbers] = order[i];
        Label& label = by_image[image].emplace_back(std::move(stored->label));
        if (stored->parts == 0) continue;
        for (Polygon& part : label.mask.emplace<Polygons>(stored->parts)) {
          const auto length = static_cast<size_t>(*numbers++);
          part.assign(numbers, numbers + length);
          numbers += length;
        }
      }
    }
    *this = {};
    return by_image;
  }

 private:
  struct Stored {
    Label label;
    size_t offset = 0;  ///< into `numbers_`
    size_t parts = 0;
  };

  std::deque<Stored> labels_;
  std::vector<int> images_;
  std::vector<float> numbers_;  ///< each part's length, then its coordinates
};

/// Numbers ids from 0 as they are first seen. Small whole ids, the usual kind, need no hashing.
class IdNumbers {
 public:
  int number_of(const std::string& id) {
    constexpr size_t most_direct = 1 << 22;
    size_t value = 0;
    const char* end = id.data() + id.size();
    const bool direct = id.size() < 8 && std::from_chars(id.data(), end, value).ptr == end && value < most_direct &&
                        (id[0] != '0' || id.size() == 1);
    if (direct && value >= direct_.size()) direct_.resize(value + 1, -1);
    int& number = direct ? direct_[value] : hashed_.try_emplace(id, -1).first->second;
    if (number < 0) {
      number = static_cast<int>(ids.size());
      ids.push_back(id);
    }
    return number;
  }

  std::vector<std::string> ids;

 private:
  std::vector<int> direct_;
  std::unordered_map<std::string, int> hashed_;
};

/// The three lists may come in any order, so ids are joined once the file has ended.
class CocoReader {
 public:
  CocoReader(const fs::path& file, Reader& reader)
      : file_(file),
        reader_(reader),
        labels_(reader.labels),
        findings_(reader.findings),
        any_record_(reader.record_in(file)) {}

  bool read() {
    bool is_coco = false;
    const size_t first_record = labels_.records.size();
    const CocoReading reading{.other_fields = true, .finer_shapes = reader_.reads_finer_shapes()};
    read_coco_records<float>(file_, reading, [&](Record& parsed) {
      if (parsed.list == CocoList::bare) return note_others(parsed);
      is_coco = true;
      if (!accept_flaws(parsed)) return;
      if (parsed.list == CocoList::annotations) add_annotation(parsed);
      if (parsed.list == CocoList::images) add_image(parsed);
      if (parsed.list == CocoList::categories) add_category(parsed);
    });
    join();
    require_point_counts(reader_, std::span(labels_.records).subspan(first_record));
    return is_coco;
  }

 private:
  using Record = CocoRecord<float>;

  struct Listed {
    int64_t position = 0;  ///< in the file's list
    int number = 0;        ///< of its id
  };

  void refuse(const Record& parsed, std::string reason) {
    findings_.add(problems::bad_record, place_of(file_, parsed.list, parsed.position, std::move(reason)));
  }

  /// An irregular value is left to the checks, and an object whose mask is lost still has its box.
  bool accept_flaws(const Record& parsed) {
    bool usable = true;
    for (const auto& [kind, key, rule, excerpt] : parsed.flaws) {
      if (kind == CocoFlaw::Kind::broken_rle)
        findings_.add(problems::bad_rle, place_of(file_, parsed.list, parsed.position, excerpt));
      if (kind != CocoFlaw::Kind::unreadable || !usable) continue;
      refuse(parsed, fmt::format("{}: {}", rule, excerpt));
      usable = key == "segmentation";
    }
    return usable;
  }

  void note_others(const Record& parsed) {
    if (parsed.other_fields == decltype(parsed.other_fields){{"type", "instances"}}) return;
    for (const auto& [name, value] : parsed.other_fields)
      reader_.note_field(any_record_, -1,
                         parsed.list == CocoList::bare ? name : fmt::format("{}.{}", name_of(parsed.list), name),
                         value);
  }

  int class_entry(const std::string& key) {
    const auto [entry, is_new] = entries_.try_emplace(key, labels_.classes.size());
    if (is_new) {
      limits::require_within(std::ssize(entries_), limits::classes, "classes", file_);
      labels_.classes.push_back({.key = key, .table = file_});
    }
    return entry->second;
  }

  void add_category(const Record& parsed) {
    if (!parsed.id || trim(parsed.name).empty()) return refuse(parsed, "no id or no name");
    ClassEntry& entry = labels_.classes[class_entry(id_text(*parsed.id))];
    if (!entry.name.empty() && entry.name != parsed.name)
      return refuse(parsed, fmt::format("the id of {} is also {}'s", excerpt_of(parsed.name), entry.name));
    entry.name = parsed.name;
    entry.parent = parsed.supercategory;
    if (reader_.keeps_points()) {
      // Without names, its other lists say how many points it has.
      SkeletonLists lists = parsed.skeleton;
      if (lists.names.empty()) lists.names = numbered_points(std::max(lists.sigmas.size(), lists.mirror.size()));
      entry.skeleton = skeleton_from(lists, place_of(file_, parsed.list, parsed.position), findings_);
    }
    note_others(parsed);
  }

  void add_image(Record& parsed) {
    if (!parsed.id || trim(parsed.name).empty()) return refuse(parsed, "no id or no file_name");
    listed_.push_back({parsed.position, image_ids_.number_of(id_text(*parsed.id))});
    ImageRecord& record = records_.emplace_back(any_record_);
    record.image.path = trim(parsed.name);
    record.id = id_text(*parsed.id);
    record.declared = declared_size(parsed.width, parsed.height);
    std::erase_if(parsed.other_fields,
                  [&](const auto& field) { return take_split(record, field.first, field.second); });
    note_others(parsed);
  }

  /// Its corners may be the segmentation too, for tools that know no other way.
  void take_oriented_box(const std::array<float, 5>& obb, Label& label) {
    const auto [x, y, width, height, degrees] = obb;
    Polygon corners = outline_of({x, y, width, height, static_cast<float>(degrees * std::numbers::pi / 180)});
    const auto [x1, y1, x2, y2] = corners_around(corners);
    label.numbers = {x1, y1, x2 - x1, y2 - y1};
    if (const auto *parts = std::get_if<Polygons>(&label.mask);
        parts != nullptr && parts->size() == 1 &&
        std::ranges::equal(parts->front(), corners, [](float a, float b) { return std::abs(a - b) < 0.05F; }))
      label.mask = {};
    reader_.orient(any_record_, label, std::move(corners));
  }

  void add_annotation(Record& parsed) {
    if (!parsed.image_id || !parsed.category_id) return refuse(parsed, "no image_id or no category_id");
    Label label{.class_entry = class_entry(id_text(*parsed.category_id)),
                .position = static_cast<int>(parsed.position),
                .numbers = parsed.box,
                .area = static_cast<float>(parsed.area.value_or(0)),
                .crowd = parsed.crowd,
                .mask = std::move(parsed.mask)};
    for (const auto& [name, value] : parsed.other_fields) {
      // detectron2's word for two corners, and for a corner and a size.
      if (name == "bbox_mode" && value == "0" && parsed.box && reader_.source.options.box_format.empty()) {
        const auto [x1, y1, x2, y2] = *parsed.box;
        label.numbers = {x1, y1, x2 - x1, y2 - y1};
      } else if (name != "bbox_mode" || value != "1") {
        reader_.take_field(any_record_, label, name, value);
      }
    }
    if (parsed.obb) take_oriented_box(*parsed.obb, label);
    if (parsed.keypoints.size() % 3 == 0) {
      set_points(label, parsed.keypoints, 3);
    } else if (reader_.keeps_points()) {
      reader_.report(any_record_, label.position,
                     count_of(std::ssize(parsed.keypoints), "number") + ", which are no triples",
                     problems::wrong_point_count);
    }
    if (parsed.score) reader_.take_field(any_record_, label, "score", fmt::format("{}", *parsed.score));
    store_.add(image_ids_.number_of(id_text(*parsed.image_id)), std::move(label));
  }

  void join() {
    std::vector<std::vector<Label>> by_image = store_.take(image_ids_.ids.size());
    std::vector<const ImageRecord*> owners(by_image.size());

    for (size_t i = 0; i < records_.size(); ++i) {
      const int number = listed_[i].number;
      const ImageRecord* owner = owners[number];
      if (owner == nullptr) {
        owners[number] = &records_[i];
        records_[i].labels = std::exchange(by_image[number], {});
      } else if (owner->image.path != records_[i].image.path) {  // one image listed twice is harmless

        findings_.add(owner->labels.empty() ? problems::renumbered_images : problems::shared_image_id,
                      place_of(file_, CocoList::images, listed_[i].position,
                               fmt::format("{} and {} both have id {}", owner->image.path.string(),
                                           records_[i].image.path.string(), image_ids_.ids[number])));
      }
    }
    labels_.records.insert(labels_.records.end(), std::move_iterator(records_.begin()),
                           std::move_iterator(records_.end()));

    for (size_t number = 0; number < by_image.size(); ++number) {
      if (by_image[number].empty()) continue;

      findings_.add(problems::unknown_image_id,
                    place_of(file_, CocoList::annotations, by_image[number][0].position,
                             "image_id " + excerpt_of(image_ids_.ids[number])),
                    std::ssize(by_image[number]));
    }
  }

  const fs::path& file_;
  Reader& reader_;
  Labels& labels_;
  Findings& findings_;
  const ImageRecord any_record_;

  std::unordered_map<std::string, int> entries_;
  IdNumbers image_ids_;
  LabelStore store_;
  std::deque<ImageRecord> records_;
  std::vector<Listed> listed_;  ///< one for each record
};

}  // namespace

bool read_coco_file(const fs::path& file, Reader& reader) { return CocoReader(file, reader).read(); }

}  // namespace lanner
