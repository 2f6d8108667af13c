#include "lanner/api/settings.h"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <ranges>

#include "lanner/base/nearest.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

using Text = const std::string&;

template <typename T>
T required(std::optional<T> value, const std::string& form) {
  if (!value) throw std::invalid_argument(form);
  return *value;
}

template <typename T>
std::optional<T> number_in(std::string_view text, T low, T high) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= low && value <= high)) return std::nullopt;
  return value;
}

int whole(Text text, int low, int high) {
  return required(number_in(text, low, high), fmt::format("a whole number from {} to {}", low, format_count(high)));
}

double positive(Text text) { return required(number_in(text, 1e-12, 1e6), "a number above 0"); }

int64_t bytes(Text text) {
  const auto value = parse_bytes(text);
  return required(value && *value > 0 ? value : std::nullopt, "a size such as 3GiB or 800MiB");
}

std::optional<double> duration(std::string_view text) {
  const auto seconds = parse_seconds(text);
  return seconds && *seconds > 0 ? seconds : std::nullopt;
}

size_t choice(Text text, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  throw std::invalid_argument(
      fmt::format("one of {}; the nearest to \"{}\" is {}", fmt::join(names, ", "), text, nearest_name(text, names)));
}

bool flag(Text text) { return choice(text, {"false", "true"}) == 1; }

std::vector<std::string> items(Text text) {
  std::vector<std::string> list;
  for (const auto part : std::views::split(text, ',')) {
    std::string item(part.begin(), part.end());
    std::erase(item, ' ');
    if (!item.empty() && item != "none") list.push_back(item);
  }
  return list;
}

