#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/corrections.h"
#include "lanner/options/train_options.h"

namespace lanner {

struct AuditOptions {
  fs::path data;
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
  fs::path out;                     ///< the folder for what it writes
  double seconds = 600;
  std::optional<SizeRule> size;
  std::optional<std::string> weights;  ///< of the frozen backbone: "dinov2", or a file
  uint64_t seed = 0;
  LoadOptions load;
  Resources resources;
};

struct AuditReport {
  int64_t images = 0;
  int64_t objects = 0;
  std::array<int64_t, Suspect::kind_names.size()> suspects{};  ///< by kind
  int64_t probable = 0;                                        ///< of them all, with a score from 0.5
  std::optional<double> ap50;                                  ///< of the models, on the images that they had not seen
  double seconds = 0;
  fs::path audit_file;
  fs::path page;
  fs::path predictions_file;
};

/// Ranks the labels that are probably wrong. Each image of every split is judged by a model that has not seen it.
/// Throws `time-too-short` or `weak-audit`, and writes nothing, where those models cannot learn enough to judge.
AuditReport audit(const AuditOptions& options, const Observer& observer = {});

}  // namespace lanner
