#include "lanner/api/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lanner/api/image_inputs.h"
#include "lanner/api/open_model.h"
#include "lanner/api/prediction_output.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/stopwatch.h"
#include "lanner/imaging/decode.h"
#include "lanner/imaging/draw.h"
#include "lanner/video/video.h"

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
    for (size_t first = 0; first < images.size(); first += images_at_once) {
      const auto part = images.subspan(first, std::min(images_at_once, images.size() - first));
      // Copies get their names in the inputs' order, whichever is done first.
      std::vector<fs::path> copies;
      for (size_t i = 0; options_.draw && i < part.size(); ++i)
        copies.push_back(output_.picture_name(names[first + i], part[i]));
      const auto results = find(part, "predicting", first, static_cast<double>(images.size()),
                                [&](size_t i, const ImageDetections& own) {
                                  if (options_.draw && !own.unreadable)
                                    output_.add_picture(copies[i], part[i], own.objects);
                                });
      for (size_t i = 0; i < part.size(); ++i) {
        if (const auto& unreadable = results[i].unreadable) {
          errors.push_back(unreadable->diagnostics()[0]);
          continue;
        }
        output_.add_instances({{"file", part[i].path.string()}}, part[i], results[i].objects, results[i].doubt);
      }
    }
  }

  void look_at_video(const fs::path& file, const fs::path& name) const {
    constexpr size_t frames_at_once = 8;
    VideoReader reader(file);
    const fs::path copy = output_.unused_name(name, ".mp4");
    const double rate = reader.frames_per_second();
    const std::string task = "predicting " + file.filename().string();
    std::optional<VideoWriter> writer;
    if (options_.draw) writer.emplace(copy, rate / options_.frame_step);
    std::vector<ImageFile> frames;
    std::vector<int64_t> numbers;
    const auto flush = [&] {
      if (frames.empty()) return;
      const auto results = find(frames, task, numbers[0] / options_.frame_step, reader.frames() / options_.frame_step);
      for (size_t i = 0; i < frames.size(); ++i) {
        output_.add_instances(
            {{"file", file.string()}, {"frame", numbers[i]}, {"seconds", static_cast<double>(numbers[i]) / rate}},
            frames[i], results[i].objects, results[i].doubt);
        if (writer) writer->add(output_.picture_with(frames[i], results[i].objects));
      }
      frames.clear();
      numbers.clear();
    };
    const std::string stem = flat_name(copy.lexically_relative(options_.out).replace_extension());
    for (int64_t number = 0;; ++number) {
      const cv::Mat frame = reader.next(observer_);
      if (frame.empty()) break;
      if (number % options_.frame_step != 0) continue;
      frames.push_back(held_image(frame, fitting_name(stem, fmt::format("-{:06}.jpg", number))));
      numbers.push_back(number);
      if (frames.size() == frames_at_once) flush();
    }
    flush();
    observer_.progress({task, 1});
    if (writer) writer->commit();
  }

 private:
  static std::string flat_name(std::string name) {
    std::ranges::replace(name, '/', '-');
    return name;
  }

  /// `before` of about `total` images have been done. `watch` sees each result as it comes.
  std::vector<ImageDetections> find(std::span<const ImageFile> images, const std::string& task, size_t before,
                                    double total,
                                    const std::function<void(size_t, const ImageDetections&)>& watch = nullptr) const {
    Observer overall = observer_;
    overall.progress = [&](const Progress& own) {
      const double done = static_cast<double>(before) + own.fraction * static_cast<double>(images.size());
      observer_.progress({task, total > 0 ? std::min(1.0, done / total) : 0,
                          fmt::format("{:.0f}/{:.0f}", done, std::max(done, total))});
    };
    std::vector<ImageDetections> results(images.size());
    detect_each_image(model_, images, options_.finding(), overall, [&](size_t index, ImageDetections own) {
      if (watch) watch(index, own);
      results[index] = std::move(own);
    });
    return results;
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
    if (!fs::is_directory(input)) {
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
