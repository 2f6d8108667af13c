#pragma once

#include "lanner/base/observer.h"
#include "lanner/options/train_options.h"

namespace lanner {

/// Whether this value of --weights is a path.
bool names_a_file(const std::string& weights);

/// What a run starts from. A file's description is read once, and only if it is needed.
class StartingPoint {
 public:
  /// `options` must outlive it.
  StartingPoint(const TrainOptions& options, const Observer& observer);

  /// "auto", "none", the name of published weights, or a file's absolute path.
  const std::string& name() const { return name_; }
  /// Nothing unless it is a file with a whole detector.
  const std::optional<ModelDescription>& description();
  /// That of the options, or else of the file; 0 for whole images.
  int tile();

  /// Finds the weights, downloading them if need be, and gives the recipe what follows from them. A run that has
  /// weights of its own in the options' `out` needs no others.
  void add_to(Job& job, const Observer& observer);

 private:
  const TrainOptions& options_;
  std::string name_;
  bool is_read_ = false;
  std::optional<ModelDescription> description_;
};

}  // namespace lanner
