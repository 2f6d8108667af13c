#include "lanner/labelling/assistant.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"

namespace lanner {
namespace {

// It starts after so many training pictures with objects. A crowded one counts for up to three.
constexpr int64_t fewest_to_learn = 6;
constexpr int64_t objects_as_a_picture = 4;
// A save waits for one round to end, and is learned in the next. These keep the two within a minute.
constexpr double feature_seconds = 6;
constexpr double judged_feature_seconds = 2;
constexpr double learning_seconds = 13;
constexpr size_t most_learned = 1000;
constexpr size_t most_judged = 100;
constexpr double share_while_learning = 0.25;  ///< of the usual candidates

}  // namespace

std::string advice_on(std::span<const CurvePoint> curve, int64_t judged) {
  constexpr int64_t fewest_judged = 8;
  constexpr double clear_gain = 0.02;
  const auto mean_ap = [&](double from, double to) -> std::optional<double> {
    double sum = 0, count = 0;
    for (const auto& [pictures, ap] : curve) {
      const double share = static_cast<double>(pictures) / static_cast<double>(curve.back().pictures);
      if (share <= from || share > to) continue;
      sum += ap;
      ++count;
    }
    return count > 0 ? std::optional(sum / count) : std::nullopt;
  };
  const auto before = mean_ap(0.4, 0.7);
  if (judged < fewest_judged || !before) return "It is too early to tell whether more labels help. Keep going.";
  if (mean_ap(0.85, 1).value_or(0) - *before >= clear_gain) return "The model is still improving, so more labels help.";
  // Some hundreds of pictures nearly always help, and a few dozen validation pictures cannot show a small gain.
  if (judged < 4 * fewest_judged)
    return "The latest pictures brought no clear gain, but there are too few validation pictures to be sure.";
  return "The latest pictures brought little. Train the final model, or add pictures of another kind.";
}

Assistant::Assistant(Project& project, Queue& queue, const LabelOptions& options, const Observer& observer)
    : project_(project),
      queue_(queue),
      options_(options),
      observer_(observer),
      first_save_(project.last_save()),
      lacking_(fewest_to_learn),
      thread_([this] { run(); }) {}

Assistant::~Assistant() { stops_ = true; }

Json Assistant::state_json() const {
  const std::string pictures = count_of(learned_from_, "picture");
  const auto [state, message] =
      !failure_.empty()   ? std::pair("failed", "There are no drafts, but labelling goes on: " + failure_)
      : is_learning_      ? std::pair("learning", round_ > 0 ? "Drafts have learned from " + pictures + "."
                                                             : "The first drafts are on their way.")
      : learned_from_ > 0 ? std::pair("ready", "Drafts have learned from " + pictures + ".")
                          : std::pair("waiting", fmt::format("Drafts begin after about {} with objects.",
                                                             count_of(std::max<int64_t>(1, lacking_), "more picture")));
  Json curve = Json::array();
  for (const CurvePoint& point : project_.curve()) curve.push_back({{"pictures", point.pictures}, {"ap", point.ap}});
  return {{"state", state},
          {"message", message},
          {"learned_from", learned_from_},
          {"learned_change", learned_changes_},
          {"ap50", or_null(ap50_)},
          {"ap", or_null(ap_)},
          {"judged_on", judged_on_},
          {"curve", curve},
          {"advice", ap_ ? advice_on(project_.curve(), judged_on_) : ""}};
}

void Assistant::await_drafts(Candidate& candidate, Queue::Lock& lock) {
  candidate.is_wanted = true;
  drafted_.wait_for(lock, std::chrono::seconds(3), [&] { return !can_draft_ || candidate.drafted.round > 0; });
}

void Assistant::run() {
  ::setpriority(PRIO_PROCESS, 0, 10);  // on Linux, of this thread alone; those that it starts inherit that
  while (!stops_) {
    try {
      if (std::optional<Lesson> lesson = next_lesson()) {
        learn(std::move(*lesson));
      } else if (!tend_candidates(1)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    } catch (const Error& error) {
      if (error.failure() != Failure::stopped || !stops_)
        note_failure(fmt::format("{}; {}", error.what(), error.diagnostics()[0].help));
    } catch (const std::exception& error) {
      note_failure(error.what());
    }
  }
  model_.reset();
}

/// It tries again at the next change.
void Assistant::note_failure(const std::string& message) {
  model_.reset();
  const std::scoped_lock lock(project_.mutex);
  can_draft_ = is_learning_ = has_more_ = false;
  drafted_.notify_all();
  if (std::exchange(failure_, message) == message) return;
  observer_.diagnostic({.code = "no-drafts",
                        .severity = Severity::warning,
                        .message = "the drafting model cannot learn: " + message,
                        .help = "labelling goes on without drafts, and it tries again after the next picture"});
}

std::optional<Assistant::Lesson> Assistant::next_lesson() {
  const std::scoped_lock lock(project_.mutex);
  is_learning_ = false;
  if (rests_ || (tried_changes_ == project_.changes() && !has_more_)) return std::nullopt;
  tried_changes_ = project_.changes();
  has_more_ = false;
  std::vector<const Picture*> confirmed;
  for (const auto& [id, picture] : project_.pictures()) {
    if (picture.is_confirmed() && picture.split != "test") confirmed.push_back(&picture);
  }
  // Those from before the start are in a random order, so that any first few are a fair sample.
  std::ranges::sort(confirmed, std::greater(),
                    [&](const Picture* one) { return std::pair(std::max(one->saved_at, first_save_), one->id); });
  Lesson lesson{{.root = project_.folder(),
                 .classes = project_.classes(),
                 .splits = {{"train"}},
                 .pixel_range = project_.pixel_range()},
                {},
                tried_changes_};
  lacking_ = fewest_to_learn;
  for (const Picture* picture : confirmed) {
    const bool is_judged = picture->split == "val";
    std::vector<LabelledImage>& images = is_judged ? lesson.judged : lesson.dataset.splits[0].images;
    if (images.size() == (is_judged ? most_judged : most_learned)) continue;
    images.push_back({{project_.file_of(*picture)}, picture->objects, picture->copy_hash});
    if (is_judged) continue;
    lacking_ -= std::min<int64_t>(3, (std::ssize(picture->objects) + objects_as_a_picture - 1) / objects_as_a_picture);
    lesson.new_count += picture->saved_at > first_save_ ? 1 : 0;
  }
  is_learning_ = lacking_ <= 0;
  return is_learning_ ? std::optional(std::move(lesson)) : std::nullopt;
}

std::vector<LabelledImage> Assistant::with_features(std::vector<LabelledImage> images, bool to_learn, double seconds) {
  const Stopwatch watch;
  for (int64_t ready = 0; const LabelledImage& image : images) {
    while (!stops_ && !model_->has_features(image, to_learn) &&
           (watch.seconds() < seconds || (to_learn && ready < 4))) {
      model_->compute_features(image);
      while (!stops_ && tend_candidates(share_while_learning) && watch.seconds() < seconds) {
      }
    }
    ready += image.objects.empty() ? 0 : 1;
  }
  std::erase_if(images, [&](const LabelledImage& image) { return !model_->has_features(image, to_learn); });
  return images;
}

void Assistant::learn(Lesson lesson) {
  for (std::vector<LabelledImage>* images : {&lesson.dataset.splits[0].images, &lesson.judged}) {
    std::erase_if(*images, [&](LabelledImage& image) {
      return !Findings().attempt([&] {
        if (!headers_.contains(image.content_hash)) headers_[image.content_hash] = inspect_image(image.file.path);
        const fs::path path = image.file.path;
        (image.file = headers_[image.content_hash]).path = path;
      });
    });
  }
  if (lesson.dataset.splits[0].images.empty()) return;
  if (!model_ || !model_->suits(lesson.dataset)) {
    Observer listener = observer_;
    listener.stop_requested = [this] { return stops_.load(); };
    model_ = std::make_unique<Drafter>(lesson.dataset, options_, std::move(model_), listener);
  }
  const std::vector<LabelledImage>& all = lesson.dataset.splits[0].images;
  std::vector<LabelledImage> images = with_features(all, true, feature_seconds);
  const int64_t count = std::ssize(images);
  const bool has_the_new = std::ranges::all_of(std::span(all).first(std::min(lesson.new_count, all.size())),
                                               [&](const auto& image) { return model_->has_features(image, true); });
  if (stops_) return;
  model_->learn(std::move(images), learning_seconds, [&] {
    tend_candidates(share_while_learning);
    return !stops_;
  });
  std::vector<LabelledImage> judged = with_features(lesson.judged, false, judged_feature_seconds);
  if (stops_) return;
  const int64_t judged_count = std::ssize(judged);
  const bool has_all = count == std::ssize(all) && judged.size() == lesson.judged.size();
  const Metrics metrics = judged.empty() ? Metrics() : model_->judge(std::move(judged));
  {
    const std::scoped_lock lock(project_.mutex);
    ++round_;
    can_draft_ = true;
    failure_.clear();
    queue_.retire_dullest();
  }
  for (const Stopwatch watch; !stops_ && watch.seconds() < 3 && tend_candidates(1);) {
  }
  const std::scoped_lock lock(project_.mutex);
  has_more_ = !has_all || model_->wants_more();
  if (has_the_new) learned_changes_ = lesson.changes;
  learned_from_ = count;
  judged_on_ = judged_count;
  ap_ = metrics.ap();
  ap50_ = metrics.ap50();
  // A model that is catching up after a restart would spoil the curve.
  const bool is_fair = has_all && (project_.curve().empty() || first_save_ == 0 || !has_more_);
  if (ap_ && is_fair) Findings().attempt([&] { project_.add_to_curve({count, *ap_}); });
}

bool Assistant::tend_candidates(double share) {
  Queue::Lock lock(project_.mutex);
  can_draft_ = model_ && model_->has_learned() && round_ > 0;
  // First those that are awaited, then those with old drafts, which take little time, and then the rest.
  const auto urgency = [](const Candidate& one) {
    return std::tuple(one.is_wanted, one.drafted.round > 0, -one.arrival);
  };
  std::shared_ptr<Candidate> chosen;
  for (const auto& [id, one] : queue_.candidates()) {
    if (can_draft_ && one->drafted.round < round_ && (!chosen || urgency(*one) > urgency(*chosen))) chosen = one;
  }
  if (!chosen) return queue_.top_up(share, lock);
  lock.unlock();
  Drafted drafted = model_->draft(chosen->examined.image);
  lock.lock();
  drafted.round = round_;
  chosen->drafted = std::move(drafted);
  drafted_.notify_all();
  return true;
}

}  // namespace lanner
