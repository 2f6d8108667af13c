#include "lanner/models/weights/weights_source.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <vector>

#include "lanner/base/json.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/input/text.h"
#include "lanner/models/catalog.h"
#include "lanner/models/weights/weights.h"

namespace lanner {
namespace {

/// COCO's 80 classes, with their ids. `with_gaps` adds one for each unused id, which makes 90.
std::vector<Class> coco_classes(bool with_gaps) {
  constexpr std::string_view by_id =
      "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,stop sign,"
      "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-,handbag,"
      "tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
      "tennis racket,bottle,-,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
      "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,"
      "keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair drier,"
      "toothbrush";
  std::vector<Class> classes;
  int64_t id = 0;
  for (const std::string_view name : split_fields(by_id, ",")) {
    ++id;
    if (name != "-" || with_gaps)
      classes.push_back({name == "-" ? fmt::format("unused {}", id) : std::string(name), id});
  }
  return classes;
}

constexpr int64_t most_classes_in_a_file = 100'000;

/// Without what wrappers such as DistributedDataParallel put before every name.
std::string unwrapped(std::string_view name) {
  for (const std::string_view wrapper : {"model.", "module.", "_orig_mod.", "module."}) {
    if (name.starts_with(wrapper)) name.remove_prefix(wrapper.size());
  }
  return std::string(name);
}

[[noreturn]] void refuse_unknown_model(const TensorFile& tensors) {
  std::vector<std::string> known;
  for (const Family& family : families()) {
    std::set<std::string> trainers;
    for (const KeyScheme& scheme : family.key_schemes) {
      if (scheme.backbone_prefix.empty()) trainers.insert(scheme.name.substr(0, scheme.name.find(" (")));
    }
    if (!trainers.empty()) known.push_back(fmt::format("{} from {}", family.title, fmt::join(trainers, ", ")));
  }
  const auto& entries = tensors.entries();
  fail(Failure::refused, "weights-mismatch",
       fmt::format("{} holds no model that Lanner knows: {}", tensors.file().string(),
                   entries.empty() ? "it has no tensors"
                                   : "its tensors have names such as " + excerpt_of(unwrapped(entries[0].name))),
       fmt::format("give a model's backbone, or one of these: {}", fmt::join(known, "; ")), {.file = tensors.file()});
}

const KeyScheme& scheme_of(const TensorFile& tensors) {
  std::set<std::string> names;
  for (const TensorEntry& entry : tensors.entries()) names.insert(unwrapped(entry.name));
  const KeyScheme* best = nullptr;
  for (const Family& family : families()) {
    for (const KeyScheme& scheme : family.key_schemes) {
      const bool fits =
          std::ranges::all_of(scheme.markers, [&](const std::string& name) { return names.contains(name); });
      if (fits && (best == nullptr || scheme.markers.size() > best->markers.size())) best = &scheme;
    }
  }
  if (best == nullptr) refuse_unknown_model(tensors);
  return *best;
}

/// COCO's where there are as many, and else the trainer's own numbers.
std::vector<Class> guessed_classes(int64_t count, int64_t first_id) {
  if (count == 80 || count == 90) return coco_classes(count == 90);
  std::vector<Class> classes;
  for (int64_t id = first_id; id < first_id + count; ++id) classes.push_back({std::to_string(id), id});
  return classes;
}

}  // namespace

void KeyScheme::rename_numbered(const char* theirs, int their_first, const char* own, int own_first, int count) {
  for (int i = 0; i < count; ++i)
    renames.emplace_back(fmt::format(fmt::runtime(theirs), their_first + i),
                         fmt::format(fmt::runtime(own), own_first + i));
}

std::string KeyScheme::own_name(const std::string& theirs) const {
  std::string text = "^" + theirs;
  for (const auto& [from, to] : renames) {
    if (const size_t at = text.find(from); at != std::string::npos) text.replace(at, from.size(), to);
  }
  return text.substr(1);
}

WeightsSource::WeightsSource(const fs::path& file) : tensors_(open_tensor_file(file)) {
  if (!is_lanners()) scheme_ = scheme_of(*tensors_);
  for (const TensorEntry& entry : tensors_->entries())
    their_names_.emplace(scheme_.own_name(unwrapped(entry.name)), entry.name);
  if (!scheme_.backbone_prefix.empty()) return;
  if (is_lanners()) {
    description_ = description_from(tensors_->metadata(), file);
  } else {
    recognise();
  }
}

int64_t WeightsSource::extent_of(const std::string& name, size_t axis) const {
  const TensorEntry* entry = has(name) ? tensors_->find(their_names_.at(name)) : nullptr;
  return entry == nullptr || entry->shape.size() <= axis ? 0 : entry->shape[axis];
}

std::vector<std::string> WeightsSource::listed_names() const {
  const auto listed = tensors_->metadata().find("names");
  if (listed == tensors_->metadata().end()) return {};
  const Json names = Json::parse(listed->second, nullptr, false);
  if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string)) return {};
  return names.get<std::vector<std::string>>();
}

