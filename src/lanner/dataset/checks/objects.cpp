
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/drafts.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

/// An overhang this small, in pixels, is the rounding of the file's decimals.
constexpr float rounding = 0.05F;
constexpr int most_flagged_for_a_code = 12;

bool is_finite(const Box& box) { return std::isfinite(box.width()) && std::isfinite(box.height()); }
bool has_area(const Box& box) { return is_finite(box) && box.width() > 0 && box.height() > 0; }

/// Whether a point lies within `share` of the box's longer side from it.
bool is_near(const Keypoint& point, const Box& box, float share) {
  const float reach = share * std::max(box.width(), box.height());
  return point.x >= box.x1 - reach && point.x <= box.x2 + reach && point.y >= box.y1 - reach &&
         point.y <= box.y2 + reach;
}

/// With a margin, since an object reaches past its points. Empty where none is there.
Box box_around(const std::vector<Keypoint>& points, Size image) {
  const Polygon places = places_of(points);
  if (places.empty()) return {};
  const Box tight = polygons_bounds({places});
  const float margin = std::max(0.1F * std::max(tight.width(), tight.height()), 4.0F);
  const Box box{tight.x1 - margin, tight.y1 - margin, tight.x2 + margin, tight.y2 + margin};
  return has_area(clip(box, image)) ? clip(box, image) : box;
}

/// Repairs the labels of one record.
class LabelRepairer {
 public:
  LabelRepairer(const Labels& labels, const ImageRecord& record, const LoadOptions& options, Findings& findings)
      : labels_(labels), record_(record), options_(options), findings_(findings), size_(record.image.size) {
    const Size frame = record.notation->normalised ? Size{1, 1}
                       : options.rescale_labels    ? record.declared.value_or(size_)
                                                   : size_;
    scale_ = {static_cast<float>(size_.width) / static_cast<float>(frame.width),
              static_cast<float>(size_.height) / static_cast<float>(frame.height)};
    if (!record.remark.empty()) marks.push_back({record.remark, {}});
  }

  /// Nothing where the object is dropped. It keeps its points only if there is a `skeleton`.
  std::optional<Instance> repair(Label& label, const std::shared_ptr<const Skeleton>& skeleton) {
    Box box;
    if (label.numbers) {
      box = box_from_numbers(*label.numbers,
                             options_.box_format.empty() ? record_.notation->box_format : options_.box_format);
      box = {box.x1 * scale_[0], box.y1 * scale_[1], box.x2 * scale_[0], box.y2 * scale_[1]};
    }
    if (record_.notation->normalised && is_out_of_range(label)) return drop(problems::out_of_range, label, box);
    // With no box, messages quote the polygon, so it is kept as it was before it is scaled or dropped.
    const auto* parts = std::get_if<Polygons>(&label.mask);
    if (!label.numbers && parts != nullptr && !parts->empty()) {
      written_ = label;
      if (!std::ranges::all_of(parts->front(), [](float value) { return std::isfinite(value); })) box.x1 = NAN;
    }

    const Box outline = repair_mask(label, box);
    if (!has_area(box) && has_area(outline)) {
      if (label.numbers) report(problems::rebuilt_box, label, outline);
      box = outline;
    }
    std::vector<Keypoint> points = points_of(label, skeleton != nullptr);
    if (const Box around = has_area(box) ? Box{} : box_around(points, size_); has_area(around)) {
      findings_.add(problems::boxed_points, record_.place_at(label.position));
      box = around;
    }
    const std::optional<OrientedBox> oriented = has_area(box) ? oriented_box_of(label) : std::nullopt;
    if (oriented) box = bounds_of(*oriented);
    if (!oriented && has_area(box) && label.has_corners()) return drop(problems::empty_box, label, box);
    if (!is_finite(box)) return drop(problems::non_finite_box, label, {});
    if (box.width() < 0 || box.height() < 0) return drop(problems::inverted_box, label, box);
    if (!has_area(box)) return drop(problems::empty_box, label, label.numbers ? box : outline);
    Instance object{.box = clip(box, size_), .area = label.area, .crowd = label.crowd && !options_.crowd_as_objects};
    if (!has_area(object.box) || (oriented && intersection_area(*oriented, turned(object.box)) <= 0))
      return drop(problems::outside_image, label, box);
    const bool overhangs = greatest_gap(box, object.box) > rounding;
    if (overhangs && !oriented) report(problems::clipped_box, label, box);
    if (has_mask(label.mask) && !label.crowd && iou(box, outline) < 0.5F && greatest_gap(box, outline) > 3)
      report(problems::box_mask_mismatch, label, box);

    object.mask = std::move(label.mask);
    object.oriented = oriented;
    if (skeleton && !points.empty()) object.pose = pose_of(label, box, {skeleton, std::move(points)});
    if ((oriented && !has_mask(object.mask)) || !(object.area > 0) || !std::isfinite(object.area) ||
        scale_ != std::array{1.0F, 1.0F})
      object.area = area_of(object, overhangs);
    written_.reset();
    return object;
  }

