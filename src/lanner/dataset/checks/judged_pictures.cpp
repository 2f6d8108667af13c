#include "lanner/dataset/checks/judged_pictures.h"

#include <bit>

#include "lanner/base/random.h"
#include "lanner/dataset/checks/checks.h"

namespace lanner {
namespace {

/// 1 less their correlation, in the facing in which they are most alike; or 1, if their hashes are far apart.
double least_gap(const Thumbnail& own, const std::array<uint64_t, facings>& hashes, const Thumbnail& other,
                 uint64_t hash) {
  constexpr int most_differing_bits = 20;
  double least = 1;
  for (Facing facing; facing.bits < facings; ++facing.bits) {
    if (std::popcount(hashes.at(facing.bits) ^ hash) <= most_differing_bits)
      least = std::min(least, 1 - correlation(own, facing, other));
  }
  return least;
}

}  // namespace

JudgedPictures::JudgedPictures(const Dataset& dataset, const LoadOptions& options, const Observer& observer) {
  constexpr size_t most_trained = 300;
  constexpr double next_frame_gap = 0.1;
  std::vector<const LabelledImage*> images, judged;
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) (split.name == "train" ? images : judged).push_back(&image);
  }
  Random(0, 0, "trained pictures").keep_some(images, most_trained, [](const LabelledImage* one) {
    return one->content_hash;
  });
  const size_t trained = images.size();
  images.insert(images.end(), judged.begin(), judged.end());
  std::vector<DecodedImage> decoded;
  for (const LabelledImage* image : images) decoded.push_back({{.path = image->file.path}});
  decode_all(decoded, dataset.root / "--judged", false, options, observer);
  std::vector<std::array<uint64_t, facings>> hashes;
  for (const DecodedImage& one : decoded) hashes.push_back(hashes_of(one.facts.thumbnail));
  for (size_t index = trained; index < images.size(); ++index) {
    const Thumbnail& thumbnail = decoded[index].facts.thumbnail;
    const auto gap_to = [&](size_t other) {
      return least_gap(decoded[other].facts.thumbnail, hashes[other], thumbnail, hashes[index][0]);
    };
    double nearest = 1;
    for (size_t other = 0; other < trained; ++other) nearest = std::min(nearest, gap_to(other));
    // Noise leaves a gap even to the picture itself.
    judged_.push_back(
        {images[index], thumbnail, hashes[index][0], std::min(next_frame_gap, (gap_to(index) + nearest) / 2)});
  }
}

const ImageFile* JudgedPictures::near(const Thumbnail& thumbnail, uint64_t content_hash) const {
  const auto hashes = hashes_of(thumbnail);
  const auto found = std::ranges::find_if(judged_, [&](const Judged& one) {
    return one.image->content_hash == content_hash ||
           least_gap(thumbnail, hashes, one.thumbnail, one.hash) <= one.greatest_gap;
  });
  return found != judged_.end() ? &found->image->file : nullptr;
}

}  // namespace lanner
