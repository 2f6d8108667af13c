#pragma once

#include <map>
#include <vector>

namespace lanner {

/// Makes a probability of a model's score: a line through its logit, as in Platt's scaling. It rises strictly.
struct ScoreCurve {
  double slope = 1;
  double shift = 0;

  static constexpr double margin = 1e-6;  ///< from 0 and 1, within which a score has no logit of its own
  /// Of the score itself in the result, so that floats still tell scores apart where the sigmoid is flat.
  static constexpr double own_share = 0.005;

  double operator()(double score) const;
  /// The inverse, rounded down.
  double score_for(double probability) const;
};

/// How often each class's detections were right, by their scores.
class ScoreRecord {
 public:
  explicit ScoreRecord(int classes) : classes_(classes) {}

  void add(int class_index, double score, bool is_right);

  /// A curve for each class, which is the nearer to that of all classes the fewer detections it has. None if too few
  /// were right to tell.
  std::vector<ScoreCurve> fit() const;

  struct Bin {
    double count = 0;
    double right = 0;
    double logit_sum = 0;
  };
  using Bins = std::map<int, Bin>;

 private:
  int classes_;
  std::map<int, Bins> by_class_;
};

}  // namespace lanner
