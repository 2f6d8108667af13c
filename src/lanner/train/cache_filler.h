#pragma once

#include "lanner/train/recovery.h"
#include "lanner/train/view_features.h"

namespace lanner {

/// Gets a run's features into the cache before it trains. Ranks share the work.
class CacheFiller {
 public:
  /// Under a time limit, the shares of it by which the images' first views must be done, and the others.
  static constexpr double first_views_share = 0.7;
  static constexpr double later_views_share = 0.55;
  /// The most of it for the validation images' features, the last evaluation and the report.
  static constexpr double validation_share = 1.0 / 3;
  /// And the most for a teacher's features.
  static constexpr double teaching_share = 0.2;
  /// A run trains on so many, however little time it has.
  static constexpr int64_t fewest_views = 12;

  CacheFiller(RunContext& run, Recoveries& recoveries, ViewFeatures& features)
      : run_(run), recoveries_(recoveries), features_(features) {}

  /// Under a time limit, the run then trains on only those views that were ready in time, or where the cache has no
  /// room, on at least every image's first. `ending_seconds` are needed after the last step. Gives the seconds that
  /// each evaluation will spend on features that could not be stored.
  double fill(double ending_seconds);
  /// Once it has filled: whether the validation images' features are there in 8 bits too.
  bool judges_in_8_bits() const { return judges_in_8_bits_; }
  /// For a run that a teacher's features only help. Gives how many of the first views it is to learn from: up to
  /// `wanted`, and under a time limit, those that were stored in time.
  int64_t fill_for_teaching(int64_t wanted);

 private:
  struct Work {
    std::string task;
    int64_t count = 0;
    std::function<Composition(int64_t)> view;
    ViewUse use = ViewUse::training;
    /// Asked before a view is computed. Empty where all must be.
    std::function<bool(int64_t)> is_too_late_for;
  };

  /// Whether this holds on any rank. They all ask together.
  bool any_rank(bool own) const;
  /// Does every `stride`th view from `first` on, and gives the number before which it has passed over none.
  int64_t work_through(const Work& work, int64_t first, int64_t stride);
  int64_t share_out(Work work);
  Work training_work(double ending_seconds) const;
  void note_refusal(const std::string& refusal, std::string_view consequence);

  RunContext& run_;
  Recoveries& recoveries_;
  ViewFeatures& features_;
  int64_t unstored_ = 0;
  bool judges_in_8_bits_ = false;
};

}  // namespace lanner
