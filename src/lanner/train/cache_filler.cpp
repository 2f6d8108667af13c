#include "lanner/train/cache_filler.h"

#include <fmt/format.h>

#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr const char* slow_without_cache =
    "features are computed each time that they are needed, which is many times slower";

}  // namespace

bool CacheFiller::any_rank(bool own) const { return std::ranges::count(run_.team.gather(own ? "yes" : ""), "yes") > 0; }

int64_t CacheFiller::work_through(const Work& work, int64_t first, int64_t stride) {
  using Finder = Prefetcher<ViewFeatures::Finding>;
  const SizeRule size = run_.job.recipe.model.size;
  auto source = [&, index = first]() mutable -> std::optional<Finder::Request> {
    if (index >= work.count) return std::nullopt;
    const Composition view = work.view(std::exchange(index, index + stride));
    Finder::Request request{0, 3 * pixel_count(view.pieces[0].placement.canvas),
                            [&, view] { return features_.look(view, work.use); }};
    for (const Composition::Piece& piece : view.pieces)
      request.working_bytes =
          std::max(request.working_bytes, sample_bytes(piece.image->file, size, view.augmentations));
    return request;
  };
  Finder finder(std::move(source), {run_.state.plan.workers, static_cast<size_t>(run_.state.plan.workers) + 1,
                                    run_.state.plan.loader_bytes});
  const Stopwatch watch;
  int64_t computed = 0;
  int64_t done = 0;
  for (; done < work.count; done += stride) {
    stop_if_asked(run_.observer);
    const auto finding = done + first < work.count ? std::optional(finder.next()) : std::nullopt;
    const bool is_missing = finding && !finding->pixels.empty();
    if (work.is_too_late_for) {
      const bool stops = is_missing && done >= fewest_views && (features_.refusal() || work.is_too_late_for(done));
      if (any_rank(stops)) break;
    }
    if (!finding) continue;
    recoveries_.within_memory("computing features", [&] { unstored_ += features_.store(*finding) ? 0 : 1; });
    if (!is_missing) continue;
    const double each = watch.seconds() / static_cast<double>(++computed);
    run_.observer.progress({work.task, static_cast<double>(done) / static_cast<double>(work.count),
                            fmt::format("{}/{}", done + 1, work.count),
                            each * static_cast<double>(work.count - done - 1) / static_cast<double>(stride)});
  }
  if (computed > 0) run_.observer.progress({work.task, 1});
  return std::min(done, work.count);
}

int64_t CacheFiller::share_out(Work work) {
  Team& team = run_.team;
  unstored_ = 0;
  work.count = work_through(work, team.rank(), team.size());
  if (team.size() == 1) return work.count;
  // Each rank now finds the others' files, or computes them too if it has a cache of its own.
  team.wait();
  unstored_ = 0;
  work.is_too_late_for = nullptr;
  return work_through(work, 0, 1);
}

CacheFiller::Work CacheFiller::training_work(double ending_seconds) const {
  const Views& views = features_.views();
  const Recipe& recipe = run_.job.recipe;
  const RunState& state = run_.state;
  Work work{"computing features", views.count(), [&](int64_t index) { return views.view(index); }};
  if (recipe.length.seconds > 0) {
    const bool is_new = state.now.step == state.origin.step || state.views == 0;
    if (!is_new) work.count = state.views;
    const double now = run_.clock.seconds();
    const double first_end = std::lerp(now, recipe.length.seconds - ending_seconds, first_views_share);
    const double later_end = std::lerp(is_new ? state.origin.seconds : now, recipe.length.seconds, later_views_share);
    work.is_too_late_for = [=, this](int64_t index) {
      const bool is_first = index < std::ssize(run_.job.training().images);
      return run_.clock.seconds() > (is_first ? first_end : std::min(first_end, later_end));
    };
  } else if ((recipe.length.steps - state.now.step) * recipe.batch < 4 * views.count()) {
    // So short a run does not come to every view. A batch after its last step judges the weights.
    std::set<int64_t> drawn;
    for (int64_t position = state.now.step * recipe.batch; position < (recipe.length.steps + 1) * recipe.batch;
         ++position) {
      const Composition sample = views.crop(position);
      drawn.insert(sample.crop->view);
      for (const Composition::Patch& patch : sample.patches) drawn.insert(patch.crop.crop->view);
    }
    work.count = std::ssize(drawn);
    work.view = [&, indices = std::vector(drawn.begin(), drawn.end())](int64_t index) {
      return views.view(indices[index]);
    };
  }
  return work;
}

