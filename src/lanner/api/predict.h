#pragma once

#include <vector>

#include "lanner/api/find.h"
#include "lanner/inference/trained_model.h"
#include "lanner/predictions/predict_report.h"

namespace lanner {

struct PredictOptions {
  fs::path model;                ///< a run folder, a weights file or an ONNX file
  std::vector<fs::path> inputs;  ///< images and videos, and folders to search for them; or one stream
  fs::path out;
  DetectOptions detection;
  bool draw = true;
  Resources resources;
  ModelChoices choices;
  int frame_step = 1;                ///< of a video, every so many frames are looked at
  std::string labels;                ///< the format in which to write the predictions as a dataset too, if any
  bool rank = false;                 ///< also write the images in the order in which to label them, as `labels` does
  bool drops_frames = true;          ///< of a live stream, so as to keep up; only with a `frame_step` of 1
  bool track = false;                ///< follow objects through each video, and through the images as one more
  std::optional<CountingLine> line;  ///< whose crossings are counted; it implies `track`
  int top = 0;                       ///< `labels` drafts only so many images, the first in that order; 0 for all

  bool tracks() const { return track || line; }
};

/// Writes predictions.json and a drawn copy of each input. One that cannot be read does not hold up the others:
/// their results are written, and then its error is thrown. A request to stop ends a stream as its own end would.
PredictReport predict(PredictOptions options, const Observer& observer = {});

}  // namespace lanner
