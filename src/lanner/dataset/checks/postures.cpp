#include "lanner/dataset/checks/postures.h"

#include <algorithm>
#include <bit>

#include "lanner/base/random.h"

namespace lanner {
namespace {

uint64_t pose_key(const Instance& object) {
  uint64_t key = 0;
  const auto add = [&](float value) { key = key * 0x100000001b3 + std::bit_cast<uint32_t>(value); };
  add(object.box.x1 + object.box.x2);
  add(object.box.y1 + object.box.y2);
  for (const Keypoint& point : object.pose->points) {
    if (point.is_there()) add(point.x + 3 * point.y + point.score);
  }
  return scramble(key);
}

/// In pixels.
Posture posture_of(const Instance& object) {
  Posture posture;
  for (const Keypoint& point : object.pose->points) {
    posture.places.emplace_back(point.is_there() ? point.x : 0, point.is_there() ? point.y : 0);
    posture.visibility.push_back(point.is_there() ? (point.score < 1.5F ? 1 : 2) : 0);
  }
  posture.places.emplace_back((object.box.x1 + object.box.x2) / 2, (object.box.y1 + object.box.y2) / 2);
  posture.visibility.push_back(2);
  return posture;
}

size_t points_there(const Posture& posture) {
  return posture.places.size() - std::ranges::count(posture.visibility, 0);
}

/// Gives the radius that it had.
float normalise(Posture& posture) {
  const auto count = static_cast<float>(points_there(posture));
  std::complex<float> centre;
  for (const std::complex<float> place : posture.places) centre += place / count;
  float squares = 0;
  for (size_t i = 0; i < posture.places.size(); ++i) {
    if (posture.visibility[i] != 0) squares += std::norm(posture.places[i] -= centre);
  }
  const float radius = std::sqrt(squares / count);
  for (std::complex<float>& place : posture.places) place /= radius;
  return radius;
}

bool coincide(const Posture& one, const Posture& other, float reach) {
  for (size_t i = 0; i < one.places.size(); ++i) {
    if (one.visibility[i] != 0 && other.visibility[i] != 0 &&
        std::norm(one.places[i] - other.places[i]) > reach * reach)
      return false;
  }
  return true;
}

/// Gives the squared distance that is left.
float lay_on(Posture& moved, const Posture& fixed) {
  const Overlay overlay = overlay_of(moved, fixed);
  float squares = 0;
  for (size_t i = 0; i < moved.places.size(); ++i) {
    if (moved.visibility[i] == 0) continue;
    moved.places[i] = overlay(moved.places[i]);
    if (fixed.visibility[i] != 0) squares += std::norm(moved.places[i] - fixed.places[i]);
  }
  return squares;
}

}  // namespace

std::vector<Posture> sample_postures(std::span<const Instance* const> objects) {
  constexpr size_t most_drawn = 1000;
  constexpr float copy_reach = 0.2F;  // of the radius
  std::vector<std::pair<uint64_t, const Instance*>> drawn;
  for (const Instance* object : objects) {
    if (std::ranges::count_if(object->pose->points, &Keypoint::is_there) >= 2)
      drawn.emplace_back(pose_key(*object), object);
  }
  std::ranges::sort(drawn, {}, [](const auto& entry) { return entry.first; });
  drawn.resize(std::min(drawn.size(), most_drawn));
  std::vector<Posture> postures, in_pixels;
  for (const auto& [key, object] : drawn) {
    Posture placed = posture_of(*object);
    Posture posture = placed;
    const float radius = normalise(posture);
    const auto is_copy = [&](const Posture& kept) { return coincide(placed, kept, copy_reach * radius); };
    if (!std::isnormal(radius) || std::ranges::any_of(in_pixels, is_copy)) continue;
    in_pixels.push_back(std::move(placed));
    postures.push_back(std::move(posture));
  }
  return postures;
}

Posture reflected(Posture posture) {
  for (std::complex<float>& place : posture.places) place = -std::conj(place);
  return posture;
}

Overlay overlay_of(const Posture& moved, const Posture& fixed) {
  std::complex<float> from, to, product;
  float count = 0, from_squares = 0, to_squares = 0;
  for (size_t i = 0; i < moved.places.size(); ++i) {
    if (moved.visibility[i] == 0 || fixed.visibility[i] == 0) continue;
    const std::complex<float> a = moved.places[i], b = fixed.places[i];
    ++count;
    from += a;
    to += b;
    from_squares += std::norm(a);
    to_squares += std::norm(b);
    product += b * std::conj(a);
  }
  product -= to * std::conj(from) / count;
  from_squares -= std::norm(from) / count;
  to_squares -= std::norm(to) / count;
  constexpr float least = 1e-4F;
  Overlay overlay;
  // Equal sizes, since least squares would shrink a posture that fits badly.
  if (std::min({from_squares, to_squares, std::norm(product)}) > least)
    overlay.factor = product * std::sqrt(to_squares / from_squares / std::norm(product));
  overlay.shift = (to - overlay.factor * from) / count;
  return overlay;
}

Posture mean_posture(std::span<const Posture> postures) {
  Posture mean;
  for (size_t i = 0; i < postures[0].places.size(); ++i) {
    std::complex<float> sum;
    float count = 0;
    for (const Posture& posture : postures) {
      sum += posture.places[i];
      count += posture.visibility[i] != 0 ? 1 : 0;
    }
    mean.places.push_back(sum / std::max(count, 1.0F));
    mean.visibility.push_back(count > 0 ? 2 : 0);
  }
  return mean;
}

std::vector<Posture> superimpose(std::span<Posture> postures) {
  constexpr int rounds = 6;
  Posture mean = *std::ranges::max_element(postures, {}, points_there);
  std::vector<Posture> laid;
  for (int round = 0; round < rounds; ++round) {
    laid.clear();
    for (Posture& posture : postures) {
      Posture plain = posture, other = reflected(posture);
      posture.is_reflected = lay_on(other, mean) < lay_on(plain, mean);
      laid.push_back(std::move(posture.is_reflected ? other : plain));
      laid.back().is_reflected = posture.is_reflected;
    }
    mean = mean_posture(laid);
    normalise(mean);
  }
  return laid;
}

}  // namespace lanner
