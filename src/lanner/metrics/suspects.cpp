#include "lanner/metrics/suspects.h"

#include <cmath>

// Each suspect's odds are the prior odds of a wrong label, times how much better a wrong label explains what the model
// found than a right one does. What the model's scores are worth, and how closely its boxes fit, come from the data.

namespace lanner {
namespace {

constexpr double prior_odds = 0.03;
// The model's odds of an object come from labels that lack some, and a weak model overlooks many right ones.
constexpr double missing_weight = 12;
constexpr double spurious_weight = 0.5;
constexpr double least_probability = 0.02;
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

/// Values that right labels mostly gave.
struct Usual {
  std::vector<double> values;  ///< sorted, once they are all there

  /// The share of them that is no higher.
  double share_up_to(double value) const {
    return static_cast<double>(std::ranges::upper_bound(values, value) - values.begin() + 1) /
           static_cast<double>(values.size() + 1);
  }
};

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
  Auditor(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found, int class_count)
      : images_(images), found_(found), odds_(class_count), supports_(class_count) {
    std::vector<std::vector<std::pair<float, bool>>> outcomes(class_count + 1);
    for (size_t image = 0; image < images.size(); ++image) {
      for (size_t i = 0; const int label : answers_.emplace_back(answered_labels(images[image], found[image]))) {
        const Instance& one = found[image][i++];
        for (const int list : {one.class_index, class_count}) outcomes[list].emplace_back(one.score, label >= 0);
      }
    }
    const ScoreOdds common = ScoreOdds().refined(outcomes.back());
    for (int index = 0; index < class_count; ++index) odds_[index] = common.refined(outcomes[index]);
    for (size_t image = 0; image < images.size(); ++image) {
      for (const Instance& label : images[image].objects) {
        if (!label.crowd) supports_[label.class_index].values.push_back(support_of(label, image));
      }
    }
    for (Usual& usual : supports_) std::ranges::sort(usual.values);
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
      keep({nullptr, Suspect::Kind::missing, missing_weight * prior_odds * odds_of(one) * share_apart(one, image),
            one.box, one.class_index, one.box, one.class_index});
    }
  }

 private:
  double odds_of(const Instance& one) const { return odds_[one.class_index](one.score); }

  /// How surely the model sees any object there.
  double support_of(const Instance& label, size_t image) const {
    double most = 0;
    for (const Instance& one : found_[image])
      most = std::max(most, odds_of(one) * std::pow(iou(one.box, label.box), 4));
    return most;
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
    const double support = support_of(label, image);
    Suspect worst{nullptr, spurious,
                  spurious_weight * prior_odds / supports_[label.class_index].share_up_to(support) / (1 + 20 * support),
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
    return worst;
  }

  std::span<const LabelledImage> images_;
  std::span<const std::vector<Instance>> found_;
  std::vector<std::vector<int>> answers_;
  std::vector<ScoreOdds> odds_;  ///< these two are by class
  std::vector<Usual> supports_;
};

}  // namespace

std::vector<Suspect> find_suspects(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found,
                                   int class_count) {
  const Auditor auditor(images, found, class_count);
  std::vector<Suspect> suspects;
  for (size_t image = 0; image < images.size(); ++image) auditor.add_suspects(image, suspects);
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::score);
  return suspects;
}

}  // namespace lanner