void WeightsSource::recognise() {
  std::optional<Recognition> recognised;
  for (const Family& family : families()) {
    if (!recognised && family.recognise != nullptr) recognised = family.recognise(*this);
  }
  if (!recognised) refuse_unknown_model(*tensors_);
  const auto& [name, classes, first_id, sides, class_names, background_last_in] = *recognised;
  if (classes > most_classes_in_a_file) refuse_mismatch(file(), fmt::format("it has {} classes", classes));
  scheme_.background_last_in = background_last_in.value_or(scheme_.background_last_in);
  const ModelSpec& spec = spec_called(name, file());
  ModelDescription description{.name = name,
                               .classes = guessed_classes(classes, first_id),
                               .norm = spec.recipe.pretrained_norm,
                               .size = spec.size.with_sides(sides.value_or(spec.size)),
                               .conventions = scheme_.conventions,
                               .is_foreign = true,
                               .classes_are_guessed = true,
                               .task = spec.task};
  description.size.sizing = scheme_.sizing;
  const std::vector<std::string> names = class_names.empty() ? listed_names() : class_names;
  if (!names.empty() && std::ssize(names) == classes) {
    for (int64_t i = 0; i < classes; ++i) description.classes[i] = {names[i], first_id + i};
    description.classes_are_guessed = false;
  }
  description_ = std::move(description);
}

Tensor WeightsSource::read(const Parameter& parameter) const {
  if (!has(parameter.name)) {
    refuse_mismatch(file(),
                    fmt::format("read as weights from {}, it has nothing for {}", scheme_.name, parameter.name));
  }
  const std::string& theirs = their_names_.at(parameter.name);
  if (const auto& stored = tensors_->find(theirs)->shape;
      parameter.resized_from != nullptr && stored != parameter.shape) {
    Tensor resized = parameter.resized_from(read_floats(*tensors_, theirs, stored).to(at::kFloat), parameter);
    if (resized.defined()) return resized;
  }
  const bool moves_background =
      parameter.per_class && parameter.background_rows > 0 && !scheme_.background_last_in.empty();
  const bool has_background = !moves_background || contains(parameter.name, scheme_.background_last_in);
  const int64_t class_rows = description_ ? parameter.rows_per_class * std::ssize(description_->classes) : 0;
  std::vector<int64_t> shape = parameter.stored_shape();
  if (parameter.per_class) shape[0] = class_rows + (has_background ? parameter.background_rows : 0);
  Tensor values = read_floats(*tensors_, theirs, shape);
  if (moves_background) {
    // Where the file has none, a copy of the first class's changes no result.
    const Tensor background = values.narrow(0, has_background ? class_rows : 0, parameter.background_rows);
    values = at::cat({background, values.narrow(0, 0, class_rows)});
  }
  shape = parameter.shape;
  shape[0] = values.size(0);
  return values.view(shape);
}

bool WeightsSource::is_spare(const std::string& their_name) const {
  if (is_lanners()) return their_name.starts_with("optimizer.") || their_name.starts_with("average.");
  // A BatchNorm's count of steps, and what the profiler thop leaves in each module.
  constexpr std::array counters{"num_batches_tracked", "total_ops", "total_params"};
  return std::ranges::any_of(counters, [&](const char* end) { return their_name.ends_with(end); }) ||
         std::ranges::any_of(scheme_.spares, [&](const std::string& part) { return contains(their_name, part); }) ||
         std::ranges::count(scheme_.assumptions, their_name, &Assumption::key) > 0;
}

std::optional<std::vector<double>> WeightsSource::numbers_at(const std::string& key) const {
  for (const auto& [name, numbers] : tensors_->settings()) {
    if (unwrapped(name) == key) return numbers;
  }
  const auto found = their_names_.find(scheme_.own_name(key));
  if (found == their_names_.end()) return std::nullopt;
  const Tensor numbers = read_numbers(*tensors_, *tensors_->find(found->second)).to(at::kDouble);
  return std::vector(values_of<double>(numbers).begin(), values_of<double>(numbers).end());
}

std::optional<std::string> WeightsSource::unusual_setting() const {
  // Loosely, for a file that was saved in half precision.
  const auto close = [](double theirs, double assumed) {
    return std::abs(theirs - assumed) <= 0.01 * std::abs(assumed);
  };
  for (const auto& [key, subject, assumed] : scheme_.assumptions) {
    const auto theirs = numbers_at(key);
    if (!theirs || std::ranges::equal(*theirs, assumed, close)) continue;
    return fmt::format("it was trained with other {} than {}'s default: its {} is {}, not {:.5g}", subject,
                       scheme_.name, key,
                       excerpt_of(fmt::format(
                           "{:.5g}", fmt::join(std::span(*theirs).first(std::min<size_t>(theirs->size(), 32)), " "))),
                       fmt::join(assumed, " "));
  }
  return std::nullopt;
}

std::vector<std::string> WeightsSource::left_over(const Parameters& store, std::string_view own_prefix) const {
  std::set<std::string> used;
  for (const Parameter& parameter : store.all()) used.insert(parameter.name);
  std::vector<std::string> names;
  for (const auto& [own, theirs] : their_names_) {
    if (own.starts_with(own_prefix) && !used.contains(own) && !is_spare(unwrapped(theirs)))
      names.push_back(excerpt_of(theirs));
  }
  return names;
}

void WeightsSource::require_all_used(const Parameters& store, const std::string& model) const {
  if (const auto more = left_over(store); !more.empty())
    refuse_mismatch(file(), fmt::format("it also has {}, which the {} model does not", more[0], model));
}

}  // namespace lanner
