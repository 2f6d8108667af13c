#pragma once

#include "lanner/labelling/label_options.h"
#include "lanner/labelling/queue.h"
#include "lanner/metrics/coco.h"

namespace lanner {

/// The score from which a draft spares more work than it makes, judged on pictures whose objects are known.
/// Deleting a draft or changing its class counts as a third of drawing a box. With few objects it stays near the usual.
double draft_threshold(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found);

/// A head on cached features that goes on learning, a round at a time, as its pictures change.
/// All calls come from the thread that made it.
class Drafter {
 public:
  /// Its size and augmentations follow `first`, whose labels decide its task. It starts from what `earlier` has
  /// learned.
  Drafter(Dataset first, const LabelOptions& options, std::unique_ptr<Drafter> earlier, const Observer& observer);
  ~Drafter();

  /// Whether it can learn from this dataset, and was made for one of about its size.
  bool suits(const Dataset& dataset) const;

  bool has_features(const LabelledImage& image, bool to_learn) const;
  /// Those of one more view.
  void compute_features(const LabelledImage& image);

  /// A round of at most `seconds`, on pictures that have their features. `meanwhile` is called after each step, and may
  /// use all the other calls, which still answer from the round before. It ends the round by giving false.
  void learn(std::vector<LabelledImage> images, double seconds, const std::function<bool()>& meanwhile);
  /// Whether more rounds on the same pictures would still help.
  bool wants_more() const;
  /// Whether a round has ended, of this model or of those that it started from.
  bool has_learned() const;

  /// Its figures on pictures that it has not learned from, by which it also sets its threshold.
  Metrics judge(std::vector<LabelledImage> images);
  Drafted draft(const LabelledImage& image);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace lanner
