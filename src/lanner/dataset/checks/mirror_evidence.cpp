#include "lanner/dataset/checks/mirror_evidence.h"

#include <algorithm>
#include <array>

namespace lanner {
namespace {

/// A half at a quarter of the posture's radius.
float place_misfit(std::complex<float> gap) { return std::norm(gap) / (std::norm(gap) + 0.0625F); }

/// The mean over the points, in place and in visibility.
float posture_misfit(const Posture& own, const Posture& other, const Overlay& overlay) {
  constexpr float hidden_in_one = 0.25F;
  constexpr float absent_in_one = 0.75F;
  float sum = 0;
  for (size_t i = 0; i < own.places.size(); ++i) {
    const bool in_both = own.visibility[i] != 0 && other.visibility[i] != 0;
    if (in_both) sum += place_misfit(own.places[i] - overlay(other.places[i]));
    if (own.visibility[i] != other.visibility[i]) sum += in_both ? hidden_in_one : absent_in_one;
  }
  return sum / own.places.size();
}

Posture mirror_image(const Posture& posture, const Pairing& pairing) {
  Posture exchanged = posture;
  for (size_t i = 0; i < pairing.size(); ++i) {
    exchanged.places[i] = posture.places[pairing[i]];
    exchanged.visibility[i] = posture.visibility[pairing[i]];
  }
  return reflected(std::move(exchanged));
}

float quantile_among(std::vector<float>& values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * values.size());
  std::ranges::nth_element(values, place);
  return *place;
}

/// The distance between two points. It is NaN for two that are seldom labelled together.
struct PointGap {
  float median = NAN;
  float play = NAN;  ///< the range of the middle two thirds
};

PointGap gap_between(std::span<const Posture> postures, size_t i, size_t j) {
  std::vector<float> lengths;
  for (const Posture& posture : postures) {
    if (posture.visibility[i] != 0 && posture.visibility[j] != 0)
      lengths.push_back(std::sqrt(std::norm(posture.places[i] - posture.places[j])));
  }
  if (lengths.size() < 6) return {};
  return {quantile_among(lengths, 0.5), quantile_among(lengths, 5.0 / 6) - quantile_among(lengths, 1.0 / 6)};
}

}  // namespace

MirrorEvidence::MirrorEvidence(std::span<const Posture> postures, std::span<const Pairing> pairings)
    : postures_(postures) {
  // The work grows with the square of the postures.
  const size_t most = std::clamp<size_t>(8000 / postures[0].places.size(), 48, 160);
  postures_ = postures.first(std::min(postures.size(), most));
  unmirrored_ = misfits_of(postures_);
  for (const Pairing& pairing : pairings) {
    if (mirrored_.contains(pairing)) continue;
    std::vector<Posture> images;
    for (const Posture& posture : postures_) images.push_back(mirror_image(posture, pairing));
    mirrored_[pairing] = misfits_of(images);
  }
}

