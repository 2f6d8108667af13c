#pragma once

#include "lanner/metrics/mistakes.h"
#include "lanner/models/description.h"

namespace lanner {

using ClassScores = std::vector<std::pair<std::string, double>>;

/// The least scores to report. With neither, each class has the one that is stored with the model, or else 0.5.
struct ThresholdOptions {
  std::optional<double> common;
  ClassScores by_class;  ///< for these classes, in place of that
};

/// The common threshold in force. Throws a usage error for one that is out of range.
double threshold_for(const ModelDescription& model, const ThresholdOptions& options);
/// The same for each class. Throws a usage error for a class that the model does not have.
std::vector<double> class_thresholds_for(const ModelDescription& model, const ThresholdOptions& options);
/// The same for the classes of some data, which are joined to the model's by name.
Thresholds thresholds_against(const ModelDescription& model, const std::vector<Class>& classes,
                              const ThresholdOptions& options = {});

/// How unsure a model is of a picture.
/// A score counts fully at its threshold, and not at all from half of it away. Within a class, each adds less than the
/// last.
double doubt_of(const std::vector<Instance>& found, const std::vector<double>& thresholds);

/// The index of a class that `option` names. Throws a usage error, with the nearest name.
size_t class_called(const ModelDescription& model, const std::string& name, const char* option);

}  // namespace lanner
