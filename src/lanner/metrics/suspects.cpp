#include "lanner/metrics/suspects.h"

#include <cmath>
#include <functional>

// Each suspect's odds are the prior odds of a wrong label, times how much better a wrong label explains what the model
// found than a right one does. What the model's scores are worth, and how closely its boxes fit, come from the data.

namespace lanner {
namespace {

constexpr double prior_odds = 0.03;
// The model's odds of an object come from labels that lack some, and a weak model overlooks many right ones.
constexpr double missing_weight = 5;
constexpr double spurious_weight = 0.5;
/// A suspect is worth a look where about one in four like it is a fault.
constexpr double least_probability = 0.25;
constexpr float same_place = 0.5;

double logit_of(double share) {
  share = std::clamp(share, 1e-4, 1 - 1e-4);
  return std::log(share / (1 - share));
}

/// The odds that a detection is of a labelled object, by its score: a logistic regression.
struct ScoreOdds {
  double slope = 1;
  double shift = 0;

  double operator()(double score) const { return std::exp(slope * logit_of(score) + shift); }

  /// From pairs of a score and whether it hit. With few of them it stays near this one.
  ScoreOdds refined(const std::vector<std::pair<float, bool>>& outcomes) const {
    constexpr double pull = 3;
    ScoreOdds fit = *this;
    for (int round = 0; round < 50; ++round) {
      double by_slope = pull * (fit.slope - slope), by_shift = pull * (fit.shift - shift), xx = pull, x1 = 0,
             ones = pull;
      for (const auto& [score, hit] : outcomes) {
        const double x = logit_of(score);
        const double chance = 1 / (1 + 1 / fit(score));
        const double weight = chance * (1 - chance);
        by_slope += (chance - (hit ? 1 : 0)) * x;
        by_shift += chance - (hit ? 1 : 0);
        xx += weight * x * x;
        x1 += weight * x;
        ones += weight;
      }
      // Newton's step, cut short where it would overshoot.
      const double determinant = xx * ones - x1 * x1;
      const double slope_step = (ones * by_slope - x1 * by_shift) / determinant;
      const double shift_step = (xx * by_shift - x1 * by_slope) / determinant;
      const double cut = 2 / std::max({2.0, 2 * std::abs(slope_step), 2 * std::abs(shift_step)});
      fit = {std::max(0.1, fit.slope - cut * slope_step), fit.shift - cut * shift_step};
    }
    return fit;
  }
};

/// How surely the model sees a label, and how large that is beside its image.
struct Support {
  double size = 0;
  double value = 0;
};

/// The share that has no more support, among the labels of its class that are nearest to it in size, since small
/// objects are the hardest to see. `all` is sorted by size.
double share_up_to(const Support& own, std::span<const Support> all) {
  const int64_t count = std::min<int64_t>(200, std::ssize(all));
  const int64_t place = std::ranges::lower_bound(all, own.size, {}, &Support::size) - all.begin();
  const auto alike = all.subspan(std::clamp<int64_t>(place - count / 2, 0, std::ssize(all) - count), count);
  const auto weaker = std::ranges::count_if(alike, [&](const Support& other) { return other.value <= own.value; });
  return static_cast<double>(weaker + 1) / static_cast<double>(count + 1);
}

/// For each detection, the label of its class that it answers, or -1.
std::vector<int> answered_labels(const LabelledImage& image, const std::vector<Instance>& found) {
  std::vector<int> answers;
  std::vector<bool> taken(image.objects.size());
  for (const Instance& one : found) {
    int best = -1;
    float most = same_place;
    for (int i = 0; i < std::ssize(image.objects); ++i) {
      const Instance& label = image.objects[i];
      if (taken[i] || label.crowd || label.class_index != one.class_index || iou(label.box, one.box) < most) continue;
      best = i;
      most = iou(label.box, one.box);
    }
    if (answers.emplace_back(best) >= 0) taken[best] = true;
  }
  return answers;
}

class Auditor {
 public:
  Auditor(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found, int class_count,
          std::span<const std::vector<RivalClass>> rivals)
      : images_(images), found_(found), rivals_(rivals), supports_(class_count) {
    for (size_t image = 0; image < images.size(); ++image)
      answers_.push_back(answered_labels(images[image], found[image]));
    odds_ = odds_against([](const Instance&, size_t) { return true; });
    // Most wrong detections lie on a labelled object, and say nothing of those that lie apart.
    odds_apart_ = odds_against([&](const Instance& one, size_t image) {
      const auto is_here = [&](const Instance& label) { return iou(label.box, one.box) >= same_place; };
      return std::ranges::none_of(images[image].objects, is_here) && share_apart(one, image) > 0.5;
    });
    for (size_t image = 0; image < images.size(); ++image) {
      for (const Instance& label : images[image].objects) {
        if (!label.crowd) supports_[label.class_index].push_back(support_of(label, image));
      }
    }
    for (std::vector<Support>& own : supports_) std::ranges::stable_sort(own, {}, &Support::size);
  }

  void add_suspects(size_t image, std::vector<Suspect>& suspects) const {
    const auto keep = [&](Suspect suspect) {
      suspect.image = &images_[image];
      suspect.score /= 1 + suspect.score;
      if (suspect.score >= least_probability) suspects.push_back(suspect);
    };
    // Boxes that a label has, or would have once it is mended.
    std::vector<Box> accounted_for;
    for (int i = 0; i < std::ssize(images_[image].objects); ++i) {
      const Instance& label = images_[image].objects[i];
      if (label.crowd) continue;
      const Suspect suspect = doubt_of(i, image);
      keep(suspect);
      accounted_for.push_back(label.box);
      if (suspect.kind == Suspect::Kind::misplaced && suspect.score > 0.1)
        accounted_for.push_back(suspect.suggested_box);
    }
    for (size_t i = 0; i < found_[image].size(); ++i) {
      const Instance& one = found_[image][i];
      const auto is_here = [&](const Box& box) { return iou(box, one.box) >= same_place; };
      if (answers_[image][i] >= 0 || std::ranges::any_of(accounted_for, is_here)) continue;
      accounted_for.push_back(one.box);
      keep({nullptr, Suspect::Kind::missing,
            missing_weight * prior_odds * odds_apart_[one.class_index](one.score) * share_apart(one, image), one.box,
            one.class_index, one.box, one.class_index});
    }
  }

