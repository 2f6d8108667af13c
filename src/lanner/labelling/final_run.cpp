#include "lanner/labelling/final_run.h"

#include <fmt/ranges.h>

#include <ranges>

#include "lanner/dataset/input/text.h"

namespace lanner {

FinalRun::FinalRun(const LabelOptions& options, std::function<void(bool)> tell_busy)
    : options_(options), tell_busy_(std::move(tell_busy)) {}

FinalRun::~FinalRun() {
  const std::scoped_lock lock(mutex_);
  if (program_) program_->ask_to_stop();
}

fs::path FinalRun::free_folder() const {
  const fs::path given = (options_.out / "").lexically_normal().parent_path();
  const bool has_a_name = given.has_filename() && given.filename() != "." && given.filename() != "..";
  const std::string first = (has_a_name ? given : fs::canonical(options_.out)).native() + "-run";
  fs::path run = first;
  for (int number = 2; fs::exists(run); ++number) run = fmt::format("{}{}", first, number);
  return run;
}

std::vector<std::string> FinalRun::arguments(const fs::path& run) const {
  const auto as_path = [](const fs::path& path) { return path.native().starts_with('-') ? "." / path : path; };
  const int64_t seconds = std::lround(std::max(1.0, options_.final_seconds));
  std::vector<std::string> words{
      "train",  as_path(options_.out),
      "--out",  as_path(run),
      "--time", seconds % 60 == 0 ? fmt::format("{}m", seconds / 60) : fmt::format("{}s", seconds)};
  const Resources& resources = options_.resources;
  if (options_.weights) words.insert(words.end(), {"--weights", *options_.weights});
  if (resources.device != "auto") words.insert(words.end(), {"--device", resources.device});
  for (const auto& [name, value] : {std::pair("--memory", resources.memory_bytes),
                                    {"--host-memory", resources.host_memory_bytes},
                                    {"--threads", resources.threads}}) {
    if (value > 0) words.insert(words.end(), {name, std::to_string(value)});
  }
  return words;
}

std::string FinalRun::command() const {
  const std::scoped_lock lock(mutex_);
  const std::vector<std::string> words = arguments(state_ == "training" ? run_ : free_folder());
  return fmt::format("lanner {}", fmt::join(words | std::views::transform(shell_word), " "));
}

void FinalRun::start() {
  const std::scoped_lock lock(mutex_);
  if (state_ == "training") return;
  run_ = free_folder();
  program_.emplace(options_.program, arguments(run_));
  state_ = "training";
  message_ = fmt::format("It is training in {}. You can go on labelling.", run_.string());
  clock_ = {};
  tell_busy_(true);
  thread_ = std::jthread([this] { follow(); });
}

void FinalRun::follow() {
  while (program_->has_output()) program_->read_line();
  const std::scoped_lock lock(mutex_);
  const bool has_succeeded = program_->finish();
  const std::vector<std::string> lines = program_->new_log_lines();
  program_.reset();
  const auto error = std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("error"); });
  state_ = has_succeeded ? "done" : "failed";
  message_ = has_succeeded
                 ? fmt::format("The model is in {0}. Open {0}/report.html to see how good it is.", run_.string())
             : error != lines.end() ? fmt::format("{}", fmt::join(error, lines.end(), "\n"))
                                    : "The run ended early. Run the command in a terminal to see why.";
  tell_busy_(false);
}

Json FinalRun::state_json() const {
  const std::scoped_lock lock(mutex_);
  const double share = std::min(0.99, clock_.seconds() / options_.final_seconds);
  return {{"state", state_},
          {"command", command()},
          {"fraction", state_ == "training" ? share
                       : state_ == "done"   ? 1
                                            : 0},
          {"message", message_}};
}

}  // namespace lanner