int64_t CacheFiller::fill_for_teaching(int64_t wanted) {
  const Recipe& recipe = run_.job.recipe;
  RunState& state = run_.state;
  const bool is_timed = recipe.length.seconds > 0;
  // So short a run does not come to every image, and computes what it needs.
  if (!is_timed && (recipe.length.steps - state.now.step) * recipe.batch < wanted) return wanted;
  Work work{"computing the teacher's features", wanted, [&](int64_t index) { return features_.views().view(index); }};
  if (is_timed) {
    if (state.now.step > state.origin.step) work.count = std::min(wanted, state.views);
    const double end = std::lerp(run_.clock.seconds(), recipe.length.seconds, teaching_share);
    work.is_too_late_for = [=, this](int64_t) { return run_.clock.seconds() > end; };
  }
  for (int64_t index = 0; index < work.count; ++index) features_.keep(work.view(index), work.use);
  state.views = share_out(work);
  if (is_timed && any_rank(features_.refusal().has_value()))
    state.views = run_.team.broadcast(std::min(state.views, features_.stored_count()));
  if (const auto& refusal = features_.refusal()) {
    note_refusal(*refusal, is_timed ? "the teacher helps with fewer images" : slow_without_cache);
  }
  return state.views;
}

void CacheFiller::note_refusal(const std::string& refusal, std::string_view consequence) {
  recoveries_.note_own(
      {run_.state.now.step, "features-not-stored",
       fmt::format(
           "{}, so {}; free some space, raise LANNER_FEATURE_CACHE_LIMIT, or set LANNER_CACHE to another folder",
           refusal, consequence)});
}

double CacheFiller::fill(double ending_seconds) {
  const Job& job = run_.job;
  const Split* split = job.validation();
  const int64_t judged = split != nullptr ? std::ssize(split->images) : 0;
  judges_in_8_bits_ = !any_rank(!features_.has_8_bits());
  const Work validation{"computing validation features", judges_exactly(job, judges_in_8_bits_) ? judged : 0,
                        [&](int64_t index) { return plain_view(split->images[index], job.recipe.model.size); },
                        ViewUse::judging};
  const Work rounded{"computing validation features in 8 bits", judges_in_8_bits_ ? judged : 0, validation.view,
                     ViewUse::judging_in_8_bits};
  const Work training = training_work(ending_seconds);
  for (const Work* work : {&validation, &rounded, &training}) {
    for (int64_t index = 0; index < work->count; ++index) features_.keep(work->view(index), work->use);
  }
  // A full cache should rather hold what every step needs, but a time limit must first allow for the evaluation.
  const bool is_timed = job.recipe.length.seconds > 0;
  if (!is_timed) share_out(training);
  share_out(validation);
  int64_t unstored = unstored_;
  share_out(rounded);
  unstored += unstored_;
  const double evaluation_seconds = run_.forecast.validation_views_seconds * static_cast<double>(unstored) /
                                    static_cast<double>(std::max<int64_t>(1, validation.count + rounded.count));
  run_.state.views = is_timed ? share_out(training) : features_.views().count();
  const int64_t images = std::ssize(job.training().images);
  if (any_rank(features_.refusal().has_value())) run_.state.views = std::max(run_.state.views, images);
  features_.views().use_first(run_.state.views);

  if (const auto& refusal = features_.refusal()) {
    const bool has_enough = is_timed && features_.stored_count() > images + validation.count + rounded.count;
    note_refusal(*refusal, has_enough ? "the run has fewer views to learn from" : slow_without_cache);
  }
  if (run_.state.views < images) {
    run_.observer.diagnostic(
        {.code = "images-not-used",
         .severity = Severity::warning,
         .message = fmt::format("the run has features for only {} of its {}, and trains on those",
                                format_count(run_.state.views), count_of(images, "training image")),
         .help = "give a longer --time or a smaller --size; the features so far are kept for the next run"});
  }
  return evaluation_seconds;
}

}  // namespace lanner
