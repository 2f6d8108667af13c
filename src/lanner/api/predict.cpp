#include "lanner/api/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lanner/api/image_inputs.h"
#include "lanner/api/open_model.h"
#include "lanner/api/prediction_output.h"
#include "lanner/api/watch.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/stopwatch.h"
#include "lanner/imaging/decode.h"
#include "lanner/imaging/draw.h"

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
    if (options_.track) tracking.emplace(model_.description(), options_.finding());
    for (size_t first = 0; first < images.size(); first += images_at_once) {
      const auto part = images.subspan(first, std::min(images_at_once, images.size() - first));
      // Copies get their names in the inputs' order, whichever is done first.
      std::vector<fs::path> copies;
      for (size_t i = 0; options_.draw && i < part.size(); ++i)
        copies.push_back(output_.picture_name(names[first + i], part[i]));
      std::vector<ImageDetections> results(part.size());
      const auto draw = [&](size_t i) {
        if (options_.draw && !results[i].unreadable) output_.add_picture(copies[i], part[i], results[i].objects);
      };
      Observer overall = observer_;
      overall.progress = [&](const Progress& own) {
        tell("predicting", static_cast<double>(first) + own.fraction * static_cast<double>(part.size()),
             static_cast<double>(images.size()));
      };
      detect_each_image(model_, part, tracking ? tracking->finding() : options_.finding(), overall,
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
          tracking->follow(results[i].objects, static_cast<int64_t>(first + i));
          draw(i);
        }
        output_.add_instances({{"file", part[i].path.string()}}, part[i], results[i].objects, results[i].doubt);
      }
    }
    if (tracking) add_counts(tracking->counts());
  }

  /// A file or a stream. `name` is that of the drawn copy, without its folder.
  void look_at_video(const fs::path& source, const fs::path& name) const {
    const bool is_stream = is_stream_name(source);
    const int step = options_.frame_step;
    Watcher watcher(model_, source,
                    {options_.finding(), options_.drops_frames && step == 1 ? 0 : step, options_.track});
    const fs::path copy = output_.unused_name(name, ".mp4");
    const std::string task = "predicting " + name.filename().string();
    std::string stem = copy.lexically_relative(options_.out).replace_extension();
    std::ranges::replace(stem, '/', '-');
    std::optional<VideoWriter> writer;
    for (int64_t done = 1; const auto own = watcher.next(observer_); ++done) {
      const auto& [frame, found] = *own;
      const ImageFile image = held_image(frame.pixels, fitting_name(stem, fmt::format("-{:06}.jpg", frame.number)));
      const Json place{{"file", watcher.name()}, {"frame", frame.number}, {"seconds", frame.seconds}};
      output_.add_instances(place, image, found.objects, found.doubt);
      if (is_stream) {
        output_.add_line(place, found.objects);
        output_.report.dropped_frames = frame.number / step + 1 - done;
      }
      if (options_.draw && !writer) writer.emplace(copy, watcher.frames_per_second() / step);
      if (writer) writer->add(output_.picture_with(image, found.objects));
      tell(task, static_cast<double>(done), watcher.frames() / step);
    }
    observer_.progress({task, 1});
    if (writer) writer->commit();
    add_counts(watcher.counts());
  }

 private:
  /// `total` is rough, and 0 where it is not known.
  void tell(const std::string& task, double done, double total) const {
    observer_.progress(
        {task, total > 0 ? std::min(1.0, done / total) : 0,
         total > 0 ? fmt::format("{:.0f}/{:.0f}", done, std::max(done, total)) : fmt::format("{:.0f} frames", done)});
  }

  void add_counts(const std::map<int, int64_t>& counts) const {
    for (const auto& [index, count] : counts) output_.report.track_counts.at(index).second += count;
  }

  const PredictOptions& options_;
  const Predictor& model_;
  PredictionOutput& output_;
  const Observer& observer_;
};

/// The images below a folder, in order, without hidden folders and the output folder.
std::vector<fs::path> images_below(const fs::path& folder, const fs::path& out, bool with_videos) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied);
       entry != fs::end(entry); ++entry) {
    if (!entry->is_directory(absent)) {
      if (is_image_name(entry->path()) || (with_videos && is_video_name(entry->path()))) files.push_back(entry->path());
    } else if (entry->path().filename().string().starts_with('.') || fs::equivalent(entry->path(), out, absent)) {
      entry.disable_recursion_pending();
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

PredictReport predict(const PredictOptions& options, const Observer& observer) {
  if (options.frame_step < 1)
    fail(Failure::usage, "bad-value", fmt::format("--every cannot be {}", options.frame_step), "give 1 or more");
  const bool of_a_stream = std::ranges::any_of(options.inputs, is_stream_name);
  if (of_a_stream && options.inputs.size() > 1)
    fail(Failure::usage, "bad-value", "a stream cannot be one of several inputs", "give it a command of its own");
  if (options.track && options.finding().with_doubt)
    fail(Failure::usage, "bad-value", "--track goes with neither --labels nor --rank", "leave one of them out");
  const auto model =
      open_predictor(weights_file_of(options.model, observer), options.choices, options.resources, observer);
  const std::vector<double> thresholds = class_thresholds_for(model->description(), options.finding());

  const Stopwatch watch;
  Diagnostics errors;
  std::set<fs::path> seen;
  std::vector<ImageFile> images;
  std::vector<fs::path> names;
  std::vector<std::pair<fs::path, fs::path>> videos;
  for (const auto& [file, name] : images_among(options.inputs, options.out, true)) {
    if (of_a_stream) {
      videos.emplace_back(file, "stream");
      break;
    }
    if (!seen.insert(fs::weakly_canonical(fs::absolute(file))).second) continue;
    if (is_video_name(file)) {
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

  PredictionOutput output(options, model->description(), {seen.begin(), seen.end()});
  output.report.threshold = threshold_for(model->description(), options.finding());
  for (size_t i = 0; i < thresholds.size(); ++i)
    output.report.class_thresholds.emplace_back(model->description().classes[i].name, thresholds[i]);
  for (const Class& own : options.track ? model->description().classes : std::vector<Class>())
    output.report.track_counts.emplace_back(own.name, 0);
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

std::vector<std::pair<fs::path, fs::path>> images_among(const std::vector<fs::path>& inputs, const fs::path& out,
                                                        bool with_videos) {
  std::vector<std::pair<fs::path, fs::path>> files;
  for (const fs::path& input : inputs) {
    if (is_stream_name(input) || !fs::is_directory(input)) {
      files.emplace_back(input, input.filename());
      continue;
    }
    const std::vector<fs::path> below = images_below(input, out, with_videos);
    if (below.empty()) {
      fail(Failure::refused, "no-images", fmt::format("there are no images in {}", input.string()),
           "give images, or folders of them", {.file = input});
    }
    for (const fs::path& file : below) files.emplace_back(file, file.lexically_relative(input));
  }
  return files;
}

}  // namespace lanner
