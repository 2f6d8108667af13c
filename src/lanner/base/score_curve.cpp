#include "lanner/base/score_curve.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace lanner {
namespace {

double logit_of(double score) {
  score = std::clamp(score, ScoreCurve::margin, 1 - ScoreCurve::margin);
  return std::log(score / (1 - score));
}

double sigmoid_of(double logit) { return 1 / (1 + std::exp(-logit)); }

/// The likeliest curve, given a Gaussian belief around `expected` whose precision is `firmness`. Newton's method.
ScoreCurve likeliest_curve(const ScoreRecord::Bins& bins, ScoreCurve expected, double firmness) {
  constexpr double least_slope = 0.25;
  const auto cost = [&](ScoreCurve curve) {
    double sum = firmness / 2 * (std::pow(curve.slope - expected.slope, 2) + std::pow(curve.shift - expected.shift, 2));
    for (const auto& [place, bin] : bins) {
      const double logit = curve.slope * bin.logit_sum / bin.count + curve.shift;
      sum += bin.count * (std::max(logit, 0.0) + std::log1p(std::exp(-std::abs(logit)))) - bin.right * logit;
    }
    return sum;
  };
  ScoreCurve curve = expected;
  for (int round = 0; round < 50; ++round) {
    double by_slope = firmness * (curve.slope - expected.slope), by_shift = firmness * (curve.shift - expected.shift);
    double slope_slope = firmness, slope_shift = 0, shift_shift = firmness;
    for (const auto& [place, bin] : bins) {
      const double logit = bin.logit_sum / bin.count;
      const double chance = sigmoid_of(curve.slope * logit + curve.shift);
      const double error = bin.count * chance - bin.right;
      const double weight = bin.count * chance * (1 - chance);
      by_slope += error * logit;
      by_shift += error;
      slope_slope += weight * logit * logit;
      slope_shift += weight * logit;
      shift_shift += weight;
    }
    const double free_step =
        (slope_shift * by_shift - shift_shift * by_slope) / (slope_slope * shift_shift - slope_shift * slope_shift);
    const double slope_step = std::max(free_step, least_slope - curve.slope);
    const double shift_step = -(by_shift + slope_shift * slope_step) / shift_shift;
    if (std::abs(slope_step) + std::abs(shift_step) < 1e-6) break;
    const auto moved = [&](double share) {
      return ScoreCurve{curve.slope + share * slope_step, curve.shift + share * shift_step};
    };
    double share = 1;
    while (share > 1e-6 && cost(moved(share)) > cost(curve)) share /= 2;
    curve = moved(share);
  }
  return curve;
}

}  // namespace

double ScoreCurve::operator()(double score) const {
  return std::lerp(sigmoid_of(slope * logit_of(score) + shift), score, own_share);
}

double ScoreCurve::score_for(double probability) const {
  double low = 0;
  for (int bit = 1; bit < std::numeric_limits<float>::digits; ++bit)
    if (const double next = low + std::ldexp(1.0, -bit); (*this)(next) < probability) low = next;
  return low;
}

void ScoreRecord::add(int class_index, double score, bool is_right) {
  constexpr double bins_a_logit = 32;
  const double logit = logit_of(score);
  Bin& bin = by_class_[class_index][static_cast<int>(std::floor(logit * bins_a_logit))];
  bin = {bin.count + 1, bin.right + (is_right ? 1 : 0), bin.logit_sum + logit};
}

std::vector<ScoreCurve> ScoreRecord::fit() const {
  constexpr double fewest_right = 3;
  Bins all;
  double right = 0;
  for (const auto& [index, bins] : by_class_) {
    for (const auto& [place, bin] : bins) {
      all[place] = {all[place].count + bin.count, all[place].right + bin.right, all[place].logit_sum + bin.logit_sum};
      right += bin.right;
    }
  }
  if (right < fewest_right) return {};
  // What lies under a model's floor is wrong. A model that made no mistake has nothing else to show that.
  all[INT32_MIN] = {right, 0, right * logit_of(0.02)};
  const ScoreCurve common = likeliest_curve(all, {}, 0.02);
  std::vector curves(classes_, common);
  for (const auto& [index, bins] : by_class_) curves.at(index) = likeliest_curve(bins, common, 1);
  return curves;
}

}  // namespace lanner