 private:
  /// By class, the odds of a detection that answers a label, against one that answers none and passes the test.
  std::vector<ScoreOdds> odds_against(const std::function<bool(const Instance&, size_t image)>& counts) const {
    const size_t class_count = supports_.size();
    std::vector<std::vector<std::pair<float, bool>>> outcomes(class_count + 1);
    for (size_t image = 0; image < images_.size(); ++image) {
      for (size_t i = 0; const Instance& one : found_[image]) {
        const bool answers = answers_[image][i++] >= 0;
        if (!answers && !counts(one, image)) continue;
        outcomes[one.class_index].emplace_back(one.score, answers);
        outcomes.back().emplace_back(one.score, answers);
      }
    }
    const ScoreOdds common = ScoreOdds().refined(outcomes.back());
    std::vector<ScoreOdds> by_class;
    for (size_t index = 0; index < class_count; ++index) by_class.push_back(common.refined(outcomes[index]));
    return by_class;
  }

  double odds_of(const Instance& one) const { return odds_[one.class_index](one.score); }

  /// For an object of any class.
  Support support_of(const Instance& label, size_t image) const {
    double most = 0;
    for (const Instance& one : found_[image])
      most = std::max(most, odds_of(one) * std::pow(iou(one.box, label.box), 4));
    const Size whole = images_[image].file.size;
    return {std::sqrt(label.box.area()) / std::max(whole.width, whole.height), most};
  }

  /// Low for a detection that is a part of a labelled object of its class, or several of them, or lies in a crowd.
  double share_apart(const Instance& one, size_t image) const {
    double apart = 1;
    for (const Instance& label : images_[image].objects) {
      if (label.class_index != one.class_index) continue;
      const double shared = intersection_area(label.box, one.box) / std::min(label.box.area(), one.box.area());
      apart = std::min(apart, label.crowd && shared > 0.5 ? 0 : 1 - 0.9 * shared * shared);
    }
    return apart;
  }

  /// The likeliest fault of a label, with its odds as the score.
  Suspect doubt_of(int index, size_t image) const {
    using enum Suspect::Kind;
    constexpr double least_odds = 0.003;  // of an object that the model does not see at all
    const Instance& label = images_[image].objects[index];
    double own_odds = least_odds;
    double fitting_odds = least_odds;
    for (const Instance& one : found_[image]) {
      if (one.class_index != label.class_index) continue;
      const double overlap = iou(one.box, label.box);
      if (overlap >= same_place) own_odds = std::max(own_odds, odds_of(one));
      fitting_odds = std::max(fitting_odds, odds_of(one) * std::pow(overlap, 4));
    }
    // Mostly, a label with no support is of an object that is hard to see. That is the less likely, the rarer it is.
    const Support support = support_of(label, image);
    Suspect worst{
        nullptr, spurious,
        spurious_weight * prior_odds / share_up_to(support, supports_[label.class_index]) / (1 + 20 * support.value),
        label.box, label.class_index};
    for (size_t i = 0; i < found_[image].size(); ++i) {
      const Instance& one = found_[image][i];
      const double overlap = iou(one.box, label.box);
      if (overlap < 0.1 || (answers_[image][i] >= 0 && answers_[image][i] != index)) continue;
      Suspect other = worst;
      if (one.class_index != label.class_index) {
        if (overlap < same_place) continue;
        other = {nullptr,   wrong_class,    prior_odds * odds_of(one) / own_odds, label.box, label.class_index,
                 label.box, one.class_index};
      } else {
        // A right label is seldom further off than an IoU of about 0.6, and a slip of the hand seldom leaves under 0.2.
        const double loose = 1 / (1 + std::exp((overlap - 0.55) / 0.04)) / (1 + std::exp((0.2 - overlap) / 0.04));
        other = {nullptr,          misplaced,         prior_odds * loose * odds_of(one) / (fitting_odds + 0.05),
                 label.box,        label.class_index, one.box,
                 label.class_index};
      }
      if (other.score > worst.score) worst = other;
    }
    const RivalClass rival = rivals_.empty() ? RivalClass() : rivals_[image][index];
    if (const double odds = prior_odds * rival.likelihood_ratio / (1 + own_odds); odds > worst.score)
      worst = {nullptr, wrong_class, odds, label.box, label.class_index, label.box, rival.class_index};
    return worst;
  }

  std::span<const LabelledImage> images_;
  std::span<const std::vector<Instance>> found_;
  std::span<const std::vector<RivalClass>> rivals_;
  std::vector<std::vector<int>> answers_;
  std::vector<ScoreOdds> odds_;  ///< these three are by class
  std::vector<ScoreOdds> odds_apart_;
  std::vector<std::vector<Support>> supports_;
};

}  // namespace

std::vector<Suspect> find_suspects(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found,
                                   int class_count, std::span<const std::vector<RivalClass>> rivals) {
  const Auditor auditor(images, found, class_count, rivals);
  std::vector<Suspect> suspects;
  for (size_t image = 0; image < images.size(); ++image) auditor.add_suspects(image, suspects);
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::score);
  return suspects;
}

}  // namespace lanner
