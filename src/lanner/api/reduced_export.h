#pragma once

#include "lanner/api/export.h"
#include "lanner/api/judged_data.h"

namespace lanner {

/// The part of `export` that makes a file in fewer bits, and says what that costs.
class ReducedExport {
 public:
  /// Reads the data, and refuses int8 where there are no images to calibrate on.
  ReducedExport(const ExportOptions& options, const TrainedModel& model, const RunFiles& run, const Observer& observer);

  /// The file's bytes. It fills in `report`, which so far is of the graph in fp32.
  std::string bytes_of(const exporting::Graph& graph, ExportReport& report) const;

 private:
  void judge(const ExportedModel& file, Reduction& reduction) const;

  const ExportOptions& options_;
  const TrainedModel& model_;
  const Observer& observer_;
  std::optional<JudgedData> data_;
  std::vector<ImageFile> images_;  ///< to calibrate on
};

}  // namespace lanner
