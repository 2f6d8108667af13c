#pragma once

#include <vector>

#include "lanner/api/find.h"
#include "lanner/base/files.h"
#include "lanner/base/observer.h"
#include "lanner/inference/trained_model.h"
#include "lanner/video/tracker.h"

namespace lanner {

struct PredictOptions {
  fs::path model;                ///< a run folder, a weights file or an ONNX file
  std::vector<fs::path> inputs;  ///< images and videos, and folders to search for them; or one stream
  fs::path out;
  double threshold = models_threshold;  ///< this, `most_detections` and `tile` are as in FindOptions
  bool draw = true;
  Resources resources;
  int most_detections = 0;
  ModelChoices choices;
  int tile = 0;
  int frame_step = 1;            ///< of a video, every so many frames are looked at
  std::string labels;            ///< the format in which to write the predictions as a dataset too, if any
  ClassScores class_thresholds;  ///< these three are as in FindOptions too
  std::vector<std::string> only;
  std::optional<double> iou;
  bool rank = false;                 ///< also write the images in the order in which to label them, as `labels` does
  bool drops_frames = true;          ///< of a live stream, so as to keep up; only with a `frame_step` of 1
  bool track = false;                ///< follow objects through each video, and through the images as one more
  std::optional<CountingLine> line;  ///< whose crossings are counted; it implies `track`
  bool row_per_class = false;        ///< as in FindOptions
  int top = 0;                       ///< `labels` drafts only so many images, the first in that order; 0 for all

  bool tracks() const { return track || line; }
  FindOptions finding() const {
    return {threshold,
            most_detections,
            tile,
            class_thresholds,
            only,
            iou,
            rank || !labels.empty(),
            resources.memory_bytes > 0,
            row_per_class};
  }
};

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
};

/// `counts`, and with a line `crossings`, each with every class by its name.
Json counts_json(const TrackCounts& counts, const std::vector<std::string>& class_names, bool with_line);

/// Writes predictions.json and a drawn copy of each input. One that cannot be read does not hold up the others:
/// their results are written, and then its error is thrown. A request to stop ends a stream as its own end would.
PredictReport predict(const PredictOptions& options, const Observer& observer = {});

}  // namespace lanner
