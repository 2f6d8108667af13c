#include "lanner/labelling/near_copies.h"

#include <opencv2/imgproc.hpp>

#include <bit>

namespace lanner {
namespace {

/// In floats, with a mean of 0 in each channel.
cv::Mat coarse_cells(const cv::Mat& picture) {
  constexpr int side = 96;
  cv::Mat cells;
  cv::resize(picture, cells, {side, side}, 0, 0, cv::INTER_AREA);
  cells.convertTo(cells, CV_32F);
  cv::GaussianBlur(cells, cells, {}, 1);
  return cells - cv::mean(cells);
}

}  // namespace

void SeenPictures::add(uint64_t id, const Thumbnail& thumbnail) {
  seen_.push_back({id, hashes_of(thumbnail)[0], thumbnail});
}

SeenPictures::Match SeenPictures::nearest(uint64_t id, const Thumbnail& thumbnail, size_t first) const {
  constexpr int most_differing_bits = 14;
  const auto hashes = hashes_of(thumbnail);
  Match best;
  for (const Seen& other : std::span(seen_).subspan(first)) {
    for (Facing facing; facing.bits < facings && other.id != id; ++facing.bits) {
      if (std::popcount(hashes.at(facing.bits) ^ other.hash) > most_differing_bits) continue;
      // Plain pictures correlate with nothing, not even themselves.
      const double likeness = thumbnail == other.thumbnail ? 1 : correlation(thumbnail, facing, other.thumbnail);
      if (likeness > best.likeness) best = {other.id, facing, likeness};
    }
  }
  return best;
}

bool is_near_copy(const cv::Mat& one, Facing facing, const cv::Mat& other) {
  constexpr double most_levels = 16;
  cv::Mat own = coarse_cells(one);
  const cv::Mat theirs = coarse_cells(other);
  if (facing.mirrors_x()) cv::flip(own, own, 1);
  if (facing.mirrors_y()) cv::flip(own, own, 0);
  if (facing.swaps()) cv::transpose(own, own);
  const double contrast = std::clamp((cv::norm(theirs) + 1) / (cv::norm(own) + 1), 0.7, 1.4);
  return cv::norm(own * contrast, theirs, cv::NORM_INF) <= most_levels;
}

}  // namespace lanner
