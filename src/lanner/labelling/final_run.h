#pragma once

#include <mutex>
#include <thread>

#include "lanner/base/stopwatch.h"
#include "lanner/labelling/label_options.h"
#include "lanner/video/piped_program.h"

namespace lanner {

/// `lanner train` on the labelled folder, as a process of its own. Its run is a new folder beside that. Thread-safe.
class FinalRun {
 public:
  /// `tell_busy` hears when a run starts and ends.
  FinalRun(const LabelOptions& options, std::function<void(bool)> tell_busy);
  /// A run that has not ended saves a checkpoint, so that its command goes on from there.
  ~FinalRun();

  /// Does nothing while one is training.
  void start();
  /// What the page's state has under `final`.
  Json state_json() const;
  /// For a shell: that of the run that is training, or else of the next one.
  std::string command() const;

 private:
  std::vector<std::string> arguments(const fs::path& run) const;
  fs::path free_folder() const;
  void follow();

  const LabelOptions& options_;
  std::function<void(bool)> tell_busy_;
  mutable std::recursive_mutex mutex_;
  std::string state_ = "none";
  std::string message_;
  fs::path run_;
  Stopwatch clock_;
  std::optional<PipedProgram> program_;
  std::jthread thread_;
};

}  // namespace lanner
