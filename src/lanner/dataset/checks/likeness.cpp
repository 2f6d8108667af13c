#include "lanner/dataset/checks/likeness.h"

#include <opencv2/core.hpp>

#include <bitset>
#include <cmath>

namespace lanner {
namespace {

using Cells = std::bitset<std::tuple_size_v<Thumbnail>>;

/// Of `a`, so turned, with `b` in its `cells`, once each is less the plane that fits it best: most photos are brighter
/// at one side. Differences of a few levels are noise, so plain pictures correlate with nothing.
double correlation_in(const Thumbnail& a, Facing facing, const Thumbnail& b, const Cells& cells) {
  cv::Matx<int, 5, 5> whole_sums;
  for (int y = 0; y < thumbnail_side; ++y) {
    for (int x = 0; x < thumbnail_side; ++x) {
      const int across = facing.mirrors_x() ? thumbnail_side - 1 - x : x;
      const int down = facing.mirrors_y() ? thumbnail_side - 1 - y : y;
      const size_t there = facing.swaps() ? across * thumbnail_side + down : down * thumbnail_side + across;
      const cv::Vec<int, 5> terms(a.at(y * thumbnail_side + x), b.at(there), 1, x, y);
      if (cells[there]) whole_sums += terms * terms.t();
    }
  }
  const cv::Matx<double, 5, 5> sums = whole_sums;
  const cv::Matx23d with_plane = sums.get_minor<2, 3>(0, 2);
  const cv::Matx22d left = sums.get_minor<2, 2>(0, 0) - with_plane * sums.get_minor<3, 3>(2, 2).inv() * with_plane.t();
  const double noise = 2 * sums(2, 2);
  return left(0, 1) / std::sqrt((left(0, 0) + noise) * (left(1, 1) + noise));
}

constexpr size_t most_compared = 16;

cv::Rect2f in_shares(const LabelledImage& image, const Box& box, Facing facing) {
  const cv::Size2f size(cv::Size(image.file.size.width, image.file.size.height));
  return {facing({box.x1 / size.width, box.y1 / size.height}), facing({box.x2 / size.width, box.y2 / size.height})};
}

/// For some objects of `a`, so turned: the least `gap` to the box of an object of its class in `b`, and at most
/// `widest`.
std::vector<double> least_gaps(const LabelledImage& a, Facing facing, const LabelledImage& b, double widest,
                               const auto& gap) {
  std::vector<double> gaps(std::min(a.objects.size(), most_compared), widest);
  for (size_t i = 0; i < gaps.size(); ++i) {
    const Instance& object = a.objects[i * a.objects.size() / gaps.size()];
    const cv::Rect2f own = in_shares(a, object.box, facing);
    for (auto other = b.objects.begin(); other != b.objects.end() && gaps[i] > 0; ++other) {
      if (other->class_index == object.class_index) gaps[i] = std::min(gaps[i], gap(own, in_shares(b, other->box, {})));
    }
  }
  return gaps;
}

/// From each object of `a`, so turned, to the nearest of its class in `b`.
double mean_shift(const LabelledImage& a, Facing facing, const LabelledImage& b) {
  const auto shifts = least_gaps(a, facing, b, Unlikeness::other_objects, [](cv::Rect2f own, cv::Rect2f box) {
    return std::max(cv::norm(own.tl() - box.tl()), cv::norm(own.br() - box.br()));
  });
  double mean = 0;
  for (const double shift : shifts) mean += shift / static_cast<double>(shifts.size());
  return mean;
}

/// The share of the objects of `a`, so turned, that `b` has too, in about the same place and size.
double share_in_place(const LabelledImage& a, Facing facing, const LabelledImage& b) {
  const auto misses = least_gaps(a, facing, b, 1, [](cv::Rect2f own, cv::Rect2f box) {
    const double reach = std::clamp(0.5 * std::sqrt(own.area()), 0.02, 0.06);
    const bool is_same = cv::norm(own.tl() + own.br() - box.tl() - box.br()) < 2 * reach &&
                         std::abs(std::log(box.width / own.width)) < 0.25 &&
                         std::abs(std::log(box.height / own.height)) < 0.25;
    return is_same ? 0.0 : 1.0;
  });
  return static_cast<double>(std::ranges::count(misses, 0.0)) / static_cast<double>(misses.size());
}

/// The cells that no object touches; all of them, where that leaves too few to compare.
Cells scenery_of(const LabelledImage& image) {
  Cells cells = Cells().set();
  const auto cell = [](float coordinate, int length) {
    return std::clamp(static_cast<int>(coordinate * thumbnail_side / static_cast<float>(length)), 0,
                      thumbnail_side - 1);
  };
  for (const Instance& object : image.objects) {
    const auto [width, height] = image.file.size;
    for (int y = cell(object.box.y1, height); y <= cell(object.box.y2, height); ++y) {
      for (int x = cell(object.box.x1, width); x <= cell(object.box.x2, width); ++x)
        cells.reset(y * thumbnail_side + x);
    }
  }
  return 3 * cells.count() < cells.size() ? cells.set() : cells;
}

}  // namespace

double correlation(const Thumbnail& a, Facing facing, const Thumbnail& b) {
  return correlation_in(a, facing, b, Cells().set());
}

std::array<uint64_t, facings> hashes_of(Thumbnail thumbnail) {
  cv::Mat waves;
  cv::Mat(thumbnail_side, thumbnail_side, CV_8U, thumbnail.data()).convertTo(waves, CV_32F);
  cv::dct(waves, waves);
  std::array<uint64_t, facings> hashes{};
  for (Facing facing; facing.bits < facings; ++facing.bits) {
    for (int y = 0; y < frequencies; ++y) {
      for (int x = 0; x < frequencies; ++x) {
        // Mirroring changes the sign of the odd waves.
        const bool changes = (facing.mirrors_x() && x % 2 == 1) != (facing.mirrors_y() && y % 2 == 1);
        const uint64_t is_positive = (waves.at<float>(y, x) > 0) != changes ? 1 : 0;
        hashes.at(facing.bits) |= is_positive << (facing.swaps() ? x * frequencies + y : y * frequencies + x);
      }
    }
  }
  return hashes;
}

/// Short of the very same picture, the labels have a say, since a fixed camera gives alike pictures of different
/// objects. On a plain background, objects are alike and in place by chance, unless the images are named in a row.
bool are_alike(const HashedImage& a, Facing facing, const HashedImage& b, bool in_a_row) {
  constexpr double same_picture = 0.995;
  constexpr double next_frame = 0.96;
  // The more objects are in place, the less the pixels need to show.
  const bool has_several = std::min(a.image->objects.size(), b.image->objects.size()) >= 3;
  const double same_scene = has_several ? 0.6 : 0.8;
  const double same_scenery = has_several ? 0.5 : 0.75;
  const double likeness = correlation(*a.thumbnail, facing, *b.thumbnail);
  if (likeness < same_scene) return false;
  const bool shares_scenery = correlation_in(*a.thumbnail, facing, *b.thumbnail, scenery_of(*b.image)) >= same_scenery;
  if (shares_scenery && likeness >= same_picture) return true;
  if (a.image->objects.empty() || b.image->objects.empty() ||
      (!shares_scenery && likeness < (in_a_row ? next_frame : same_picture)))
    return false;
  const double least_share = has_several ? 0.6 : 1;
  return share_in_place(*a.image, facing, *b.image) >= least_share &&
         share_in_place(*b.image, facing.inverse(), *a.image) >= least_share;
}

Unlikeness unlikeness(const HashedImage& a, Facing facing, const HashedImage& b) {
  return {1 - correlation(*a.thumbnail, facing, *b.thumbnail),
          std::max(mean_shift(*a.image, facing, *b.image), mean_shift(*b.image, facing.inverse(), *a.image))};
}

}  // namespace lanner
