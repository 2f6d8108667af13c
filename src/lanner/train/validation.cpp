#include "lanner/train/validation.h"

#include <fmt/format.h>

#include "lanner/inference/evaluation.h"
#include "lanner/metrics/summary.h"
#include "lanner/train/records.h"
#include "lanner/train/view_features.h"

namespace lanner {
namespace {

constexpr const char* record_key = "lanner_evaluation";

void drop_unshown_curves(Metrics& metrics, Mistakes* mistakes) {
  std::vector<ClassMetrics*> classes;
  for (ClassMetrics& one : metrics.classes) classes.push_back(&one);
  std::ranges::stable_sort(classes, {}, [](const ClassMetrics* one) { return one->ap.value_or(2); });
  for (size_t i = most_stored_curves; i < classes.size(); ++i) {
    classes[i]->precisions = {};
    if (mistakes != nullptr) mistakes->classes[classes[i] - metrics.classes.data()].f1_percents = {};
  }
}

}  // namespace

BestWeights::BestWeights(fs::path file) : file_(std::move(file)) {
  try {
    const SafetensorsReader reader(file_);
    if (!reader.verify()) return;
    const Json json = Json::parse(reader.metadata().at(record_key));
    record_ = {
        {json.at("step"), json.at("seconds")}, json.at("ap"), json.at("ap50"), json.at("metrics"), json.at("details")};
    if (json.contains("whole")) record_->evaluation = evaluation_from(json["whole"]);
  } catch (const std::exception&) {
    record_.reset();  // the next evaluation writes the file anew
  }
}

void BestWeights::offer(const Parameters& weights, const ModelDescription& description, const Evaluation& evaluation,
                        Moment now) {
  const Metrics& metrics = evaluation.main();
  const double ap = metrics.ap().value_or(0);
  if (record_ && ap < record_->ap) return;
  Record record{record_ && ap == record_->ap ? record_->at : now,
                ap,
                metrics.ap50().value_or(0),
                metrics_json(evaluation),
                details_json(evaluation, class_names(description.classes)),
                evaluation};
  auto& [by_shape, mistakes] = *record.evaluation;
  for (auto& [shape, own] : by_shape)
    drop_unshown_curves(own, shape == &box_shape() && mistakes && !mistakes->classes.empty() ? &*mistakes : nullptr);
  Json json{{"step", record.at.step},
            {"seconds", record.at.seconds},
            {"ap", record.ap},
            {"ap50", record.ap50},
            {"metrics", record.metrics},
            {"details", record.details},
            {"whole", stored_json(*record.evaluation)}};
  Metadata metadata{{record_key, json_text(std::exchange(json, {}), -1)}};
  save_weights(file_, stored_tensors(weights), description, std::move(metadata));
  record_ = std::move(record);
}

void Validator::make_up_for_lost_weights() {
  const bool has_figures = std::ranges::any_of(run_.state.log, [](const LogRow& row) { return row.contains("AP"); });
  if (run_.job.validation() == nullptr || !run_.team.broadcast(has_figures && !best())) return;
  run_.state.evaluated = {};
  recoveries_.note({run_.state.now.step,
                    "best-weights-lost",
                    fmt::format("{} is missing or damaged, so the best weights are chosen from step {} on",
                                run_.files.best().string(), run_.state.now.step),
                    {run_.files.best()}});
}

bool Validator::is_due(double ending_seconds) const {
  const Split* validation = run_.job.validation();
  const int64_t steps = run_.state.now.step - run_.state.evaluated.step;
  if (validation == nullptr || steps == 0) return false;
  if (run_.state.progress >= 1) return true;
  // Under a time limit, the last evaluation must not be crowded out by one just before it.
  if (run_.job.recipe.length.seconds > 0 && run_.clock.seconds() + 3 * ending_seconds > run_.job.recipe.length.seconds)
    return false;
  if (run_.job.controls.eval_every) return run_.job.controls.eval_every->has_passed(run_.state.evaluated, run_.now());
  if (run_.job.controls.patience.has_passed(run_.state.evaluated, run_.now())) return true;
  // The first comes early, to show whether the model learns at all.
  constexpr int64_t steps_to_the_first = 500;
  const int64_t fewest = run_.job.recipe.spec->recipe.fewest_steps_between_evaluations;
  return steps >= (run_.state.evaluated.step == 0 ? std::min(fewest, steps_to_the_first) : fewest) &&
         steps * run_.job.recipe.batch >= 8 * std::ssize(validation->images) &&
         run_.state.progress - run_.state.evaluated_progress >= 0.05;
}

bool Validator::is_out_of_patience() const {
  return best() && run_.state.evaluated.step > run_.state.origin.step &&
         run_.job.controls.patience.has_passed(best()->at, run_.state.evaluated);
}

std::optional<Validator::Verdict> Validator::verdict_of_all(const MakeLoader& loader) {
  const Split& split = *run_.job.validation();
  const ModelDescription& model = run_.job.recipe.model;
  Plan plan = run_.state.plan;
  plan.micro_batch = std::min(plan.micro_batch, most_images_);
  const auto shrink = [&]() -> std::optional<Plan> {
    if (plan.micro_batch == 1) return std::nullopt;
    most_images_ = plan.micro_batch = (plan.micro_batch + 1) / 2;
    return plan;
  };
  const PredictorOptions options{
      [&](const ImageFile& image, const Error& error) { recoveries_.leave_out(image, error); }};
  std::optional<Evaluator> own;
  try {
    recoveries_.within_memory(
        "evaluation",
        [&] {
          plan.execution = run_.state.plan.execution;
          Inference inference{run_.learner.result(), model, plan, options};
          inference.loader = loader;
          own.emplace(evaluate_share(inference, split, model.classes, run_.observer, run_.job.tiles));
        },
        shrink, run_.evaluator_bytes);
  } catch (const Error& error) {
    if (error.failure() != Failure::machine || error.diagnostics()[0].code == "device-failed") throw;
    recoveries_.note_own({run_.state.now.step, "evaluation-skipped", error.what()});
  }
  recoveries_.share();
  const std::vector<std::string> shares = run_.team.gather(!own ? "" : run_.team.leads() ? "own" : own->bytes());
  if (!run_.team.leads() || std::ranges::any_of(shares, &std::string::empty)) return std::nullopt;
  for (size_t rank = 1; rank < shares.size(); ++rank) own.value().add_packed(shares[rank]);
  ModelDescription judged = model;
  judged.calibration = own.value().calibrate();
  Evaluation evaluation = own.value().evaluation();
  judged.score_threshold = evaluation.mistakes.value().threshold;
  for (const ClassPoint& point : judged.score_threshold ? evaluation.mistakes->classes : std::vector<ClassPoint>())
    judged.class_thresholds.push_back(point.threshold);
  return Verdict{std::move(evaluation), std::move(judged)};
}

std::optional<Validator::Verdict> Validator::fastest_sound_verdict() {
  constexpr double tolerated_loss = 0.005;
  const MakeLoader in_8_bits = run_.samples.validation_loader_in_8_bits();
  std::optional<Verdict> exact, rounded;
  if (judges_exactly(run_.job, static_cast<bool>(in_8_bits)))
    exact = verdict_of_all(std::bind_front(&SampleSource::validation_loader, &run_.samples));
  if (in_8_bits) rounded = verdict_of_all(in_8_bits);
  const auto ap_of = [](const Verdict& verdict) { return verdict.evaluation.main().ap().value_or(0); };
  if (!rounded || (exact && ap_of(*exact) - ap_of(*rounded) >= tolerated_loss)) return exact;
  rounded->model.in_8_bits = true;
  return rounded;
}

void Validator::log(const Evaluation& evaluation) {
  std::string line = fmt::format("step {}: val", run_.state.now.step);
  EvaluationEvent event{
      run_.state.now.step, run_.epochs(), {}, best() && evaluation.main().ap().value_or(0) >= best()->ap};
  for (const auto& [shape, metrics] : evaluation.by_shape) {
    for (size_t i = 0; const auto& [figure, value] : named_figures(metrics)) {
      const bool is_logged = i++ < 3;
      if (!value) continue;
      const std::string name = fmt::format("{}{}", shape->column_prefix, figure);
      event.metrics.emplace_back(name, *value);
      if (is_logged) run_.log_row()[name] = *value;
    }
    line += fmt::format("{} AP {:.3f}, AP50 {:.3f}", shape == &box_shape() ? "" : fmt::format("; {}", shape->name),
                        metrics.ap().value_or(0), metrics.ap50().value_or(0));
  }
  run_.write_log();
  run_.observer.log(line);
  run_.observer.event(event);
  if (run_.state.progress >= 1) std::ranges::for_each(metrics_warnings(evaluation.main()), run_.observer.diagnostic);
}

bool Validator::evaluate() {
  const Stopwatch watch;
  const std::optional<Verdict> verdict = fastest_sound_verdict();
  seconds_ = watch.seconds();
  if (verdict) {
    run_.judged = verdict->model;
    recoveries_.within_memory("saving", [&] {
      best_.offer(run_.learner.result().parameters(), verdict->model, verdict->evaluation, run_.now());
    });
    log(verdict->evaluation);
  }
  run_.state.evaluated = run_.now();
  run_.state.evaluated_progress = run_.state.progress;
  return verdict.has_value();
}

}  // namespace lanner