Span span(Text text) {
  if (const auto steps = number_in(text, 0, 1'000'000'000)) return {static_cast<double>(*steps)};
  for (const std::string_view unit : {"epochs", "epoch", "e"}) {
    if (!text.ends_with(unit)) continue;
    if (const auto epochs = number_in(text.substr(0, text.size() - unit.size()), 1e-6, 1e6))
      return {*epochs, Span::Unit::epochs};
  }
  return {required(duration(text), "a number of steps, or of a unit, as in 200, 2epochs or 5m"), Span::Unit::seconds};
}

Augmentations augmentations(Text text) {
  Augmentations chosen;
  std::vector<std::string> names;
  for (const AugmentationName& one : augmentation_names) names.emplace_back(one.name);
  for (Text name : items(text)) chosen.*augmentation_names.at(choice(name, names)).is_on = true;
  return chosen;
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const ModelEntry& entry : model_catalog()) names.emplace_back(entry.name);
  return names;
}

std::vector<Setting<TrainOptions>> own_settings() {
  using Options = TrainOptions&;
  return {
      {"model", "NAME", "one of `lanner models`; the default follows the labels and the device",
       [](Options o, Text text) { o.recipe.model = model_names()[choice(text, model_names())]; }, model_names()},
      {"weights", "SOURCE", "what to start from: auto, coco, imagenet, none, a weights file or a run folder",
       [](Options o, Text text) { o.recipe.weights = text == "auto" ? std::nullopt : std::optional(text); }},
      {"size", "SIZE", "the long side, as in 640; or the short side and a cap on the long one, as in 800x1333",
       [](Options o, Text text) {
         o.recipe.size = required(parse_size_rule(text), "640 or 800x1333, with sides from 32 to 8192");
       }},
      {"optimizer",
       "NAME",
       "sgd or adamw",
       [](Options o, Text text) { o.recipe.optimizer = static_cast<OptimizerKind>(choice(text, {"sgd", "adamw"})); },
       {"sgd", "adamw"}},
      {"batch", "N", "images per update", [](Options o, Text text) { o.recipe.batch = whole(text, 1, 65536); }},
      {"lr", "X", "the peak learning rate; the default follows the batch",
       [](Options o, Text text) { o.recipe.lr = positive(text); }},
      {"seed", "N", "decides every random draw",
       [](Options o, Text text) {
         o.recipe.seed = required(number_in<uint64_t>(text, 0, UINT64_MAX), "a whole number, 0 or more");
       }},
      {"epochs", "N", "the length, in passes over the training images",
       [](Options o, Text text) { o.recipe.length = {positive(text), Span::Unit::epochs}; }},
      {"steps", "N", "the length, in updates",
       [](Options o, Text text) { o.recipe.length = {static_cast<double>(whole(text, 1, 1'000'000'000))}; }},
      {"time", "DURATION", "the length, as wall time such as 10m, final evaluation included",
       [](Options o, Text text) {
         o.recipe.length = {required(duration(text), "a time such as 90s, 10m or 2h"), Span::Unit::seconds};
       }},
      {"lr-steps", "A,B", "cut the rate tenfold at these steps, in place of the cosine",
       [](Options o, Text text) {
         std::ranges::transform(items(text), std::back_inserter(o.recipe.lr_steps.emplace()), span);
       }},
      {"augment", "LIST", "of flip, scale, color, crop, rotate, affine, hsv, mosaic and mixup, or none",
       [](Options o, Text text) { o.recipe.augmentations = augmentations(text); }},
      {"average",
       "on|off",
       "evaluate and save a running average of the weights",
       [](Options o, Text text) { o.recipe.average = choice(text, {"off", "on", "false", "true"}) % 2 == 1; },
       {"on", "off"}},
      {"norm-group", "N", "the images that share a BatchNorm's statistics, in models that train one",
       [](Options o, Text text) { o.recipe.norm_group = whole(text, 1, 65536); }},
      {"eval-every", "N", "steps, or 2epochs, or 5m; 0 never evaluates",
       [](Options o, Text text) { o.eval_every = span(text); }},
      {"checkpoint-every", "N", "steps, or 2epochs, or 5m (the default)",
       [](Options o, Text text) { o.checkpoint_every = span(text); }},
      {"patience", "N", "stop after this long with no better AP",
       [](Options o, Text text) { o.patience = span(text); }},
      {"strict", "", "fail on a bad step instead of skipping it or rolling back",
       [](Options o, Text text) { o.strict = flag(text); }},
      {"extend", "", "let --epochs, --steps or --time give the run a new, longer total",
       [](Options o, Text text) { o.extend = flag(text); }},
  };
}

template <typename Options>
void apply_all(const std::vector<Setting<Options>>& settings, Options& options, const SettingValues& values,
               const fs::path& file) {
  for (const auto& [name, text] : values) {
    const Place place{.file = file, .record = name, .excerpt = text};
    const auto setting = std::ranges::find(settings, name, &Setting<Options>::name);
    if (setting == settings.end()) {
      std::vector<std::string> names;
      for (const auto& known : settings) names.push_back(known.name);
      fail(Failure::usage, "unknown-option", fmt::format("{} has the unknown key \"{}\"", file.string(), name),
           fmt::format("did you mean \"{}\"?", nearest_name(name, names)), place);
    }
    try {
      setting->set(options, text);
    } catch (const std::invalid_argument& form) {
      fail(Failure::usage, "bad-value", fmt::format("--{} cannot be \"{}\"", name, text),
           fmt::format("give {}", form.what()), place);
    }
  }
}

}  // namespace

const std::vector<Setting<Resources>>& resource_settings() {
  static const std::vector<Setting<Resources>> settings{
      {"device",
       "NAME",
       "auto, cpu, cuda or cuda:N; to train on several, cuda:0,1",
       [](Resources& r, Text text) { r.device = text; },
       {"auto", "cpu", "cuda"}},
      {"memory", "SIZE", "the budget on the device, as in 3GiB; on a CPU, the process's resident memory",
       [](Resources& r, Text text) { r.memory_bytes = bytes(text); }},
      {"host-memory", "SIZE", "the budget on the host",
       [](Resources& r, Text text) { r.host_memory_bytes = bytes(text); }},
      {"threads", "N", "threads for computing", [](Resources& r, Text text) { r.threads = whole(text, 1, 1024); }},
      {"workers", "N", "threads for loading images", [](Resources& r, Text text) { r.workers = whole(text, 0, 256); }},
      {"micro-batch", "N", "images at a time", [](Resources& r, Text text) { r.micro_batch = whole(text, 1, 65536); }},
      {"precision",
       "NAME",
       "auto, which follows the card, fp32, fp16 or bf16",
       [](Resources& r, Text text) {
         const size_t index = choice(text, {"fp32", "fp16", "bf16", "auto"});
         r.precision = text == "auto" ? std::nullopt : std::optional(static_cast<Precision>(index));
       },
       {"auto", "fp32", "fp16", "bf16"}},
      {"kernels",
       "NAME",
       "tuned, or reference for plain ATen everywhere",
       [](Resources& r, Text text) { r.kernels = static_cast<Kernels>(choice(text, {"tuned", "reference"})); },
       {"tuned", "reference"}},
  };
  return settings;
}

const std::vector<Setting<TrainOptions>>& training_settings() {
  static const auto settings = [] {
    std::vector<Setting<TrainOptions>> all = own_settings();
    for (const Setting<Resources>& one : resource_settings()) {
      all.push_back({one.name, one.placeholder, one.help,
                     [&one](TrainOptions& o, Text text) { one.set(o.resources, text); }, one.usual_values});
    }
    for (const LoadSwitch& one : load_switches()) {
      all.push_back({std::string(one.name), std::string(one.placeholder), std::string(one.help),
                     [&one](TrainOptions& o, Text text) { one.set(o.load, text); }});
    }
    return all;
  }();
  return settings;
}

void apply_settings(Resources& resources, const SettingValues& values) {
  apply_all(resource_settings(), resources, values, {});
}

void apply_settings(TrainOptions& options, const SettingValues& values, const fs::path& file) {
  if (values.count("epochs") + values.count("steps") + values.count("time") > 1) {
    fail(Failure::usage, "bad-value", "a run has one length", "give only one of --epochs, --steps and --time",
         {.file = file});
  }
  apply_all(training_settings(), options, values, file);
}

}  // namespace lanner
