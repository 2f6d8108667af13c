#include "lanner/recipe/drafting.h"

#include <fmt/format.h>

#include "lanner/base/ownership.h"
#include "lanner/dataset/tiling.h"
#include "lanner/geometry/rle.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/calibrated.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/options/recipe_file.h"
#include "lanner/recipe/defaults.h"
#include "lanner/runs/draft_record.h"
#include "lanner/runs/run_folder.h"
#include "lanner/train/time_limit.h"

namespace lanner {
namespace {

constexpr double labelling_share = 0.15;
constexpr double least_teacher_seconds = 18;

fs::path drafts_file(const RunFiles& files) { return drafts_folder(files) / "labels.json"; }
RunFiles teacher_files(const RunFiles& files) { return {drafts_folder(files) / "teacher"}; }

void remove_outputs_in(const fs::path& folder) {
  std::error_code absent;
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder, absent), {})) {
    if (fs::is_directory(fs::symlink_status(entry))) {
      remove_outputs_in(entry);
    } else if (entry.filename() != ledger_name) {
      remove_output(entry);
    }
  }
  if (std::distance(fs::directory_iterator(folder, absent), {}) == 1) fs::remove(folder / ledger_name, absent);
  fs::remove(folder, absent);
}

/// The teacher's steps and figures are not the run's, so only its progress is passed on.
Observer for_the_teacher(const Observer& observer) {
  return {.progress =
              [&observer](Progress own) {
                own.task = "teacher: " + own.task;
                observer.progress(own);
              },
          .stop_requested = observer.stop_requested};
}

RunOutcome train_teacher(const TrainOptions& pupils, const Job& pupil, const Observer& observer) {
  constexpr int64_t most_steps = 3000;
  const Recipe& recipe = pupil.recipe;
  const RunFiles files = teacher_files({pupils.out});
  // It learns what the run's own check found safe to mirror and turn.
  Augmentations augmentations = encoder_spec(recipe.spec->task).recipe.augmentations;
  for (const auto is_on : {&Augmentations::flip, &Augmentations::vflip, &Augmentations::rot90})
    augmentations.*is_on = recipe.augmentations.*is_on;
  const TrainOptions options = resumed_options(
      {.out = files.folder,
       .recipe = {.model = encoder_spec(recipe.spec->task).name,
                  .seed = recipe.seed,
                  .length = recipe.length.steps > 0
                                ? Span{static_cast<double>(std::min(recipe.length.steps, most_steps))}
                                : Span{teacher_training_share * recipe.length.seconds, Span::Unit::seconds},
                  .augmentations = augmentations,
                  .tile = recipe.model.tile},
       .resources = pupils.resources,
       .eval_every = Span{1e9}},
      saved_recipe(files), files.recipe());
  Team& team = *options.resources.team;
  team.wait();
  StartingPoint start(options, observer);
  Job job = job_for(options, start, *pupil.dataset, observer);
  job.tiles = pupil.tiles;
  job.recipe.weights = recipe.teacher;
  job.weights_file = pupil.teacher_file;
  job.recipe.model.norm = job.recipe.spec->recipe.pretrained_norm;
  job.recipe.lr = default_rate(job.recipe);
  if (const auto source = description_in(job.weights_file); source && source->head_width > 0)
    job.recipe.model.head_width = source->head_width;
  Invocation own{files};
  own.on_planned = [&](const Plan&, const Forecast&) {
    write_options_file(files.recipe(), saved_options(job.recipe, {}));
  };
  RunOutcome outcome;
  try {
    run_job(job, own, observer, outcome);
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    if (error.failure() == Failure::stopped) throw;
    diagnostics[0].message.insert(0, "the teacher for --unlabelled cannot be trained: ");
    if (diagnostics[0].code == "time-too-short" || diagnostics[0].code == "not-enough-memory")
      diagnostics[0].help = "start a new run with more --time or --memory, or without --unlabelled";
    throw Error(error.failure(), diagnostics);
  }
  return outcome;
}

/// What reaches its class's threshold is an object. What comes near it is neither that nor background.
std::vector<Instance> drafts_from(std::vector<Instance> found, const ModelDescription& model, double doubtful) {
  const std::vector<double> thresholds = thresholds_by_class(model);
  keep_rows(found, row_rule(model));
  calibrate(found, model.calibration);
  std::erase_if(found, [&](const Instance& one) {
    return one.score < doubtful || one.box.area() <= 0 || (one.rle() != nullptr && rle_area(*one.rle()) == 0);
  });
  for (Instance& one : found) {
    one.crowd = one.score < thresholds[one.class_index];
    if (one.crowd) keep_shapes_of(Task::boxes, one);
  }
  return found;
}