  void report(const Problem& problem, const Label& label, const Box& box) {
    findings_.add(problem,
                  findings_.wants_example(problem) ? labels_.place_of(record_, written_ ? *written_ : label) : Place{});
    marks.push_back({problem.code, is_finite(box) ? box : Box{}});
  }

  std::vector<FlaggedImage::Mark> marks;

 private:
  std::nullopt_t drop(const Problem& problem, const Label& label, const Box& box) {
    report(problem, label, box);
    written_.reset();
    return std::nullopt;
  }

  std::optional<OrientedBox> oriented_box_of(const Label& label) {
    if (!label.has_corners()) return std::nullopt;
    Polygon corners = label.finer->corners;
    for (size_t i = 0; i < corners.size(); ++i) corners[i] *= scale_[i % 2];
    if (!is_usable(corners)) return std::nullopt;
    const std::optional<OrientedBox> box = smallest_rectangle(Mask(Polygons{corners}));
    if (box && polygons_area({corners}) < 0.9F * box->area())
      report(problems::fitted_rectangle, label, bounds_of(*box));
    return box;
  }

  /// In the image's pixels, each with a visibility of 0, 1 or 2.
  std::vector<Keypoint> points_of(const Label& label, bool are_used) {
    if (!label.has_points()) return {};
    std::vector<Keypoint> points = label.finer->points;
    bool is_odd = false;
    bool is_broken = false;
    for (Keypoint& point : points) {
      is_odd |= point.score > 0 && point.score != 1 && point.score != 2;
      const Keypoint own{point.x * scale_[0], point.y * scale_[1], point.score == 1 ? 1.0F : 2.0F};
      const bool is_number = std::abs(own.x) < 1e9F && std::abs(own.y) < 1e9F;
      is_broken |= point.is_there() && !is_number;
      point = point.is_there() && is_number ? own : Keypoint();
    }
    if (are_used && is_odd) report(problems::odd_visibility, label, {});
    if (are_used && is_broken) report(problems::unusable_points, label, {});
    return points;
  }

  /// Null where no point is there, or where all seem to be in another unit than the box.
  std::shared_ptr<const Pose> pose_of(const Label& label, const Box& box, Pose pose) {
    const Box picture{0, 0, static_cast<float>(size_.width), static_cast<float>(size_.height)};
    int there = 0;
    int strays = 0;
    int lost = 0;
    for (const Keypoint& point : pose.points) {
      if (!point.is_there()) continue;
      ++there;
      if (is_near(point, box, 0.5F)) continue;
      ++strays;
      lost += !is_near(point, picture, 0.25F) || is_near(point, {0, 0, 1, 1}, 0) ? 1 : 0;
    }
    if (2 * strays > there) report(lost == there ? problems::unusable_points : problems::points_off_box, label, box);
    if (lost == there) return nullptr;
    if (label.area > 0 && std::isfinite(label.area)) pose.area = label.area * scale_[0] * scale_[1];
    return std::make_shared<const Pose>(std::move(pose));
  }

