#include "lanner/api/run_folder.h"

#include <fmt/ranges.h>

#include "lanner/base/ownership.h"
#include "lanner/dataset/input/text.h"
#include "lanner/train/checkpoints.h"

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryReport, budget_bytes, planned_bytes, peak_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainReport, status, steps, seconds, step_seconds, planning_seconds, recipe, plan,
                                   memory, recoveries, metrics, details, limits, reported)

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

}  // namespace

void require_own_run_files(const RunFiles& files) {
  for (const fs::path& file : {files.recipe(), files.dataset(), files.metrics(), files.summary()})
    require_replaceable(file);
  for (const fs::path& file : weights_in(files)) require_replaceable(file);
  // No file can take a folder's place, so there the run goes on without its report, and says so.
  if (!fs::is_directory(files.report())) require_replaceable(files.report());
  const fs::path checkpoints = files.folder / "checkpoints";
  if (fs::exists(fs::symlink_status(checkpoints)) && !fs::is_directory(checkpoints)) refuse_to_replace(checkpoints);
}

OptionValues saved_recipe(const RunFiles& files) {
  if (lanner_wrote(files.recipe())) return read_options_file(files.recipe());
  const bool has_begun =
      std::ranges::any_of(Checkpoints(files.folder).files(), [](const auto& one) { return lanner_wrote(one.second); });
  if (has_begun) {
    fail(Failure::refused, "damaged-run",
         fmt::format(
             "{} has checkpoints, but its recipe.yaml is missing or damaged, so nothing says how they were trained",
             files.folder.string()),
         fmt::format(
             "put that file back; or start a new run with another --out, and keep what was learned with --weights {}",
             shell_word(files.folder.native())),
         {.file = files.recipe()});
  }
  require_own_run_files(files);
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
    json.emplace("limits", Json::array());  // earlier releases did not write these two
    json.emplace("reported", Json());
    require_known_format(files.summary(), json.at("format_version").dump(), summary_version);
    auto report = json.get<TrainReport>();
    return report.status == "finished" && is_sound_weights(files.best()) ? std::optional(std::move(report))
                                                                         : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

Json report_json(const TrainReport& report) { return report; }

void write_summary(const RunFiles& files, const TrainReport& report, const Diagnostics& diagnostics) {
  Json summary{{"format_version", summary_version}};
  summary.update(report_json(report));
  summary["diagnostics"] = diagnostics_json(diagnostics);
  write_output(files.summary(), json_text(summary) + "\n");
}

}  // namespace lanner
