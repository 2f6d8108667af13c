#pragma once

#include <condition_variable>
#include <thread>

#include "lanner/labelling/drafter.h"

namespace lanner {

/// Whether more labels still help, as a sentence. `judged` counts the validation pictures.
std::string advice_on(std::span<const CurvePoint> curve, int64_t judged);

/// A thread of low priority that keeps the queue's candidates ready, teaches a quick model the confirmed pictures, and
/// drafts the candidates with it. Callers hold the project's mutex.
class Assistant {
 public:
  /// All four must outlive it.
  Assistant(Project& project, Queue& queue, const LabelOptions& options, const Observer& observer);
  /// Without the mutex.
  ~Assistant();

  /// What the page's state has under `model`.
  Json state_json() const;
  /// Waits a little for a candidate's drafts, if it has none and there is a model to make them.
  void await_drafts(Candidate& candidate, Queue::Lock& lock);
  /// While it rests it only drafts, and leaves the machine to the final model.
  void rest(bool rests) { rests_ = rests; }

 private:
  /// The confirmed pictures, the latest first.
  struct Lesson {
    Dataset dataset;  ///< with one split, to learn from
    std::vector<LabelledImage> judged;
    int64_t changes = 0;
    size_t new_count = 0;  ///< of the first pictures to learn from, which were saved since the start
  };

  void run();
  std::optional<Lesson> next_lesson();
  void learn(Lesson lesson);
  /// The pictures that have features, after computing more for a while.
  std::vector<LabelledImage> with_features(std::vector<LabelledImage> images, bool to_learn, double seconds);
  /// Does one piece of work on the candidates, of which it keeps `share` of the usual number. False if there was none.
  bool tend_candidates(double share);
  void note_failure(const std::string& message);

  Project& project_;
  Queue& queue_;
  const LabelOptions& options_;
  const Observer& observer_;
  std::unique_ptr<Drafter> model_;         ///< these two are the thread's own
  std::map<uint64_t, ImageFile> headers_;  ///< by content
  std::atomic<bool> stops_ = false;
  std::atomic<bool> rests_ = false;
  const int64_t first_save_;

  // These are under the mutex.
  std::condition_variable drafted_;
  bool can_draft_ = false;
  bool is_learning_ = false;
  bool has_more_ = false;  ///< to learn from the same pictures
  std::string failure_;
  int64_t round_ = 0;
  int64_t tried_changes_ = -1;
  int64_t learned_changes_ = 0;
  int64_t learned_from_ = 0;
  int64_t judged_on_ = 0;
  int64_t lacking_ = 0;  ///< the pictures to confirm before it starts
  Metric ap_;
  Metric ap50_;

  std::jthread thread_;
};

}  // namespace lanner
