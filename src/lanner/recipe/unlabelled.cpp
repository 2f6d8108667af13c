#include "lanner/recipe/unlabelled.h"

#include <fmt/format.h>

#include <deque>
#include <set>

#include "lanner/base/ownership.h"
#include "lanner/base/stopwatch.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/checks/judged_pictures.h"
#include "lanner/imaging/draw.h"
#include "lanner/imaging/thumbnail.h"
#include "lanner/inference/hardware.h"
#include "lanner/predictions/image_inputs.h"
#include "lanner/video/frames.h"
#include "lanner/video/stream.h"

namespace lanner {
namespace {

constexpr double least_seconds_apart = 0.25;  ///< between the frames that are taken
constexpr double seconds_near = 1;            ///< so far from a frame that is like a judged picture, none is taken
constexpr double reading_share = 0.08;        ///< of a time limit, for videos

/// More could not be labelled in the run's time.
size_t most_pictures(const Job& job) {
  constexpr double most = 5000;
  const double seconds = job.recipe.length.seconds;
  return static_cast<size_t>(seconds > 0 ? std::min(most, seconds * (runs_on_cpu(job.resources) ? 1 : 10)) : most);
}

std::vector<Input> inputs_in(const TrainOptions& options, const Observer& observer) {
  const std::vector<fs::path> paths(options.load.unlabelled_paths.begin(), options.load.unlabelled_paths.end());
  for (const fs::path& path : paths) {
    if (std::error_code absent; fs::exists(path, absent) && !is_stream_name(path)) continue;
    fail(Failure::refused, "no-such-data",
         fmt::format("--unlabelled names {}, which is no file or folder", path.string()),
         "give pictures, videos or folders of them; or background or skip, for the dataset's own images with no labels",
         {.file = path});
  }
  return images_among(paths, options.out, observer, true);
}

class Gathering {
 public:
  Gathering(const TrainOptions& options, const Job& job, const Dataset& dataset, fs::path folder,
            const Observer& observer)
      : load_(within(options.load, options.resources)),
        job_(job),
        dataset_(dataset),
        folder_(std::move(folder)),
        observer_(observer),
        judged_(dataset, load_, observer) {
    for (const LabelledImage& image : dataset.find_split("train")->images) known_.insert(image.content_hash);
  }

  void add_stills(const std::vector<Input>& stills) {
    std::vector<DecodedImage> decoded;
    for (const Input& still : stills) decoded.push_back({{.path = still.file}});
    decode_all(decoded, dataset_.root / "--unlabelled", false, load_, observer_);
    for (const auto& [file, facts, hash, fault] : decoded) {
      if (fault) {
        add_place(unreadable_, {.file = file.path, .excerpt = fault->message});
      } else if (known_.contains(hash)) {
        ++copies_;
      } else if (const ImageFile* like = judged_.near(facts.thumbnail, hash)) {
        add_place(near_, {.file = file.path, .excerpt = "is like " + path_in(dataset_, *like)});
      } else {
        known_.insert(hash);
        pictures.push_back({.file = file, .content_hash = hash});
      }
    }
  }

  /// Up to `count` frames, evenly apart, as far as it gets in `seconds`.
  void add_video(const Input& video, size_t count, double seconds) {
    const Stopwatch watch;
    const ModelDescription& model = job_.recipe.model;
    const auto frames = open_recording(video.file, {.step = 1,
                                                    .range = model.pixel_range,
                                                    .threads = load_.threads,
                                                    .enough_side = model.tile > 0 ? 0 : 2 * model.size.long_side});
    const double apart = std::max(least_seconds_apart, frames->seconds() / static_cast<double>(count));
    std::deque<Frame> waiting;  // until it is known that no judged picture follows soon
    double next = 0, looked_at = -1, clear_from = 0;
    size_t taken = 0;
    const auto take_before = [&](double time) {
      for (; !waiting.empty() && waiting.front().seconds < time; waiting.pop_front(), ++taken)
        add_frame(video, waiting.front());
    };
    while (taken < count && watch.seconds() < seconds) {
      stop_if_asked(observer_);
      const std::optional<Frame> frame = frames->next(observer_);
      if (!frame) return take_before(INFINITY);
      const bool is_due = frame->seconds >= next;
      if (!is_due && frame->seconds < looked_at + apart / 8) continue;
      looked_at = frame->seconds;
      take_before(frame->seconds - seconds_near);
      const Place place{.file = video.file, .record = fmt::format("frame {}", frame->number)};
      if (judged_.near(thumbnail_of(frame->pixels), 0) != nullptr) {
        clear_from = frame->seconds + seconds_near;
        near_.count += std::ssize(std::exchange(waiting, {}));
      }
      if (!is_due) continue;
      next = std::max(next + apart, frame->seconds + apart / 2);
      frame->seconds < clear_from ? add_place(near_, place) : waiting.push_back(*frame);
      observer_.progress(
          {"reading " + video.name.string(), std::min(0.99, static_cast<double>(taken) / static_cast<double>(count))});
    }
  }

