#pragma once

#include <deque>
#include <future>
#include <optional>
#include <set>

#include "lanner/base/ownership.h"
#include "lanner/imaging/draw.h"
#include "lanner/predictions/drafted_labels.h"
#include "lanner/predictions/predict_report.h"

namespace lanner {

/// A row of predictions.json. `source` has the keys that say where the image is from.
Json prediction_json(Json source, const Instance& found, const Class& own_class);

/// Draws objects on an RGB picture of an image of `size`, the first on top, each with its class, track and score.
void draw_objects(cv::Mat& picture, Size size, const std::vector<Instance>& objects,
                  const std::function<std::string(const Instance&)>& name_of, bool with_scores = true);

/// Writes such rows as a list, one to a line.
class RowsFile {
 public:
  explicit RowsFile(const fs::path& file) : file_(file) { file_.write("["); }

  void add(const Json& row) { file_.write((std::exchange(is_empty_, false) ? "\n " : ",\n ") + json_text(row, -1)); }
  void commit() {
    file_.write("\n]\n");
    file_.commit();
  }

 private:
  OutputFile file_;
  bool is_empty_ = true;
};

struct OutputOptions {
  fs::path folder;
  std::string labels;  ///< the format of the drafted dataset, if any
  int top = 0;         ///< its most images; 0 for all
  bool ranks = false;  ///< whether the order in which to label is written
  std::optional<CountingLine> line;
  bool draws_beside = false;  ///< on other threads than the model's
};

/// What `predict` writes: predictions.json, drawn copies, labels, and the order in which to label.
class PredictionOutput {
 public:
  /// No drawn copy takes the name of one of `inputs`.
  PredictionOutput(const OutputOptions& options, const ModelDescription& model, const std::vector<fs::path>& inputs);

  /// `name` in the output folder with this suffix, and with a number if that is taken or is someone else's file.
  fs::path unused_name(const fs::path& name, std::string_view suffix);
  /// Writes the image with its detections. A later call may throw for it.
  void add_picture(const fs::path& file, const ImageFile& image, const std::vector<Instance>& found,
                   const Tracker* tracker = nullptr);

  /// `source` has the keys that say where the image is from.
  void add(const Json& source, const ImageFile& image, const std::vector<Instance>& found, double doubt = 0);
  /// Writes the rows of a video's tracks, which have waited for the vote on their classes, and adds up its counts.
  void end_tracks(const Tracker& tracker);
  /// A frame's line of predictions.jsonl, which another program can read at once.
  void add_line(const Json& source, const std::vector<Instance>& found, const Tracker* tracker);
  /// The image with its detections, reduced if it is large.
  cv::Mat picture_with(const ImageFile& image, const std::vector<Instance>& found,
                       const Tracker* tracker = nullptr) const;

  void commit(const Observer& observer);

  PredictReport report;

 private:
  /// What a picture shows of the line, as things stand.
  struct Overlay {
    Size picture;  ///< in whose pixels the line is
    std::vector<Legend> counts;
  };

  std::optional<Overlay> overlay_of(const Tracker* tracker) const;
  cv::Mat drawing(const ImageFile& image, const std::vector<Instance>& found,
                  const std::optional<Overlay>& overlay) const;
  void write_ranking();

  const ModelDescription& model_;
  fs::path folder_;
  std::optional<CountingLine> line_;
  std::set<fs::path> taken_;
  std::map<fs::path, int> copies_;  ///< the last number that was tried for each name
  std::optional<DraftedLabels> labels_;
  Diagnostic renamed_;
  RowsFile predictions_;
  std::optional<AtomicFile> undecided_rows_;  ///< a line for each; it is never committed
  std::vector<Json> doubts_;
  std::optional<GrowingOutput> lines_;
  size_t most_drawings_;                    ///< that go on beside the model
  std::deque<std::future<void>> drawings_;  ///< last, so that they end first
};

}  // namespace lanner