  /// Leaves a usable mask in the image's pixels, or none. Returns its bounds.
  Box repair_mask(Label& label, const Box& box) {
    Box outline;
    if (auto* parts = std::get_if<Polygons>(&label.mask)) {
      for (Polygon& part : *parts) {
        for (size_t i = 0; scale_ != std::array{1.0F, 1.0F} && i < part.size(); ++i) part[i] *= scale_[i % 2];
      }
      const auto usable_end = std::stable_partition(parts->begin(), parts->end(), is_usable);
      // With no box and no part left, the whole object goes, and is reported once.
      const bool object_stays = label.numbers || usable_end != parts->begin();
      for (auto part = usable_end; object_stays && part != parts->end(); ++part)
        report(problems::bad_polygon, label, box);
      parts->erase(usable_end, parts->end());
      outline = polygons_bounds(*parts);
    } else if (auto* rle = std::get_if<Rle>(&label.mask)) {
      if (rle->size != size_ && options_.rescale_labels)
        *rle = rle_from_bitmap(bitmap_from_rle(*rle, size_), {}, size_);
      outline = rle_bounds(*rle);
      if (rle->size != size_) {
        if (rle->size != record_.declared) report_rle_size(label, rle->size);
        label.mask = {};
      } else if (!has_area(outline) && label.numbers) {
        report(problems::bad_polygon, label, box);
      }
    }
    if (!has_area(outline)) label.mask = {};
    return outline;
  }

  static bool is_usable(const Polygon& part) {
    if (part.size() < 6 || part.size() % 2 != 0 ||
        !std::ranges::all_of(part, [](float value) { return std::abs(value) < 1e9F; }))
      return false;
    // Any vertex off the line of the first edge gives it an inside, even where its signed area cancels out.
    float dx = 0;
    float dy = 0;
    for (size_t i = 2; i < part.size(); i += 2) {
      const float x = part[i] - part[0];
      const float y = part[i + 1] - part[1];
      if (dx * y != dy * x) return true;
      if (dx == 0 && dy == 0) std::tie(dx, dy) = std::pair(x, y);
    }
    return false;
  }

  void report_rle_size(const Label& label, Size size) {
    Place place = labels_.place_of(record_, label);
    place.excerpt =
        fmt::format("the mask is {} x {}, the image {} x {}", size.width, size.height, size_.width, size_.height);
    findings_.add(problems::bad_rle, std::move(place));
  }

  float area_of(const Instance& object, bool overhangs) const {
    float area = 0;
    if (const auto* rle = std::get_if<Rle>(&object.mask)) area = static_cast<float>(rle_area(*rle));
    if (const auto* parts = std::get_if<Polygons>(&object.mask)) {
      Polygons inside;
      for (size_t i = 0; overhangs && i < parts->size(); ++i) inside.push_back(clip((*parts)[i], size_));
      area = polygons_area(overhangs ? inside : *parts);
    }
    return area > 0 ? area : object.oriented ? object.oriented->area() : object.box.area();
  }

  const Labels& labels_;
  const ImageRecord& record_;
  const LoadOptions& options_;
  Findings& findings_;
  Size size_;
  std::array<float, 2> scale_{};
  std::optional<Label> written_;
};

bool have_the_same_shapes(const Instance& a, const Instance& b) {
  return a.mask == b.mask && a.oriented == b.oriented &&
         (a.pose && b.pose ? a.pose->points == b.pose->points : a.pose == b.pose);
}

