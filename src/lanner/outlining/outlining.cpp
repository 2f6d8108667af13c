#include "lanner/outlining/outlining.h"

#include <fmt/format.h>

#include <sstream>

#include "lanner/base/cache.h"
#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/hardware.h"
#include "lanner/outlining/box_masks.h"
#include "lanner/outlining/mask_cache.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"

namespace lanner {
namespace {

[[noreturn]] void refuse_to_outline(const Budget& budget, const ImageFile& image, int64_t picture_bytes) {
  const bool is_large = picture_bytes > 32 * mebibyte;
  fail(Failure::machine, "not-enough-memory",
       fmt::format("SAM 2.1, which outlines the boxes, does not fit in {}{}", format_bytes(budget.bytes()),
                   is_large
                       ? fmt::format(" beside the {} that {} needs", format_bytes(picture_bytes), image.path.string())
                       : ""),
       "free some memory, or raise --memory; the masks that are made so far are kept");
}

}  // namespace

std::vector<Instance> Outlining::Picture::objects() const {
  std::vector<Instance> own;
  own.reserve(indices.size());
  for (const size_t index : indices) own.push_back(image->objects[index]);
  return own;
}

void Outlining::Picture::give(std::vector<Mask> masks) {
  for (size_t i = 0; i < indices.size(); ++i) {
    Instance& object = image->objects[indices[i]];
    object.mask = std::move(masks[i]);
    object.area = static_cast<float>(shape_of(Task::masks).area(object));
    object.is_mask_made = true;
  }
  is_done = true;
}

Outlining::Outlining(const std::vector<Split*>& splits, PixelRange range) : range_(range) {
  for (Split* split : splits) {
    for (LabelledImage& image : split->images) {
      Picture picture{&image};
      for (size_t index = 0; index < image.objects.size(); ++index) {
        if (!image.objects[index].crowd && !has_mask(image.objects[index].mask)) picture.indices.push_back(index);
      }
      if (picture.indices.empty()) continue;
      objects_ += std::ssize(picture.indices);
      picture.file = masks_file_of(image, range, picture.objects());
      if (auto masks = masks_in(read_sealed(picture.file).value_or(""), picture.indices.size(), image.file.size))
        picture.give(std::move(*masks));
      pictures_.push_back(std::move(picture));
    }
  }
}

int64_t Outlining::waiting() const { return std::ranges::count(pictures_, false, &Picture::is_done); }

void Outlining::guess() {
  for (Picture& picture : pictures_) {
    if (picture.is_done) continue;
    std::vector<Mask> masks;
    for (const Instance& object : picture.objects())
      masks.emplace_back(Polygons{ellipse_in(object, picture.image->file.size)});
    picture.give(std::move(masks));
  }
}

void Outlining::finish(const Resources& resources, const Observer& observer) {
  Team& team = *resources.team;
  std::vector<Picture*> share;
  for (size_t i = team.rank(); i < pictures_.size(); i += team.size()) {
    if (!pictures_[i].is_done) share.push_back(&pictures_[i]);
  }
  if (!share.empty()) outline(share, without_team(resources), observer);
  if (team.size() > 1) exchange(team);
}

void Outlining::outline(std::span<Picture* const> pictures, const Resources& resources,
                        const Observer& observer) const {
  const Hardware hardware = measure_hardware(alone_in_fp32(resources), {});
  Budget budget(hardware.device, hardware.device_bytes);
  std::optional<Outliner> outliner;
  if (!has_memory_for([&] { outliner.emplace(outlining_side, resources, observer); })) refuse_to_outline(budget, {}, 0);
  const Stopwatch watch;
  const auto count = static_cast<double>(pictures.size());
  for (double done = 0; Picture* picture : pictures) {
    observer.progress({"outlining boxes", done / count, fmt::format("{}/{}", done, count),
                       done > 0 ? std::optional(watch.seconds() * (count - done) / done) : std::nullopt});
    const ImageFile& image = picture->image->file;
    const std::vector<Instance> objects = picture->objects();
    const double scale = scale_for(objects, image.size);
    const int64_t reserve = decode_bytes(image, scale);
    budget.enforce(reserve);
    std::vector<Mask> masks;
    const auto work = [&] {
      masks = masks_for(outliner.value(), decode_image(image, range_, scale), image.size, objects, observer);
    };
    if (!budget.has_room_for(reserve) || !has_memory_for(work)) refuse_to_outline(budget, image, reserve);
    write_sealed(picture->file, masks_text(masks));
    picture->give(std::move(masks));
    ++done;
  }
  observer.progress({"outlining boxes", 1, fmt::format("{0}/{0}", count)});
}

// Ranks may have caches of their own, so each takes every picture's masks from the rank that it falls to.
void Outlining::exchange(Team& team) {
  std::string own;
  for (size_t i = team.rank(); i < pictures_.size(); i += team.size()) {
    std::vector<Mask> masks;
    for (Instance& object : pictures_[i].objects()) masks.push_back(std::move(object.mask));
    own += masks_text(masks) + '\n';
  }
  require_agreement(team, "number of boxes to outline", std::to_string(objects_));
  for (size_t rank = 0; const std::string& theirs : team.gather(own)) {
    std::istringstream lines(theirs);
    std::string line;
    for (size_t i = rank++; std::getline(lines, line); i += team.size()) {
      Picture& picture = pictures_.at(i);
      picture.give(masks_in(line, picture.indices.size(), picture.image->file.size).value());
    }
  }
}

}  // namespace lanner
