#include "lanner/dataset/checks/mirror_guesses.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "lanner/geometry/assignment.h"

namespace lanner {
namespace {

/// A point that the cheapest assignment puts in a longer cycle, or that is never labelled, stays in its place.
Pairing cheapest_pairing(const Posture& mean, const auto& cost_of) {
  std::vector<int> points;
  Pairing pairing;
  for (int i = 0; i + 1 < std::ssize(mean.places); ++i) {
    pairing.push_back(i);
    if (mean.visibility[i] != 0) points.push_back(i);
  }
  std::vector<float> costs;
  for (const int i : points) {
    for (const int j : points) costs.push_back(cost_of(i, j) + cost_of(j, i));
  }
  const std::vector<int64_t> match = cheapest_assignment(costs, std::ssize(points), std::ssize(points));
  for (int64_t row = 0; row < std::ssize(points); ++row) {
    if (match[match[row]] == row) pairing[points[row]] = points[match[row]];
  }
  return pairing;
}

std::vector<Pairing> pairings_across_axes(const Posture& mean) {
  constexpr int axes = 72;
  constexpr size_t most = 4;
  std::vector<std::complex<float>> places(mean.places.begin(), mean.places.end() - 1);
  std::vector<int> points;
  std::complex<float> sum;
  for (int i = 0; i < std::ssize(places); ++i) {
    if (mean.visibility[i] != 0) points.push_back(i);
    sum += places[i];
  }
  for (std::complex<float>& place : places) place -= sum / static_cast<float>(points.size());
  // A reflection is the conjugate, turned by twice the angle of its axis.
  const auto turn_of = [](int axis) { return std::polar(1.0F, 2 * std::numbers::pi_v<float> * axis / axes); };
  std::array<float, axes> gaps{};
  for (int axis = 0; axis < axes; ++axis) {
    for (const int i : points) {
      const std::complex<float> image = std::conj(places[i]) * turn_of(axis);
      float nearest = INFINITY;
      for (const int j : points) nearest = std::min(nearest, std::norm(image - places[j]));
      gaps[axis] += nearest;
    }
  }
  std::vector<int> best;
  for (int axis = 0; axis < axes; ++axis) {
    if (gaps[axis] <= std::min(gaps[(axis + 1) % axes], gaps[(axis + axes - 1) % axes])) best.push_back(axis);
  }
  std::ranges::stable_sort(best, {}, [&](int axis) { return gaps[axis]; });
  best.resize(std::min(best.size(), most));

  std::vector<Pairing> pairings;
  for (const int axis : best) {
    std::complex<float> turn = turn_of(axis);
    const auto gap = [&](int i, int j) { return std::norm(places[i] - std::conj(places[j]) * turn); };
    const Pairing rough = cheapest_pairing(mean, gap);
    std::complex<float> product;
    for (const int i : points) product += places[i] * places[rough[i]];
    turn = std::polar(1.0F, std::arg(product));
    pairings.push_back(cheapest_pairing(mean, gap));
  }
  return pairings;
}

struct PointSpread {
  float xx = 0;
  float xy = 0;
  float yy = 0;
};

PointSpread spread_of_point(std::span<const Posture> postures, size_t point, std::complex<float> mean) {
  constexpr float least = 5e-4F;
  const auto count = std::ranges::count_if(postures, [&](const Posture& one) { return one.visibility[point] != 0; });
  PointSpread spread{least, 0, least};
  for (const Posture& posture : postures) {
    if (posture.visibility[point] == 0) continue;
    const std::complex<float> gap = posture.places[point] - mean;
    spread.xx += gap.real() * gap.real() / count;
    spread.xy += gap.real() * gap.imag() / count;
    spread.yy += gap.imag() * gap.imag() / count;
  }
  return spread;
}

/// Matches the points of the postures that face one way with those of the others, by mean place and visibility.
Pairing pairing_in_profile(std::span<const Posture> postures, const Posture& mean) {
  std::array<std::vector<Posture>, 2> sides;
  for (const Posture& posture : postures) sides[posture.is_reflected ? 1 : 0].push_back(posture);
  const size_t fewer = std::min(sides[0].size(), sides[1].size());
  if (fewer == 0) return {};
  std::array<Posture, 2> means{mean_posture(sides[0]), mean_posture(sides[1])};
  std::array<std::vector<float>, 2> visibility;
  std::vector<PointSpread> spreads;
  for (size_t i = 0; i < mean.places.size(); ++i) {
    spreads.push_back(spread_of_point(postures, i, mean.places[i]));
    for (const int side : {0, 1}) {
      if (means[side].visibility[i] == 0) means[side].places[i] = mean.places[i];
      float sum = 0;
      for (const Posture& posture : sides[side]) sum += posture.visibility[i];
      visibility[side].push_back(sum / sides[side].size());
    }
  }
  // Two points stay unpaired only if they lie half a standard deviation apart, and more than chance would put them.
  const float cost_of_staying = 0.25F + 2.0F / fewer;
  return cheapest_pairing(mean, [&](int i, int j) {
    const float xx = spreads[i].xx + spreads[j].xx, xy = spreads[i].xy + spreads[j].xy,
                yy = spreads[i].yy + spreads[j].yy;
    const std::complex<float> gap = means[0].places[i] - means[1].places[j];
    const float x = gap.real(), y = gap.imag(), seen = visibility[0][i] - visibility[1][j];
    return (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy) + seen * seen +
           (i == j ? cost_of_staying : 0);
  });
}

}  // namespace

std::vector<Pairing> MirrorGuesses::all() const {
  std::vector<Pairing> pairings = across_axes;
  if (!in_profile.empty()) pairings.push_back(in_profile);
  return pairings;
}

MirrorGuesses guess_mirrors(std::span<const Posture> postures) {
  const Posture mean = mean_posture(postures);
  return {pairings_across_axes(mean), pairing_in_profile(postures, mean)};
}

}  // namespace lanner
