#include "lanner/train/verdict.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"

namespace lanner {

std::string divergence_help(const Recipe& recipe) {
  const double usual = default_rate(recipe);
  if (recipe.lr <= usual)
    return fmt::format("look at the images that are named, or train into a new folder with --lr {:.2g}",
                       recipe.lr / 10);
  return fmt::format("--lr {:g} is {:.3g} times the default of {:g}: leave it out, and train into a new folder",
                     recipe.lr, recipe.lr / usual, usual);
}

void judge_run(const Job& job, const RunState& state, std::optional<double> ap50, const Observer& observer) {
  if (ap50 ? *ap50 >= 0.01 : state.updates > 0 && state.guard.recent_loss < 0.9 * state.guard.first_loss) return;
  const Recipe& recipe = job.recipe;
  const std::string evidence =
      ap50 ? fmt::format("its best AP50 is {:.3f}", *ap50)
           : fmt::format("its loss went from {:.3g} to {:.3g}", state.guard.first_loss, state.guard.recent_loss);
  const double times_default = recipe.lr * state.rate_scale / default_rate(recipe);
  if (state.rollbacks > 0 || times_default > 30 || state.updates == 0) {
    const std::string cause = state.rollbacks > 0  ? "diverged, and learned nothing after it was rolled back"
                              : state.updates == 0 ? "had no step that could be applied"
                                                   : "learned nothing at so high a learning rate";
    fail(Failure::diverged, "diverged", fmt::format("the run {}: {}", cause, evidence), divergence_help(recipe));
  }

  std::vector<std::string> reasons;
  if (state.updates < 200)
    reasons.push_back(fmt::format("it had only {}, and a detector needs hundreds", count_of(state.updates, "step")));
  if (recipe.weights == "none" && recipe.entry->has_imagenet_backbone())
    reasons.emplace_back("it started from scratch, which takes far longer than from --weights imagenet");
  if (times_default > 3 || times_default < 0.1)
    reasons.push_back(fmt::format("its learning rate is {:.2g} times the default", times_default));
  if (reasons.empty())
    reasons.emplace_back(
        "the labels may be misplaced, or the objects too small for --size: look at `lanner check DATA --preview DIR`");
  observer.diagnostic({.code = "learned-nothing",
                       .severity = Severity::warning,
                       .message = "the model has learned nothing yet: " + evidence,
                       .help = fmt::format("{}", fmt::join(reasons, "; "))});
}

}  // namespace lanner
