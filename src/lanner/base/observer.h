#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "lanner/base/diagnostic.h"
#include "lanner/base/stand_ins.h"

namespace lanner {

/// How far a task has come. A task ends with an update whose `fraction` is 1.
struct Progress {
  std::string task;     ///< such as "checking images"
  double fraction = 0;  ///< 0..1
  std::string detail;   ///< such as "120/364", or "step 40  loss 0.82"
  std::optional<double> seconds_left;
};

using NamedValues = std::vector<std::pair<std::string, double>>;

/// The weights have been updated. After a rollback, steps come again.
struct StepEvent {
  int64_t step = 0;    ///< from 1
  double epoch = 0;    ///< passes over the training images so far
  double seconds = 0;  ///< of the run so far
  double lr = 0;
  double loss = 0;
  NamedValues losses;  ///< the terms of that
};

/// A pass over the training images is complete.
struct EpochEvent {
  int64_t step = 0;
  int64_t epoch = 0;  ///< from 1
  double loss = 0;    ///< the mean over its steps, or those since the run resumed
};

/// The weights have been judged on the validation images.
struct EvaluationEvent {
  int64_t step = 0;
  double epoch = 0;
  NamedValues metrics;   ///< COCO's twelve by their names, and those of masks with "mask_" in front
  bool is_best = false;  ///< they are now in best.safetensors
};

using Event = std::variant<StepEvent, EpochEvent, EvaluationEvent>;

/// How a job talks to its caller while it runs, since the library never prints. Calls never overlap.
/// Warnings and notes arrive here; errors are thrown.
struct Observer {
  std::function<void(const Progress&)> progress = [](const Progress&) {};
  std::function<void(const Diagnostic&)> diagnostic = [](const Diagnostic&) {};
  std::function<void(std::string_view)> log = [](std::string_view) {};
  /// Polled between steps. When it turns true, training saves a checkpoint and stops.
  std::function<bool()> stop_requested = [] { return false; };
  std::function<void(const Event&)> event = [](const Event&) {};
};

/// An observer that names the user's own files in each diagnostic, and also adds it to `record`. Both arguments must
/// outlive it.
inline Observer recording(const Observer& listener, Diagnostics& record) {
  Observer observer = listener;
  observer.diagnostic = [&](const Diagnostic& diagnostic) {
    listener.diagnostic(record.emplace_back(with_original_paths(diagnostic)));
  };
  return observer;
}

/// Throws `stopped` if the observer asks for it.
inline void stop_if_asked(const Observer& observer) {
  if (!observer.stop_requested()) return;
  fail(Failure::stopped, "stopped", "stopped on request", "run the same command again to go on from here");
}

}  // namespace lanner
