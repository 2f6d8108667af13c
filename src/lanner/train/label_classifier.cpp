#include "lanner/train/label_classifier.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/zeros.h>

#include "lanner/ops/roi_align.h"

namespace lanner {
namespace {

/// [boxes, channels]. The boxes are in the image's pixels.
Tensor mean_features(const Sample& view, std::span<const Box> boxes) {
  constexpr int level = 4;
  static_assert(1 << level == FrozenEncoder::stride);
  const int64_t columns = view.placement.canvas.width / FrozenEncoder::stride;
  const Tensor map =
      at::from_blob(view.features.data, {1, view.features.rows, columns, view.features.cols / columns}, at::kHalf);
  std::vector<float> corners;
  for (const Box& box : boxes) {
    const Box own = view.placement.canvas_from_image * box;
    corners.insert(corners.end(), {own.x1, own.y1, own.x2, own.y2});
  }
  return roi_align({{map.to(at::kFloat).movedim(-1, 1)}, level}, upload(corners, at::kCPU, {1, -1, 4}),
                   at::zeros({1, std::ssize(boxes)}, at::kLong), 1, Kernels::tuned, true)
      .flatten(1);
}

/// A box of the label's size somewhere else, unless it would show much of any label.
std::optional<Box> background_like(const Box& label, const LabelledImage& image, Random& random) {
  const auto x = static_cast<float>(random.uniform() * (image.file.size.width - double{label.width()}));
  const auto y = static_cast<float>(random.uniform() * (image.file.size.height - double{label.height()}));
  const Box box{x, y, x + label.width(), y + label.height()};
  const auto shows = [&](const Instance& one) { return intersection_area(box, one.box) > 0.25 * box.area(); };
  return std::ranges::any_of(image.objects, shows) ? std::nullopt : std::optional(box);
}

/// Features are far from Gaussian, so the log-likelihoods are too sure of themselves. One of these scales them.
Tensor slopes() { return at::linspace(0, 1, 21, at::kDouble).square(); }

}  // namespace

void LabelClassifier::learn(const LabelledImage& image, const Sample& view, int fold) {
  Random random(image.content_hash, 0, "background");
  std::vector<Box> boxes;
  std::vector<int64_t> classes;
  for (const Instance& label : image.objects) {
    if (label.crowd) continue;
    boxes.push_back(label.box);
    classes.push_back(label.class_index);
    if (const auto empty = background_like(label.box, image, random)) {
      boxes.push_back(*empty);
      classes.push_back(background_);
    }
  }
  if (boxes.empty()) return;
  const Tensor rows = mean_features(view, boxes);
  const int64_t channels = rows.size(1);
  for (Fold& one : folds_) {
    if (one.counts.defined()) continue;
    one = {rows.new_zeros({background_ + 1}), rows.new_zeros({background_ + 1, channels}),
           rows.new_zeros({channels, channels})};
  }
  const Tensor indices = upload(classes, at::kCPU);
  folds_[fold].counts.index_add_(0, indices, rows.new_ones({rows.size(0)}));
  folds_[fold].sums.index_add_(0, indices, rows);
  folds_[fold].products.addmm_(rows.t(), rows);
}

void LabelClassifier::fit(Fold& fold) const {
  constexpr double shrinkage = 0.3;  // of each channel's variance, which lets it learn from fewer labels than channels
  const auto of_others = [&](Tensor Fold::* part) {
    Tensor total = (fold.*part).new_zeros((fold.*part).sizes());
    for (const Fold& other : folds_) {
      if (&other != &fold) total += other.*part;
    }
    return total;
  };
  const Tensor counts = of_others(&Fold::counts), sums = of_others(&Fold::sums);
  const Tensor total = counts.sum().clamp_min(1);
  const Tensor means = sums / counts.clamp_min(1).unsqueeze(1);
  const Tensor centre = sums.sum(0) / total;
  const Tensor covariance = of_others(&Fold::products).div_(total);
  const Tensor variances = (covariance.diagonal() - centre.square()).clamp_min(1e-3);
  covariance.addmm_(means.t(), sums / total, 1, -1).diagonal().add_(variances * shrinkage);
  fold.weights = at::linalg_solve(covariance, (means - centre).t());
  fold.biases = ((means + centre) * fold.weights.t()).sum(1) * -0.5;
  fold.log_shares = (counts / counts.narrow(0, 0, background_).sum().clamp_min(1)).log();
}

void LabelClassifier::judge(const LabelledImage& image, const Sample& view, int fold) {
  constexpr double wrong_share = 0.05;
  std::vector<Verdict> verdicts(image.objects.size());
  Fold& own = folds_[fold];
  if (!image.objects.empty() && own.counts.defined()) {
    if (!own.weights.defined()) fit(own);
    std::vector<Box> boxes;
    std::vector<int64_t> classes;
    for (const Instance& label : image.objects) {
      boxes.push_back(label.box);
      classes.push_back(label.class_index);
    }
    const Tensor likelihoods = own.biases.addmm(mean_features(view, boxes), own.weights);
    const Tensor best = (likelihoods + own.log_shares).argmax(1);
    const auto all = values_of<float>(likelihoods), log_shares = values_of<float>(own.log_shares);
    Tensor fits = at::zeros(slopes().sizes(), at::kDouble);
    for (int64_t i = 0; i < std::ssize(classes); ++i) {
      if (image.objects[i].crowd || std::isinf(log_shares[classes[i]])) continue;
      const auto row = all.subspan(i * (background_ + 1));
      const auto rival = static_cast<int>(values_of<int64_t>(best)[i]);
      verdicts[i] = {static_cast<int>(classes[i]), rival, row[rival] - row[classes[i]], log_shares[rival]};
      const Tensor logits = (slopes().unsqueeze(1) * likelihoods[i] + own.log_shares).narrow(1, 0, background_);
      fits += (logits.softmax(1).select(1, classes[i]) * (1 - wrong_share) + wrong_share / background_).log();
    }
    fit_of_slopes_ = fit_of_slopes_.defined() ? fit_of_slopes_ + fits : fits;
  }
  verdicts_.push_back(std::move(verdicts));
}

std::vector<std::vector<RivalClass>> LabelClassifier::rivals() const {
  const double slope = fit_of_slopes_.defined() ? slopes()[fit_of_slopes_.argmax()].item<double>() : 0;
  // It has no say on a class that it mostly takes for others, as it does one with few labels.
  std::vector<int64_t> leads(background_);
  for (const std::vector<Verdict>& verdicts : verdicts_) {
    for (const Verdict& one : verdicts) {
      if (one.best >= 0 && one.best != background_) leads[one.own] += one.best == one.own ? 1 : -1;
    }
  }
  std::vector<std::vector<RivalClass>> all;
  for (const std::vector<Verdict>& verdicts : verdicts_) {
    std::vector<RivalClass>& rivals = all.emplace_back();
    for (const auto& [own, best, margin, log_share] : verdicts) {
      const bool doubts = best >= 0 && best != own && best != background_ && leads[own] > 0;
      rivals.push_back(doubts ? RivalClass{best, std::exp(std::min(slope * margin + log_share, 20.0))} : RivalClass());
    }
  }
  return all;
}

}  // namespace lanner