MirrorEvidence::Misfits MirrorEvidence::misfits_of(std::span<const Posture> changed) const {
  constexpr float misfit_per_radian = 0.25F;
  // So a few wrong labels do not vouch for a wrong pairing.
  const auto neighbours = std::max<int64_t>(2, std::ssize(postures_) / 16);
  const size_t points = postures_[0].places.size();
  Misfits misfits{.of_points = std::vector<float>(points)};
  std::vector<float> compared(points), with_heading;
  for (size_t own = 0; own < changed.size(); ++own) {
    const Posture& posture = changed[own];
    std::vector<std::pair<float, size_t>> by_shape;
    std::vector<float> by_heading;
    for (size_t other = 0; other < postures_.size(); ++other) {
      if (other == own) continue;
      const Overlay overlay = overlay_of(postures_[other], posture);
      const float misfit = posture_misfit(posture, postures_[other], overlay);
      by_shape.emplace_back(misfit, other);
      by_heading.push_back(misfit + misfit_per_radian * std::abs(std::arg(overlay.factor)));
    }
    std::ranges::partial_sort(by_shape, by_shape.begin() + neighbours);
    std::ranges::partial_sort(by_heading, by_heading.begin() + neighbours);
    misfits.of_postures.push_back(0);
    with_heading.push_back(0);
    for (int64_t rank = 0; rank < neighbours; ++rank) {
      misfits.of_postures.back() += by_shape[rank].first / neighbours;
      with_heading.back() += by_heading[rank] / neighbours;
      const Posture& other = postures_[by_shape[rank].second];
      const Overlay overlay = overlay_of(other, posture);
      for (size_t i = 0; i < points; ++i) {
        if (posture.visibility[i] == 0 || other.visibility[i] == 0) continue;
        misfits.of_points[i] += place_misfit(posture.places[i] - overlay(other.places[i]));
        ++compared[i];
      }
    }
  }
  // A point that is seldom labelled says little.
  for (size_t i = 0; i < points; ++i) misfits.of_points[i] /= compared[i] + 2 * neighbours;
  misfits.with_heading = quantile_among(with_heading, 0.5);
  return misfits;
}

bool MirrorEvidence::fits(const Pairing& pairing) const {
  constexpr float most_excess = 0.2F;
  const Misfits& own = mirrored_.at(pairing);
  for (size_t i = 0; i < own.of_points.size(); ++i) {
    const size_t twin = i < pairing.size() ? pairing[i] : i;
    if (own.of_points[i] > std::max(unmirrored_.of_points[i], unmirrored_.of_points[twin]) + most_excess) return false;
  }
  return own.with_heading <= unmirrored_.with_heading + most_excess;
}

bool MirrorEvidence::beats(const Pairing& one, const Pairing& other, Margin margin) const {
  const std::vector<float>&first = mirrored_.at(one).of_postures, &second = mirrored_.at(other).of_postures;
  std::array<double, 2> wins{}, counts{};
  for (size_t i = 0; i < postures_.size(); ++i) {
    const int side = postures_[i].is_reflected ? 1 : 0;
    wins[side] += std::abs(first[i] - second[i]) < 1e-5F ? 0.5 : first[i] < second[i] ? 1 : 0;
    ++counts[side];
  }
  // Both sides weigh the same, or a pairing would win by turning the rarer into the commoner.
  double shares = 0, variance = 0, sides = 0;
  for (const int side : {0, 1}) {
    if (counts[side] < 0.1 * postures_.size()) continue;
    shares += wins[side] / counts[side];
    variance += 0.25 / counts[side];
    ++sides;
  }
  return shares >= margin.share * sides && shares - 0.5 * sides >= margin.deviations * std::sqrt(variance);
}

bool MirrorEvidence::deforms(const Pairing& pairing) const {
  const auto differ = [](float one, float other, float factor, float slack) {
    return std::max(one, other) > factor * std::min(one, other) + slack && !std::isnan(one + other);
  };
  for (size_t i = 0; i < pairing.size(); ++i) {
    const auto image_of = [&](size_t j) { return gap_between(postures_, pairing[i], pairing[j]); };
    // A limb is short and rigid.
    std::pair<float, size_t> limb{INFINITY, i};
    for (size_t j = 0; j < pairing.size(); ++j) {
      if (j == i) continue;
      const PointGap gap = gap_between(postures_, i, j);
      if (static_cast<size_t>(pairing[j]) == j && differ(gap.median, image_of(j).median, 1.5F, 0.25F)) return true;
      if (const float looseness = gap.median + 4 * gap.play; looseness < limb.first) limb = {looseness, j};
    }
    const PointGap before = gap_between(postures_, i, limb.second), after = image_of(limb.second);
    if (differ(before.median, after.median, 1.5F, 0.25F) || differ(before.play, after.play, 2, 0.15F)) return true;
  }
  return false;
}

}  // namespace lanner
