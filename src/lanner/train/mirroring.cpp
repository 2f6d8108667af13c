#include "lanner/train/mirroring.h"

#include <fmt/format.h>
#include <opencv2/core.hpp>

#include <map>
#include <set>

#include "lanner/dataset/side_names.h"
#include "lanner/train/looks.h"

namespace lanner {
namespace {

/// Whether a kernel ridge classifier names each look rightly when it has learned from the other images' alone.
/// kernel: [n, n]; signs: [n, 1], 1 or -1.
std::vector<bool> named_rightly(const cv::Mat_<double>& kernel, const cv::Mat_<double>& signs,
                                const std::vector<const Look*>& looks) {
  constexpr double ridge = 0.1;
  const cv::Mat_<double> inverse =
      cv::Mat(kernel + ridge * cv::Mat_<double>::eye(kernel.size())).inv(cv::DECOMP_CHOLESKY);
  const cv::Mat_<double> weights = inverse * signs;
  std::vector<bool> right;
  for (int first = 0, end = 0; first < kernel.rows; first = end) {
    while (end < kernel.rows && looks[end]->image == looks[first]->image) ++end;
    // What a fit without these rows would say of them follows from the fit with them.
    const cv::Range own(first, end);
    const cv::Mat_<double> said = signs.rowRange(own) - inverse(own, own).inv() * weights.rowRange(own);
    for (int row = 0; row < said.rows; ++row) right.push_back(said(row) * signs(first + row) > 0);
  }
  return right;
}

/// Whether mirrored copies cost the classifier a good part of its right answers, and more than chance would.
bool mirroring_confuses(const std::vector<Look>& one, const std::vector<Look>& other) {
  constexpr double least_share = 0.15;
  constexpr double least_deviations = 2.6;
  const size_t each = std::min(one.size(), other.size());
  if (each == 0) return false;
  std::multimap<uint64_t, std::pair<const Look*, double>> by_image;
  for (size_t i = 0; i < each; ++i) by_image.insert({{one[i].image, {&one[i], 1}}, {other[i].image, {&other[i], -1}}});
  std::vector<const Look*> looks;
  cv::Mat plain, mirrored;
  cv::Mat_<double> signs;
  for (const auto& [image, entry] : by_image) {
    looks.push_back(entry.first);
    plain.push_back(entry.first->plain);
    mirrored.push_back(entry.first->mirrored);
    signs.push_back(entry.second);
  }
  cv::Mat gaps, mirrored_gaps;
  cv::batchDistance(plain, plain, gaps, CV_32F, cv::noArray(), cv::NORM_L2SQR);
  cv::batchDistance(plain, mirrored, mirrored_gaps, CV_32F, cv::noArray(), cv::NORM_L2SQR);
  const double reach = cv::mean(gaps)[0] + 1e-6;
  cv::Mat kernel, mirrored_kernel;
  cv::exp(gaps / -reach, kernel);
  cv::exp(mirrored_gaps / -reach, mirrored_kernel);
  const std::vector<bool> without = named_rightly(kernel, signs, looks);
  // This kernel's fit is that of the looks and their mirror images together.
  const std::vector<bool> with =
      named_rightly(cv::Mat(kernel + (mirrored_kernel + mirrored_kernel.t()) / 2), signs, looks);
  double lost = 0;
  double changed = 0;
  for (size_t i = 0; i < looks.size(); ++i) {
    lost += (without[i] ? 1 : 0) - (with[i] ? 1 : 0);
    changed += without[i] != with[i] ? 1 : 0;
  }
  return lost >= least_share * plain.rows && lost > least_deviations * std::sqrt(changed);
}

cv::Mat mean_of(const std::vector<Look>& looks, cv::Mat Look::* side) {
  cv::Mat sum;
  for (const Look& look : looks) sum = sum.empty() ? (look.*side).clone() : sum + look.*side;
  return sum / static_cast<double>(looks.size());
}

/// Each class with the one that is, on average, most like its mirror image.
std::set<std::pair<size_t, size_t>> likeliest_twins(const std::vector<ClassLooks>& looks) {
  std::map<size_t, cv::Mat> means;
  for (size_t own = 0; own < looks.size(); ++own) {
    if (!looks[own].labelled.empty()) means[own] = mean_of(looks[own].labelled, &Look::plain);
  }
  std::set<std::pair<size_t, size_t>> twins;
  for (const auto& [own, unused] : means) {
    const cv::Mat mirrored = mean_of(looks[own].labelled, &Look::mirrored);
    std::pair<double, size_t> nearest{INFINITY, own};
    for (const auto& [other, mean] : means) {
      if (other != own) nearest = std::min(nearest, {cv::norm(mirrored, mean), other});
    }
    if (nearest.second != own) twins.insert(std::minmax(own, nearest.second));
  }
  return twins;
}

}  // namespace

std::vector<std::string> confused_by_mirroring(const Dataset& dataset, const Observer& observer) {
  const std::vector<Class>& classes = dataset.classes;
  std::vector<std::string> confused;
  std::vector<std::string> names;
  for (const Class& own : classes) names.push_back(own.name);
  const SideNames sides = side_names(names);
  for (const auto& [left, right] : sides.pairs) confused.push_back(fmt::format("{} and {}", names[left], names[right]));
  if (!confused.empty()) return confused;

  const std::vector<ClassLooks> looks = sample_looks(dataset, observer);
  for (const auto& [one, other] : likeliest_twins(looks)) {
    if (mirroring_confuses(looks[one].labelled, looks[other].labelled))
      confused.push_back(fmt::format("{} and {}", classes[one].name, classes[other].name));
  }
  for (size_t own = 0; own < classes.size(); ++own) {
    if (mirroring_confuses(looks[own].labelled, looks[own].unlabelled))
      confused.push_back(fmt::format("{} and its unlabelled mirror image", classes[own].name));
  }
  return confused;
}

}  // namespace lanner
