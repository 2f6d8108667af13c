#include "lanner/runs/run_folder.h"

#include <fmt/ranges.h>

#include <regex>

#include "lanner/archive/reclaim.h"
#include "lanner/base/ownership.h"
#include "lanner/dataset/input/text.h"
#include "lanner/options/training_table.h"
#include "lanner/train/checkpoints.h"

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryReport, budget_bytes, planned_bytes, peak_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainReport, status, steps, seconds, step_seconds, planning_seconds, recipe, plan,
                                   memory, recoveries, metrics, details, limits, reported, frames_per_second)

namespace {

constexpr int summary_version = 1;

/// Its checkpoints and weights, the newest first.
std::vector<fs::path> weights_in(const RunFiles& files) {
  std::vector<fs::path> found;
  for (const auto& [step, file] : Checkpoints(files.folder).files()) found.insert(found.begin(), file);
  for (const fs::path& file : {files.last(), files.best()}) {
    if (fs::exists(fs::symlink_status(file))) found.push_back(file);
  }
  return found;
}

bool is_sound_weights(const fs::path& file) {
  try {
    SafetensorsReader(file).verify();
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool file_has(const fs::path& file, std::string_view text) {
  std::error_code error;
  return fs::is_regular_file(file, error) && contains(MappedFile(file).bytes(), text);
}

bool has_checkpoints(const RunFiles& files) {
  return std::ranges::any_of(Checkpoints(files.folder).files(),
                             [](const auto& one) { return !is_foreign_weights(one.second); });
}

void require_folder_for_checkpoints(const RunFiles& files) {
  const fs::path checkpoints = files.folder / "checkpoints";
  if (fs::exists(fs::symlink_status(checkpoints)) && !fs::is_directory(checkpoints)) refuse_to_replace(checkpoints);
}

void require_room_for_a_run(const RunFiles& files) {
  for (const fs::path& file : {files.recipe(), files.dataset(), files.metrics(), files.summary()})
    require_replaceable(file);
  for (const fs::path& file : weights_in(files)) require_replaceable(file);
  // No file can take a folder's place, so there the run goes on without its report, and says so.
  if (!fs::is_directory(files.report())) require_replaceable(files.report());
  require_folder_for_checkpoints(files);
}

/// For a run with no ledger: one of an earlier release, or one that was copied without its hidden files. Nothing tells
/// whether its records were edited, so a copy of each is kept. A recipe with a comment certainly was.
void register_records(const RunFiles& files, const Observer& observer) {
  fs::path copies = files.folder / "earlier";
  for (int number = 2; fs::exists(fs::symlink_status(copies)); ++number)
    copies = files.folder / fmt::format("earlier-{}", number);
  const bool has_comment = std::regex_search(read_file(files.recipe()), std::regex(R"((^|\s)#)"));
  // dataset.json comes last, since its entry shows that this is done.
  for (const fs::path& file : {files.recipe(), files.metrics(), files.summary(), files.report(), files.dataset()}) {
    if (!fs::is_regular_file(file) || !ledger_entry(file).empty() || (file == files.recipe() && has_comment)) continue;
    write_output(copies / file.filename(), MappedFile(file).bytes());
    register_output(file);
  }
  if (fs::exists(copies)) observer.log(fmt::format("the run's records so far are also kept in {}", copies.string()));
}

[[noreturn]] void refuse_to_extend(const RunFiles& files, const Recipe& recipe) {
  const std::string key = recipe.length.steps > 0 ? "steps" : "time";
  fail(Failure::refused, "not-lanners-file",
       fmt::format("{} has been edited, so Lanner does not write the new length into it", files.recipe().string()),
       fmt::format("put `{}: {}` there in place of the old length, then run the same command again", key,
                   text_of(saved_options(recipe, {}).at("--" + key))),
       {.file = files.recipe()});
}

}  // namespace

bool has_recipe(const RunFiles& files) { return file_has(files.recipe(), "format-version"); }

bool has_record(const RunFiles& files) {
  std::error_code error;
  return fs::is_regular_file(files.dataset(), error) &&
         (has_recipe(files) ||
          (file_has(files.dataset(), R"("format_version")") && file_has(files.dataset(), R"("splits")")));
}

OptionValues readable_recipe(const RunFiles& files, const Observer& observer) {
  try {
    OptionValues values = read_options_file(files.recipe());
    const std::vector<Option> known = options_in(training_table());
    std::erase_if(values, [&](const auto& one) { return std::ranges::count(known, one.first, &Option::name) == 0; });
    return values;
  } catch (const Error& error) {
    Diagnostic warning = error.diagnostics()[0];
    if (warning.code != "bad-config") throw;
    warning.severity = Severity::warning;
    warning.help = "mend it, or give the run's data options yourself, such as its --class-map";
    observer.diagnostic(warning);
    return {};
  }
}

void claim_run_files(const RunFiles& files, const Recipe* extension, const Observer& observer) {
  if (!has_recipe(files)) return require_room_for_a_run(files);
  require_folder_for_checkpoints(files);
  for (const fs::path& file : weights_in(files)) {
    if (is_foreign_weights(file)) refuse_to_replace(file);
  }
  if (ledger_entry(files.dataset()).empty() && (fs::exists(files.dataset()) || has_checkpoints(files)))
    register_records(files, observer);
  if (extension != nullptr && !may_replace(files.recipe())) refuse_to_extend(files, *extension);
  // An edited log or report only stays as it is, but a summary would go on telling of the run's earlier end.
  if (!may_replace(files.summary()) && fs::is_regular_file(files.summary()) &&
      !Json::accept(read_file(files.summary())))
    set_aside_damaged(files.summary());
  require_replaceable(files.summary());
}

OptionValues saved_recipe(const RunFiles& files) {
  if (has_recipe(files)) return read_options_file(files.recipe());
  if (has_checkpoints(files)) {
    fail(Failure::refused, "damaged-run",
         fmt::format(
             "{} has checkpoints, but its recipe.yaml is missing or damaged, so nothing says how they were trained",
             files.folder.string()),
         fmt::format(
             "put that file back; or start a new run with another --out, and keep what was learned with --weights {}",
             shell_word(files.folder.native())),
         {.file = files.recipe()});
  }
  require_room_for_a_run(files);
  return {};
}

void require_same_data(const RunFiles& files, const DatasetRecord& now, const Observer& observer) {
  if (fs::exists(files.dataset())) return DatasetRecord::read(files.dataset()).require_same(now, files.folder);
  const std::vector<fs::path> weights = weights_in(files);
  const auto sound = std::ranges::find_if(weights, is_sound_weights);
  if (sound == weights.end()) return;
  DatasetRecord{.classes = class_names(read_description(SafetensorsReader(*sound)).classes)}.require_same(now,
                                                                                                          files.folder);
  observer.diagnostic({.code = "data-unchecked",
                       .severity = Severity::warning,
                       .message = fmt::format("{} is missing, so only the classes are known to be those that the run "
                                              "began with, and its figures may be of other images",
                                              files.dataset().string()),
                       .help = "if the data has changed, start a new run with another --out"});
}

std::optional<TrainReport> finished_report(const RunFiles& files) {
  if (!fs::exists(files.summary())) return std::nullopt;
  try {
    Json json = Json::parse(read_file(files.summary()));
    json.emplace("limits", Json::array());  // earlier releases did not write these
    json.emplace("reported", Json());
    json.emplace("frames_per_second", Json());
    require_known_format(files.summary(), json.at("format_version").dump(), summary_version);
    auto report = json.get<TrainReport>();
    return report.status == "finished" && is_sound_weights(files.best()) ? std::optional(std::move(report))
                                                                         : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool has_other_length(const TrainReport& finished, const Recipe& recipe) {
  const Json now = recipe_json(recipe);
  return std::ranges::any_of(std::array{"steps", "time"}, [&](const char* key) {
    return now.contains(key) && (!finished.recipe.contains(key) || finished.recipe[key] != now[key]);
  });
}

Json report_json(const TrainReport& report) { return report; }

void write_summary(const RunFiles& files, const TrainReport& report, const Diagnostics& diagnostics) {
  Json summary{{"format_version", summary_version}};
  summary.update(report_json(report));
  summary["diagnostics"] = diagnostics_json(diagnostics);
  write_output(files.summary(), json_text(summary) + "\n");
}

}  // namespace lanner
