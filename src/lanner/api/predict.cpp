#include "lanner/api/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lanner/api/open_model.h"
#include "lanner/api/watch.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"
#include "lanner/imaging/decode.h"
#include "lanner/predictions/image_inputs.h"
#include "lanner/predictions/prediction_output.h"
#include "lanner/video/writer.h"

namespace lanner {
namespace {

/// One call of `predict`.
class Prediction {
 public:
  Prediction(const PredictOptions& options, const Predictor& model, PredictionOutput& output, const Observer& observer)
      : options_(options), model_(model), output_(output), observer_(observer) {}

  /// `names` are those of the drawn copies, without their folder.
  void look_at_images(std::span<const ImageFile> images, std::span<const fs::path> names, Diagnostics& errors) const {
    constexpr size_t images_at_once = 64;
    std::optional<Tracking> tracking;
    if (options_.tracks()) tracking.emplace(model_.description(), options_.detection, options_.line);
    for (size_t first = 0; first < images.size(); first += images_at_once) {
      const auto part = images.subspan(first, std::min(images_at_once, images.size() - first));
      // Copies get their names in the inputs' order, whichever is done first.
      std::vector<fs::path> copies;
      for (size_t i = 0; options_.draw && i < part.size(); ++i)
        copies.push_back(output_.unused_name(names[first + i], ".jpg"));
      std::vector<ImageDetections> results(part.size());
      const auto draw = [&](size_t i) {
        if (options_.draw && !results[i].unreadable)
          output_.add_picture(copies[i], part[i], results[i].objects, tracking ? &tracking->tracker() : nullptr);
      };
      Observer overall = observer_;
      overall.progress = [&](const Progress& own) {
        const double done = static_cast<double>(first) + own.fraction * static_cast<double>(part.size());
        observer_.progress(
            {"predicting", done / static_cast<double>(images.size()), fmt::format("{:.0f}/{}", done, images.size())});
      };
      detect_each_image(model_, part, tracking ? tracking->detection() : options_.detection, overall,
                        [&](size_t i, ImageDetections own) {
                          results[i] = std::move(own);
                          if (!tracking) draw(i);
                        });
      for (size_t i = 0; i < part.size(); ++i) {
        if (const auto& unreadable = results[i].unreadable) {
          errors.push_back(unreadable->diagnostics()[0]);
          continue;
        }
        if (tracking) {
          tracking->follow(results[i].objects, static_cast<double>(first + i) / Tracking::pictures_a_second,
                           part[i].size);
          draw(i);
        }
        output_.add({{"file", part[i].path.string()}}, part[i], results[i].objects, results[i].doubt);
      }
    }
    if (tracking) output_.end_tracks(tracking->tracker());
  }

  /// A file or a stream. `name` is that of the drawn copy, without its folder.
  void look_at_video(const fs::path& source, const fs::path& name) const {
    const int step = options_.frame_step;
    const int longest_side = options_.resources.memory_bytes > 0 ? 1920 : 3840;
    Watcher watcher(model_, source,
                    {.detection = options_.detection,
                     .frame_step = options_.drops_frames && step == 1 ? 0 : step,
                     .track = options_.track,
                     .line = options_.line,
                     .threads = options_.resources.threads,
                     .memory_bytes = options_.resources.memory_bytes,
                     .may_reduce_frames = options_.labels.empty(),
                     .caller_bytes = [&](Size frame) {
                       return options_.draw ? VideoWriter::bytes_for(frame, longest_side) + 3 * pixel_count(frame) : 0;
                     }});
    const auto end_tracks = [&] {
      if (watcher.tracker() != nullptr) output_.end_tracks(*watcher.tracker());
    };
    try {
      look_at_frames(watcher, is_stream_name(source), output_.unused_name(name, ".mp4"), longest_side);
    } catch (const Error&) {
      end_tracks();  // so that its rows are kept, and not taken for the next video's
      throw;
    }
    end_tracks();
  }

