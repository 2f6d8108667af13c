#pragma once

#include "lanner/inference/batches.h"
#include "lanner/metrics/suspects.h"

namespace lanner {

/// Linear discriminant analysis of a FrozenEncoder's mean features within each label's box. A detector has to find an
/// object before it can name it, and this does not. It sees every image twice: first to learn, and then to judge it by
/// what the other folds have taught.
class LabelClassifier {
 public:
  LabelClassifier(int class_count, int fold_count) : background_(class_count), folds_(fold_count) {}

  /// `view` is the whole image, with its features. Places with no label are learned as one more class.
  void learn(const LabelledImage& image, const Sample& view, int fold);
  void judge(const LabelledImage& image, const Sample& view, int fold);
  /// For each image that was judged, in that order.
  std::vector<std::vector<RivalClass>> rivals() const;

 private:
  struct Fold {
    Tensor counts;    ///< [classes + 1]
    Tensor sums;      ///< [classes + 1, channels]
    Tensor products;  ///< [channels, channels]
    // What judges it: a row times the weights, plus the biases, is each class's log-likelihood.
    Tensor weights, biases, log_shares;
  };

  struct Verdict {
    int own = 0;
    int best = -1;        ///< the likeliest class; none for a label that cannot be judged
    float margin = 0;     ///< of its log-likelihood over the label's own class's
    float log_share = 0;  ///< of that class among the labels
  };

  void fit(Fold& fold) const;

  int background_;
  std::vector<Fold> folds_;
  std::vector<std::vector<Verdict>> verdicts_;
  Tensor fit_of_slopes_;  ///< how well the log-likelihoods foretell the labels, times each of several slopes
};

}  // namespace lanner
