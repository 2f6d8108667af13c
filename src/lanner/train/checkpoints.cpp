#include "lanner/train/checkpoints.h"

#include <fmt/format.h>

#include <charconv>
#include <ranges>
#include <set>

#include "lanner/archive/reclaim.h"
#include "lanner/base/ownership.h"

namespace lanner {
namespace {

constexpr std::string_view name_prefix = "step-";
constexpr const char* state_key = "lanner_run_state";
constexpr const char* left_out_key = "lanner_left_out";  ///< a digest of the tensors that the file lacks

std::string name_of(int64_t step) { return fmt::format("{}{:08}.safetensors", name_prefix, step); }

void remove_checkpoint(const fs::path& file) {
  reclaim_weights(file);
  remove_output(file);
}

RunState read_state(const fs::path& file) {
  const SafetensorsReader reader(file);
  read_description(reader);
  if (!reader.verify()) throw std::runtime_error("it has no checksum");
  return state_from_json(Json::parse(reader.metadata().at(state_key)));
}

std::string digest_of(const std::vector<StoredTensor>& tensors) {
  Sha256 hash;
  for (const StoredTensor& tensor : tensors) {
    const Tensor host = download(tensor.value);
    hash.add({static_cast<const char*>(host.const_data_ptr()), host.nbytes()});
  }
  return hash.finish();
}

}  // namespace

void load_checkpoint(const fs::path& file, const RunFiles& run, const std::vector<StoredTensor>& tensors) {
  const SafetensorsReader reader(file);
  if (!reader.metadata().contains(left_out_key)) return load_tensors(reader, tensors);
  std::vector<StoredTensor> own, left_out;
  for (const StoredTensor& tensor : tensors)
    (reader.find(tensor.entry.name) != nullptr ? own : left_out).push_back(tensor);
  load_tensors(reader, own);
  const auto supplies_them = [&](const fs::path& weights) {
    try {
      load_tensors(SafetensorsReader(weights), left_out);
      return digest_of(left_out) == reader.metadata().at(left_out_key);
    } catch (const Error&) {
      return false;
    }
  };
  if (supplies_them(run.last()) || supplies_them(run.best())) return;
  fail(Failure::refused, "no-checkpoint",
       fmt::format("{} needs the frozen backbone in the run's last.safetensors or best.safetensors, and both are "
                   "missing or changed",
                   file.string()),
       "put one of them back, or start a new run with another --out", {.file = file});
}

std::map<int64_t, fs::path> Checkpoints::files() const {
  std::map<int64_t, fs::path> found;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder_, no_folder)) {
    const std::string name = entry.path().filename();
    int64_t step = 0;
    if (name.starts_with(name_prefix))
      std::from_chars(name.data() + name_prefix.size(), name.data() + name.size(), step);
    if (name == name_of(step)) found[step] = entry.path();
  }
  return found;
}

void Checkpoints::save(const std::vector<StoredTensor>& tensors, const ModelDescription& description,
                       const RunState& state) const {
  remove_partial_files(folder_);
  save_weights(folder_ / name_of(state.now.step), tensors, description,
               {{state_key, json_text(state_json(state), -1)}});
  for (const auto& [step, file] : files()) {
    if (step > state.now.step) remove_checkpoint(file);
  }
  prune(most_kept - 1, true);
}

std::optional<Checkpoint> Checkpoints::newest(std::vector<Recovery>& passed, int64_t before_step) const {
  const auto all = files();
  for (const auto& [step, file] : all | std::views::reverse) {
    if (step >= before_step) continue;
    try {
      return Checkpoint{file, read_state(file)};
    } catch (const std::exception& error) {
      const auto* known = dynamic_cast<const Error*>(&error);
      if (known != nullptr && known->diagnostics()[0].code == "newer-format") throw;
      passed.push_back({step,
                        "damaged-checkpoint",
                        fmt::format("passed over the checkpoint of step {}: {}", step, error.what()),
                        {file}});
    }
  }
  return std::nullopt;
}

void Checkpoints::prune(size_t count, bool keep_first) const {
  auto all = files();
  if (keep_first && !all.empty()) all.erase(all.begin());
  for (; all.size() > count; all.erase(all.begin())) remove_checkpoint(all.begin()->second);
}

int64_t Checkpoints::bytes_on_disk() const {
  int64_t bytes = 0;
  for (const auto& [step, file] : files()) bytes += static_cast<int64_t>(fs::file_size(file));
  return bytes;
}

void Checkpointer::save() {
  if (!run_.team.leads()) return;
  const Stopwatch watch;
  recoveries_.within_memory("saving", [&] {
    run_.state.now = run_.now();
    folder_.save(run_.learner.state(), run_.job.recipe.model, run_.state);
  });
  if (run_.state.updates > 0) save_weights_to(run_.files.last());
  run_.write_log();
  saved_ = run_.now();
  seconds_ = watch.seconds();
}

void Checkpointer::save_and_read_back() {
  save();
  std::vector<Recovery> damaged;
  if (!run_.team.leads() || (folder_.newest(damaged) && damaged.empty())) return;
  fail(Failure::machine, "cannot-write",
       fmt::format("a checkpoint written to {} does not read back", run_.files.folder.string()),
       "choose a folder on another drive", {.file = run_.files.folder});
}

void Checkpointer::keep_only_the_last() {
  std::vector<Recovery> damaged;
  const std::optional<Checkpoint> last = folder_.newest(damaged);
  if (!last || !damaged.empty()) return;
  folder_.prune(1, false);
  const Parameters& store = run_.learner.parameters();
  if (2 * store.end_of(Role::statistic) > store.end_of(Role::frozen) || last->state.now.step != run_.state.now.step)
    return;
  std::set<std::string> frozen;
  for (const Parameter& parameter : store.all()) {
    if (parameter.role == Role::frozen) frozen.insert(parameter.name);
  }
  recoveries_.within_memory("saving", [&] {
    std::vector<StoredTensor> own, left_out;
    for (const StoredTensor& tensor : run_.learner.state())
      (frozen.contains(tensor.entry.name) ? left_out : own).push_back(tensor);
    save_weights(last->file, own, run_.job.recipe.model,
                 {{state_key, json_text(state_json(last->state), -1)}, {left_out_key, digest_of(left_out)}});
  });
}

void Checkpointer::save_weights_to(const fs::path& file) {
  recoveries_.within_memory("saving", [&] {
    save_weights(file, stored_tensors(run_.learner.result().parameters()), run_.judged.value_or(run_.job.recipe.model));
  });
}

}  // namespace lanner