 private:
  void look_at_frames(Watcher& watcher, bool is_stream, const fs::path& copy, int longest_side) const {
    const std::string task = "predicting " + (is_stream ? "stream" : fs::path(watcher.name()).filename().string());
    std::string stem = copy.lexically_relative(options_.out).replace_extension();
    std::ranges::replace(stem, '/', '-');
    std::optional<VideoWriter> writer;
    for (int64_t done = 1; const auto own = watcher.next(observer_); ++done) {
      const auto& [frame, found] = *own;
      const ImageFile image = frame.image(fitting_name(stem, fmt::format("-{:06}.jpg", frame.number)));
      const Json place{{"file", watcher.name()}, {"frame", frame.number}, {"seconds", frame.seconds}};
      output_.add(place, image, found.objects, found.doubt);
      if (is_stream) {
        output_.add_line(place, found.objects, watcher.tracker());
        output_.report.dropped_frames = frame.number / options_.frame_step + 1 - done;
      }
      if (options_.draw && !writer) writer.emplace(copy, longest_side);
      if (writer) writer->add(output_.picture_with(image, found.objects, watcher.tracker()), frame.seconds);
      observer_.progress({task, watcher.seconds() > 0 ? std::clamp(frame.seconds / watcher.seconds(), 0.0, 0.99) : 0,
                          count_of(done, "frame")});
    }
    observer_.progress({task, 1});
    if (writer) writer->commit();
  }

  const PredictOptions& options_;
  const Predictor& model_;
  PredictionOutput& output_;
  const Observer& observer_;
};

}  // namespace

PredictReport predict(PredictOptions options, const Observer& observer) {
  options.detection.with_doubt = options.rank || !options.labels.empty();
  options.detection.reduces_jpegs = options.resources.memory_bytes > 0;
  if (options.frame_step < 1)
    fail(Failure::usage, "bad-value", fmt::format("--every cannot be {}", options.frame_step), "give 1 or more");
  const bool of_a_stream = std::ranges::any_of(options.inputs, is_stream_name);
  if (of_a_stream && options.inputs.size() > 1)
    fail(Failure::usage, "bad-value", "a stream cannot be one of several inputs", "give it a command of its own");
  if (options.tracks() && options.detection.with_doubt)
    fail(Failure::usage, "bad-value", "--track and --line go with neither --labels nor --rank",
         "leave one of them out");
  if (options.top < 0 || (options.top > 0 && options.labels.empty()))
    fail(Failure::usage, "bad-value", "--top is the number of images that --labels drafts",
         "give both, as in --labels labelme --top 50");
  const auto model =
      open_predictor(weights_file_of(options.model, observer), options.choices, options.resources, observer);
  require_sound(model->description(), options.detection);
  const std::vector<double> thresholds = class_thresholds_for(model->description(), options.detection.thresholds);

  const Stopwatch watch;
  Diagnostics errors;
  std::set<fs::path> seen;
  std::vector<ImageFile> images;
  std::vector<fs::path> names;
  std::vector<std::pair<fs::path, fs::path>> videos;
  std::vector<Input> inputs = images_among(options.inputs, options.out, observer, true);
  if (options.tracks()) std::ranges::stable_sort(inputs, comes_before);  // a shell lists 10.png before 2.png
  for (const auto& [file, name, is_video] : inputs) {
    if (of_a_stream) {
      videos.emplace_back(file, "stream");
      break;
    }
    if (!seen.insert(fs::weakly_canonical(fs::absolute(file))).second) continue;
    if (is_video) {
      videos.emplace_back(file, name);
      continue;
    }
    try {
      images.push_back(inspect_image(file));
      names.push_back(name);
    } catch (const Error& error) {
      errors.push_back(error.diagnostics()[0]);
    }
  }
  if (images.empty() && videos.empty() && !errors.empty()) throw Error(Failure::refused, errors);

  const bool draws_beside = options.resources.memory_bytes == 0 && options.resources.workers != 0;
  PredictionOutput output(
      {options.out, options.labels, options.top, options.detection.with_doubt, options.line, draws_beside},
      model->description(), {seen.begin(), seen.end()});
  output.report.threshold = threshold_for(model->description(), options.detection.thresholds);
  for (size_t i = 0; i < thresholds.size(); ++i)
    output.report.class_thresholds.emplace_back(model->description().classes[i].name, thresholds[i]);
  const Prediction prediction(options, *model, output, observer);
  prediction.look_at_images(images, names, errors);
  Failure failure = Failure::refused;
  for (const auto& [file, name] : videos) {
    try {
      prediction.look_at_video(file, name);
    } catch (const Error& error) {
      if (error.failure() == Failure::stopped) throw;
      failure = error.failure();
      errors.push_back(error.diagnostics()[0]);
    }
  }
  if (output.report.images > 0 || errors.empty()) output.commit(observer);
  if (!errors.empty()) throw Error(failure, errors);
  output.report.image_seconds = watch.seconds() / static_cast<double>(std::max<int64_t>(1, output.report.images));
  return output.report;
}

}  // namespace lanner