void label_pictures(const TrainOptions& options, const Job& job, std::vector<LabelledImage>& pictures,
                    const Observer& observer) {
  constexpr size_t at_once = 16;
  const Stopwatch watch;
  const Observer quiet{.stop_requested = observer.stop_requested};
  const TrainedModel teacher(teacher_files({options.out}).best(), without_team(options.resources), quiet);
  const ModelDescription& model = teacher.description();
  const double doubtful = std::min(0.2, std::ranges::min(thresholds_by_class(model)));
  const double limit = job.recipe.length.seconds;
  size_t done = 0;
  for (; done < pictures.size() && (limit == 0 || watch.seconds() < labelling_share * limit); done += at_once) {
    std::vector<const ImageFile*> files;
    for (size_t i = done; i < std::min(done + at_once, pictures.size()); ++i) files.push_back(&pictures[i].file);
    detect_for_rows(
        TiledPredictor(teacher, model.tile), files,
        {.on_unreadable = [](const ImageFile&, const Error& error) { throw Error(error); }, .min_score = doubtful},
        quiet, [&](size_t index, std::vector<Instance> found) {
          pictures[done + index].objects = drafts_from(std::move(found), model, doubtful);
        });
    observer.progress({"teacher: labelling", static_cast<double>(done) / static_cast<double>(pictures.size()),
                       fmt::format("{}/{}", done, pictures.size())});
  }
  observer.progress({"teacher: labelling", 1});
  pictures.resize(std::min(done, pictures.size()));
}

}  // namespace

void require_room_for_a_teacher(const Job& job) {
  if (job.recipe.teacher == "none") {
    fail(Failure::usage, "bad-value", "--unlabelled pictures need a teacher to label them",
         "leave --teacher none out, or give it a weights file");
  }
  if (const double limit = job.recipe.length.seconds;
      limit > 0 && teacher_training_share * limit < least_teacher_seconds) {
    fail(Failure::machine, "time-too-short",
         fmt::format("{} is too short to train a teacher for the --unlabelled pictures first", format_seconds(limit)),
         fmt::format("give {} or more, or leave --unlabelled out",
                     time_option(least_teacher_seconds / teacher_training_share)));
  }
}

fs::path drafts_folder(const RunFiles& files) { return files.folder / "unlabelled"; }
bool has_drafts(const RunFiles& files) { return fs::exists(drafts_file(files)); }

void forget_drafts(const RunFiles& files) {
  require_replaceable(drafts_file(files));
  remove_output(drafts_file(files));
  remove_outputs_in(teacher_files(files).folder);
}

double draft_labels(const TrainOptions& options, const Job& job, std::vector<LabelledImage> pictures,
                    const Observer& observer) {
  constexpr double least_ap50 = 0.2;
  const RunFiles files{options.out};
  const Stopwatch watch;
  const RunOutcome teacher = train_teacher(options, job, for_the_teacher(observer));
  const double earlier_seconds = std::max(0.0, teacher.state.now.seconds - watch.seconds());
  Team& team = *options.resources.team;
  if (team.leads()) {
    const double ap50 = teacher.evaluation ? teacher.evaluation->main().ap50().value_or(0) : 0;
    if (ap50 >= least_ap50) {
      label_pictures(options, job, pictures, observer);
      observer.log(fmt::format("a teacher with a val AP50 of {:.3f} has labelled {}", ap50,
                               count_of(std::ssize(pictures), "unlabelled picture")));
    } else {
      pictures.clear();
      observer.diagnostic({.code = "teacher-too-weak",
                           .severity = Severity::warning,
                           .message = fmt::format("the teacher reached an AP50 of only {:.3f}, so its labels would do "
                                                  "harm, and the run leaves the unlabelled pictures out",
                                                  ap50),
                           .help = "label more images, or give a longer run"});
    }
    write_drafts(drafts_file(files), pictures);
    remove_outputs_in(teacher_files(files).folder);
  }
  return team.broadcast(earlier_seconds);
}

void add_drafts(const TrainOptions& options, Job& job, const Observer& observer) {
  const Dataset& dataset = *job.dataset;
  std::vector<LabelledImage> drafts = read_drafts(drafts_file({options.out}), std::ssize(dataset.classes),
                                                  within(options.load, options.resources), observer);
  if (drafts.empty()) return;
  if (const int side = job.recipe.model.tile; side > 0) {
    const Dataset whole{.splits = {{"train", std::move(drafts)}, {"val"}}, .pixel_range = dataset.pixel_range};
    drafts = std::move(cut_into_tiles(whole, side, observer).dataset.splits[0].images);
  }
  const std::vector<LabelledImage>& labelled = job.training().images;
  auto all = std::make_shared<Split>("train", drafts);
  do {
    all->images.insert(all->images.end(), labelled.begin(), labelled.end());
  } while (2 * all->images.size() < 3 * drafts.size());
  // As many views in all as the recipe allows for.
  if (job.recipe.views > 0)
    job.recipe.views = std::max(1, static_cast<int>(job.recipe.views * labelled.size() / all->images.size()));
  job.with_drafts = std::move(all);
}

}  // namespace lanner
