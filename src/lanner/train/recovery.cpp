#include "lanner/train/recovery.h"

#include <fmt/format.h>

#include "lanner/base/ownership.h"
#include "lanner/base/units.h"
#include "lanner/inference/fallbacks.h"
#include "lanner/machine/probe.h"
#include "lanner/runtime/device.h"

namespace lanner {
namespace {

/// Recoveries past this many are still logged, but no longer carried in every checkpoint.
constexpr size_t most_recorded = 1000;

bool is_readable(const ImageFile& image) {
  try {
    inspect_image(image.path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

double RunContext::epochs() const {
  return static_cast<double>(state.now.step * job.recipe.batch) / static_cast<double>(job.training().images.size());
}

LogRow& RunContext::log_row() {
  const auto step = static_cast<double>(state.now.step);
  if (state.log.empty() || state.log.back().at("step") != step) {
    state.log.push_back({{"step", step},
                         {"epoch", epochs()},
                         {"seconds", clock.seconds()},
                         {"memory_bytes", static_cast<double>(resident_bytes())}});
    if (state.plan.device != "cpu") state.log.back()["device_bytes"] = static_cast<double>(budget.peak_bytes());
  }
  return state.log.back();
}

void RunContext::write_log() {
  if (may_replace(files.metrics())) return write_output(files.metrics(), log_csv(state.log));
  warn_once({.code = "not-lanners-file",
             .severity = Severity::warning,
             .message = fmt::format("{} is not updated, since another program has saved it", files.metrics().string()),
             .help = "move it away, and the run writes its own again",
             .examples = {{.file = files.metrics()}}});
}

void RunContext::warn_once(const Diagnostic& warning) {
  if (warned_codes.insert(warning.code).second) observer.diagnostic(warning);
}

Recoveries::Recoveries(RunContext& run, int64_t reserve_bytes, std::function<void()> drop_loader)
    : run_(run), reserve_bytes_(reserve_bytes), drop_loader_(std::move(drop_loader)) {}

void Recoveries::note(Recovery recovery) {
  run_.observer.diagnostic({.code = recovery.kind,
                            .severity = Severity::warning,
                            .message = recovery.message,
                            .examples = places_of(recovery.files)});
  if (run_.state.recoveries.size() < most_recorded) run_.state.recoveries.push_back(std::move(recovery));
}

void Recoveries::note_own(Recovery recovery) {
  if (run_.team.leads()) return note(std::move(recovery));
  recovery.message.insert(0, fmt::format("rank {}: ", run_.team.rank()));
  unshared_.push_back(std::move(recovery));
}

void Recoveries::share() {
  for (const std::string& text : run_.team.gather(json_text(recoveries_json(std::exchange(unshared_, {})), -1))) {
    for (Recovery& recovery : recoveries_from_json(Json::parse(text))) note(std::move(recovery));
  }
}

void Recoveries::within_memory(std::string_view what, const std::function<void()>& work, const Shrink& shrink,
                               int64_t more_reserve_bytes) {
  const auto on_the_device = [&] {
    int tries = 0;
    const auto warning = with_fallbacks(run_.learner.parameters().device(), run_.state.plan.execution,
                                        run_.job.resources.fixes_precision(), [&] {
                                          if (tries++ > 0) drop_loader_();
                                          work();
                                        });
    if (warning) note_own({run_.state.now.step, warning->code, fmt::format("in {}, {}", what, warning->message)});
  };
  // The smallest plan gets a second try, with all that the budget has. Another program may also have let go by then.
  for (int spare_tries = 1;;) {
    run_.budget.enforce(reserve_bytes_ + more_reserve_bytes, cornered_.contains(what) ? Margin::none : Margin::part);
    if (has_memory_for(on_the_device)) return;
    drop_loader_();
    const std::optional<Plan> smaller = shrink ? shrink() : std::nullopt;
    if (!smaller) cornered_.emplace(what);
    if (!smaller && spare_tries-- == 0) {
      fail(Failure::machine, "out-of-memory",
           fmt::format("{} ran out of memory under the smallest plan, with a budget of {}", what,
                       format_bytes(run_.budget.bytes())),
           "free some memory or raise --memory, then run the same command again");
    }
    note_own({run_.state.now.step, "memory-recovered",
              fmt::format("{} ran out of memory after step {}, and is done again{}", what, run_.state.now.step,
                          smaller ? " with this plan: " + describe(*smaller) : "")});
  }
}

void Recoveries::leave_out(const ImageFile& image, const Error& error) {
  constexpr size_t probes = 8;
  std::vector<const ImageFile*> images;
  for (const Split& split : run_.job.dataset->splits) std::ranges::copy(files_of(split), std::back_inserter(images));
  std::set<const ImageFile*> failing{&image};
  for (size_t i = 0; i < probes; ++i) {
    const ImageFile* other = images[i * images.size() / probes];
    if (!left_out_.contains(other) && !is_readable(*other)) failing.insert(other);
  }
  const bool is_new = !left_out_.contains(&image);
  const bool too_many = is_new && left_out_.size() >= std::max<size_t>(1, images.size() / 20);
  if (failing.size() > 2 || too_many) {
    fail(Failure::stopped, "data-unavailable", fmt::format("several images can no longer be read: {}", error.what()),
         "bring the dataset back, then run the same command again", {.file = image.path});
  }
  left_out_.insert(&image);
  if (is_new)
    note_own({run_.state.now.step,
              "image-left-out",
              fmt::format("going on without an image: {}", error.what()),
              {image.path}});
}

}  // namespace lanner
