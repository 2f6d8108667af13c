#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "lanner/base/ownership.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// A run's figures by name, one map for each logged step: the rows of metrics.csv.
using Log = std::span<const std::map<std::string, double>>;

/// Loss, AP, learning rate and memory. `budget_bytes` is drawn unless it is 0.
void add_curves(Page& page, Log log, int64_t budget_bytes);

/// The rows of a metrics.csv. Throws what stream_csv does.
std::vector<std::map<std::string, double>> read_log(const fs::path& file);
/// One column by another, over the rows that have it.
Series series_of(Log log, const std::string& column, std::string name, double unit = 1,
                 const std::string& along = "step");

/// A run's log as a TensorBoard event file, which is appended to, since TensorBoard reads on from where it was.
class EventFile {
 public:
  explicit EventFile(fs::path folder) : folder_(std::move(folder)) {}

  /// Writes what is new. The first call, and one after the log went back, replaces the folder's earlier file with one
  /// that has the whole log. `seconds` is what the run's clock shows now.
  void update(Log log, double seconds);

 private:
  void begin(double now);
  void append(std::string_view records);

  fs::path folder_;
  std::optional<GrowingOutput> output_;
  std::map<std::string, double> written_steps_;  ///< the latest for each column
};

}  // namespace lanner::report
