#pragma once

#include "lanner/inference/thresholds.h"
#include "lanner/video/tracker.h"

namespace lanner {

struct PredictReport {
  int64_t images = 0;  ///< frames included
  int64_t detections = 0;
  fs::path predictions_file;
  double threshold = 0;
  fs::path labels_folder;
  ClassScores class_thresholds;
  double image_seconds = 0;  ///< from reading an image to writing its results, without loading the model
  fs::path ranking_file;
  std::vector<std::string> most_to_teach;  ///< the first few files in that
  fs::path lines_file;                     ///< of a stream: a line of JSON for each frame, written at once
  int64_t dropped_frames = 0;
  TrackCounts counts;  ///< over all the videos
  std::vector<std::string> class_names;
  int64_t frames = 0;  ///< those of `images` that are from videos and streams
};

/// `counts`, and with a line `crossings`, each with every class by its name.
Json counts_json(const TrackCounts& counts, const std::vector<std::string>& class_names, bool with_line);

}  // namespace lanner