/// Drops an object that repeats another, and reports one that differs only in class. `origins` holds each one's label.
void drop_duplicates(std::vector<Instance>& objects, const std::vector<const Label*>& origins,
                     LabelRepairer& repairer) {
  std::vector<size_t> order(objects.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return objects[i].crowd; });
  std::ranges::sort(order, {}, [&](size_t i) {
    const Box& box = objects[i].box;
    return std::tuple(box.x1, box.y1, box.x2, box.y2, objects[i].class_index, i);
  });
  constexpr int dropped = -1;
  std::vector<const Instance*> in_this_box;
  for (const size_t i : order) {
    Instance& object = objects[i];
    if (!in_this_box.empty() && in_this_box[0]->box != object.box) in_this_box.clear();
    const auto twin = std::find_if(in_this_box.rbegin(), in_this_box.rend(),
                                   [&](const Instance* other) { return have_the_same_shapes(*other, object); });
    const bool has_twin = twin != in_this_box.rend();
    const bool repeats = has_twin && (*twin)->class_index == object.class_index;
    if (has_twin)
      repairer.report(repeats ? problems::duplicate_object : problems::conflicting_object, *origins[i], object.box);
    if (repeats) object.class_index = dropped;
    if (!repeats) in_this_box.push_back(&object);
  }
  std::erase_if(objects, [](const Instance& object) { return object.class_index == dropped; });
}

LabelledImage build_image(ImageRecord& record, const ClassTable& table, Edition edition, LabelRepairer& repairer) {
  LabelledImage image{.file = record.image,
                      .content_hash = record.content_hash,
                      .position = record.position,
                      .id = std::move(record.id),
                      .rectangles = record.rectangles};
  image.objects.reserve(record.labels.size());
  std::vector<const Label*> origins;
  for (Label& label : record.labels) {
    const int index = table.index_of_entry[label.class_entry];
    if (index == ClassTable::left_out) continue;
    std::optional<Instance> object = repairer.repair(label, index >= 0 ? table.classes[index].skeleton : nullptr);
    if (!object) continue;
    if (index == ClassTable::unknown) {
      repairer.marks.push_back({"class-out-of-range", object->box});
      continue;
    }
    // Each class is scored apart, so a region that all ignore is a crowd of each.
    const bool ignored = index == ClassTable::ignore;
    object->crowd |= ignored;
    for (int i = 0; ignored && i < std::ssize(table.classes); ++i) image.objects.emplace_back(*object).class_index = i;
    if (!ignored) image.objects.emplace_back(std::move(*object)).class_index = index;
    origins.resize(image.objects.size(), &label);
  }
  if (edition > Edition::first) drop_duplicates(image.objects, origins, repairer);
  return image;
}

}  // namespace

void build_splits(Labels& labels, const ClassTable& table, const LoadOptions& options, Inspection& inspection,
                  Findings& findings) {
  std::map<std::string_view, int> flagged_for;
  const DraftJudge drafts(labels, table);
  for (const std::string_view name : {"train", "val", "test"}) {
    Split split{.name = std::string(name)};
    for (ImageRecord& record : labels.records) {
      if (record.split != name || !record.usable) continue;
      if (record.labels.empty() && !record.label_file.empty())
        findings.add(problems::empty_labels, {.file = record.image.path});
      LabelRepairer repairer(labels, record, options, findings);
      LabelledImage& image = split.images.emplace_back(build_image(record, table, options.edition, repairer));
      image.is_draft = options.edition > Edition::first && drafts.is_uncorrected(record, image);
      record.labels = std::vector<Label>();
      const auto has_room = [&](const FlaggedImage::Mark& mark) {
        return flagged_for[mark.code] < most_flagged_for_a_code;
      };
      if (const auto mark = std::ranges::find_if(repairer.marks, has_room); mark != repairer.marks.end()) {
        ++flagged_for[mark->code];
        inspection.flagged.push_back({split.images.back(), std::move(repairer.marks)});
      }
    }
    if (!split.images.empty()) inspection.dataset.splits.push_back(std::move(split));
  }
}

}  // namespace lanner