  void tell() const {
    const auto say = [&](Diagnostic one, const char* what) {
      one.message = fmt::format("left out {} {}", count_of(one.count, "unlabelled picture"), what);
      if (one.count > 0) observer_.diagnostic(one);
    };
    say(unreadable_, "that cannot be read");
    say(near_, "near a validation or test picture, so that those stay unseen");
    say({.code = "unlabelled-left-out", .severity = Severity::note, .count = copies_}, "that the run has already");
  }

  std::vector<LabelledImage> pictures;

 private:
  static void add_place(Diagnostic& kind, Place place) {
    ++kind.count;
    if (kind.examples.size() < 10) kind.examples.push_back(std::move(place));
  }

  void add_frame(const Input& video, const Frame& frame) {
    const std::string bytes = encode_picture(".jpg", frame.pixels, 92);
    const std::string digest = sha256(bytes);
    if (!known_.insert(content_hash_of(digest)).second) return void(++copies_);
    const fs::path file =
        folder_ / fitting_name(video.name.stem(), fmt::format("-{:06}-{}.jpg", frame.number, digest.substr(0, 8)));
    if (!folder_.empty()) write_output(file, bytes);
    pictures.push_back({.file = inspect_image(file, bytes), .content_hash = content_hash_of(digest)});
    pictures.back().file.encoding.file_bytes = std::ssize(bytes);
  }

  LoadOptions load_;
  const Job& job_;
  const Dataset& dataset_;
  fs::path folder_;
  const Observer& observer_;
  JudgedPictures judged_;
  std::set<uint64_t> known_;
  int64_t copies_ = 0;
  Diagnostic near_{.code = "unlabelled-left-out", .severity = Severity::note, .count = 0};
  Diagnostic unreadable_{.code = "unlabelled-unreadable",
                         .severity = Severity::warning,
                         .count = 0,
                         .help = "copy them again from their source"};
};

}  // namespace

std::vector<LabelledImage> unlabelled_pictures(const TrainOptions& options, const Job& job, const Dataset& dataset,
                                               const fs::path& folder, const Observer& observer) {
  std::vector<Input> stills, videos;
  for (const Input& input : inputs_in(options, observer)) (input.has_frames ? videos : stills).push_back(input);
  const size_t most = most_pictures(job);
  const size_t given = stills.size();
  Random(0, 0, "unlabelled").shuffle(stills);
  stills.resize(std::min(given, videos.empty() ? most : most / 2));
  if (stills.size() < given)
    observer.log(fmt::format("the run takes {} of the {}", format_count(std::ssize(stills)),
                             count_of(static_cast<int64_t>(given), "unlabelled picture")));
  Gathering gathering(options, job, dataset, folder, observer);
  gathering.add_stills(stills);
  const Stopwatch watch;
  const double seconds = job.recipe.length.seconds > 0 ? reading_share * job.recipe.length.seconds : INFINITY;
  for (size_t index = 0; index < videos.size() && gathering.pictures.size() < most && watch.seconds() < seconds;
       ++index) {
    const size_t left = videos.size() - index;
    gathering.add_video(videos[index], (most - gathering.pictures.size() - 1) / left + 1,
                        std::max(seconds_near, (seconds - watch.seconds()) / static_cast<double>(left)));
    observer.progress({"reading " + videos[index].name.string(), 1});
  }
  gathering.tell();
  if (gathering.pictures.empty()) {
    fail(Failure::refused, "no-images", "--unlabelled has no picture that the run may learn from",
         "give pictures that the dataset does not have, or leave the option out");
  }
  std::ranges::sort(gathering.pictures, {}, &LabelledImage::content_hash);
  return std::move(gathering.pictures);
}

}  // namespace lanner
