#pragma once

#include "lanner/base/observer.h"
#include "lanner/labelling/label_options.h"

namespace lanner {

struct LabelReport {
  std::string address;  ///< of the page, with its secret
  int64_t pictures = 0;
  int64_t confirmed = 0;
  int64_t drafts = 0;
  int64_t suspects = 0;
  std::string train_command;  ///< for a shell
};

/// Serves the labelling page on the loopback address until the observer asks to stop. `tell_ready` is called once, when
/// the page can be opened. Each change is saved at once, and `out` is a LabelMe dataset of the confirmed pictures.
LabelReport label(const LabelOptions& options, const std::function<void(const LabelReport&)>& tell_ready,
                  const Observer& observer);

}  // namespace lanner
