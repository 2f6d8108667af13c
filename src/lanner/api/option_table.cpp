// Every option of every command. The command line, --config, recipe.yaml and completion read these rows, and
// `make reference` writes docs/options.md and Python's keywords from them.

#include <fmt/ranges.h>

#include <set>

#include "lanner/api/options.h"
#include "lanner/api/recipe_file.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

using Value = const OptionValue&;
using enum OptionType;

template <typename Target>
OptionTable<Target> joined(std::initializer_list<OptionTable<Target>> tables) {
  OptionTable<Target> all;
  for (const auto& table : tables) all.insert(all.end(), table.begin(), table.end());
  return all;
}

template <typename Target>
OptionTable<Target> grouped(const std::string& group, OptionTable<Target> table) {
  for (auto& row : table) row.option.group = group;
  return table;
}

/// A table for one member of a larger struct.
template <typename Target, typename Part>
OptionTable<Target> for_member(Part Target::* member, const OptionTable<Part>& table) {
  OptionTable<Target> rows;
  for (const OptionRow<Part>& own : table) {
    auto& row = rows.emplace_back(own.option, [=](Target& target, Value value) { own.set(target.*member, value); });
    if (!own.saved) continue;
    row.is_given = [=](const Target& target) { return own.is_given(target.*member); };
    row.saved = [=](const Recipe& recipe, const Target& target) { return own.saved(recipe, target.*member); };
    row.if_left_out = own.if_left_out;
  }
  return rows;
}

/// An option whose value, as `read` gives it, is one member.
template <typename Target, typename Member, typename Read = std::string (*)(Value)>
OptionRow<Target> row(Option option, Member Target::* member, const Read& read = &text_of) {
  return {std::move(option), [=](Target& target, Value value) { target.*member = read(value); }};
}

auto whole(int low, int high) {
  return [=](Value value) { return static_cast<int>(integer_in(value, low, high)); };
}

/// `names` are in the order of the enum's values.
template <typename Enum>
auto one_of(const std::vector<std::string>& names) {
  return [=](Value value) { return static_cast<Enum>(choice_in(value, names)); };
}

Option keywords(std::string name, std::string value_name, std::string help, std::string usual,
                std::vector<std::string> names) {
  return {.name = std::move(name),
          .value_name = std::move(value_name),
          .help = std::move(help),
          .type = keyword,
          .usual = std::move(usual),
          .suggestions = std::move(names)};
}

Option choices(std::string name, std::string value_name, std::string help, std::string usual,
               std::vector<std::string> names, bool is_required = false) {
  return {std::move(name),  std::move(value_name), std::move(help), keyword,
          std::move(usual), is_required,           false,           std::move(names)};
}

Option needed_path(std::string name, std::string value_name, std::string help) {
  return {.name = std::move(name),
          .value_name = std::move(value_name),
          .help = std::move(help),
          .type = path,
          .required = true};
}

std::vector<fs::path> paths_in(Value value) {
  const OptionList items = items_in(value);
  return {items.begin(), items.end()};
}

double positive(Value value) { return number_in(value, 1e-12, 1e6, "a number above 0"); }

SizeRule size_in(Value value) {
  return required(parse_size_rule(text_of(value)), "640 or 800x1333, with sides from 32 to 8192");
}

int detections_in(Value value) {
  const std::string form = "a whole number from 1 to 5,000";
  const double count = number_in(value, 1, 5000, form);
  return required(count == std::floor(count) ? std::optional(static_cast<int>(count)) : std::nullopt, form);
}

int tile_in(Value value) {
  const int64_t side = parse_integer(text_of(value)).value_or(-1);
  const bool suits = side == 0 || (side >= SizeRule::smallest_side && side <= 1 << 15);
  return required(suits ? std::optional(static_cast<int>(side)) : std::nullopt,
                  "a side in pixels, from 32 to 32,768, or 0 for whole images");
}

uint64_t seed_in(Value value) {
  return required(number_between<uint64_t>(text_of(value), 0, UINT64_MAX), "a whole number, 0 or more");
}

// How to read data.

/// Its errors have a code of their own.
template <typename Target>
OptionRow<Target> about_data(OptionRow<Target> own) {
  own.set = [name = own.option.name, set = own.set](Target& target, Value value) {
    try {
      set(target, value);
    } catch (const std::invalid_argument& form) {
      fail(Failure::usage, "bad-data-option", fmt::format("{} cannot be {}", name, shell_word(text_of(value))),
           fmt::format("give {}", form.what()));
    }
  };
  return own;
}

/// It is saved unless it has its default, to which an empty text returns it.
template <typename Member, typename Read = std::string (*)(Value)>
OptionRow<LoadOptions> data_row(Option option, Member LoadOptions::* member, const Read& read = &text_of) {
  const auto is_given = [=](const LoadOptions& load) { return load.*member != LoadOptions().*member; };
  return about_data<LoadOptions>(
      {std::move(option),
       [=](LoadOptions& load, Value value) {
         load.*member = text_of(value).empty() ? LoadOptions().*member : read(value);
       },
       is_given, [=](const Recipe&, const LoadOptions& load) { return is_given(load) ? Json(load.*member) : Json(); }});
}

/// In any letter case, and with "auto" for the default.
OptionRow<LoadOptions> data_keyword_row(const Option& option, std::string LoadOptions::* member) {
  return data_row(option, member, [names = option.suggestions](Value value) {
    const std::string word = fold(text_of(value));
    return word == "auto" ? "" : names[choice_in(word, names)];
  });
}

OptionRow<LoadOptions> class_map_row() {
  const auto set = [](LoadOptions& load, Value value) {
    load.class_map.clear();
    load.class_rules.clear();
    for (const auto& [from, to] : pairs_in(value)) load.class_rules.push_back({from, to});
    load.class_rules = class_rules_of(load);
  };
  const auto saved = [](const Recipe&, const LoadOptions& load) {
    Json rules;
    for (const auto& [from, to] : class_rules_of(load)) rules[from] = to;
    return rules;
  };
  return about_data<LoadOptions>({{.name = "--class-map",
                                   .value_name = "FROM=TO,...",
                                   .help = "rename or merge classes, by id or name; FROM=- leaves a class out",
                                   .type = map,
                                   .repeated = true},
                                  set,
                                  [](const LoadOptions& load) { return !class_rules_of(load).empty(); },
                                  saved});
}

std::array<uint8_t, 3> bands_in(Value value) {
  const std::string text = text_of(value);
  const auto fields = split_fields(text, ", ");
  std::array<uint8_t, 3> bands{};
  for (size_t i = 0; i < bands.size(); ++i) {
    const int64_t band = fields.size() == bands.size() ? parse_integer(fields[i]).value_or(0) : 0;
    if (band < 1 || band > 255) throw std::invalid_argument("three band numbers, counted from 1, such as 4,3,2");
    bands.at(i) = static_cast<uint8_t>(band);
  }
  return bands;
}

double share_in(Value value) {
  const std::string text = text_of(value);
  const bool percent = text.ends_with('%');
  const double share = parse_number(text.substr(0, text.size() - (percent ? 1 : 0))).value_or(-1) / (percent ? 100 : 1);
  if (!(share >= 0 && share <= 1)) throw std::invalid_argument("a share, such as 10% or 0.1");
  return share;
}

OptionTable<LoadOptions> data_rows() {
  using Own = LoadOptions;
  std::vector<std::string> format_names;
  for (const Format& format : formats()) format_names.emplace_back(format.name);
  const auto switch_in = [](Value value) { return fold(text_of(value)) != "auto" && flag_in(fold(text_of(value))); };
  return grouped<Own>(
      "data",
      {
          data_keyword_row(keywords("--format", "NAME", "read this format only", "found from the files", format_names),
                           &Own::format),
          class_map_row(),
          data_row({"--images", "DIR", "where the images are, if not with their labels; not for YOLO", path},
                   &Own::images),
          data_keyword_row(keywords("--box-format", "NAME", "what a box's four numbers are", "the format's own",
                                    {"xywh", "xyxy", "cxcywh"}),
                           &Own::box_format),
          data_keyword_row(keywords("--exif", "MODE", "what to do with EXIF orientation, where sizes cannot tell",
                                    "apply", {"apply", "ignore"}),
                           &Own::exif),
          data_keyword_row(keywords("--unlabelled", "MODE", "what an image with no label file is",
                                    "background in YOLO, else skip", {"background", "skip"}),
                           &Own::unlabelled),
          data_row({"--bands", "R,G,B", "the bands of a many-band TIFF to use, counted from 1", list}, &Own::bands,
                   bands_in),
          data_row({"--crowd-as-objects", "", "train on regions marked as crowds, instead of ignoring them"},
                   &Own::crowd_as_objects, switch_in),
          data_row({"--rescale-labels", "", "stretch labels made at another size to the image's real size"},
                   &Own::rescale_labels, switch_in),
          data_row({"--max-discard", "SHARE", "the share of the images, and of the objects, that repairs may drop",
                    amount, "5%"},
                   &Own::max_discard, share_in),
      });
}

// Training.

Span span_in(Value value) {
  const std::string text = text_of(value);
  if (const auto steps = number_between(text, 0, 1'000'000'000)) return {static_cast<double>(*steps)};
  for (const std::string_view unit : {"epochs", "epoch", "e"}) {
    if (!text.ends_with(unit)) continue;
    if (const auto epochs = number_between(text.substr(0, text.size() - unit.size()), 1e-6, 1e6))
      return {*epochs, Span::Unit::epochs};
  }
  if (!(parse_seconds(text) > 0.0))
    throw std::invalid_argument("a number of steps, or of a unit, as in 200, 2epochs or 5m");
  return {seconds_in(value), Span::Unit::seconds};
}

Json interval_json(Interval interval) {
  return interval.steps > 0 ? Json(interval.steps) : Json(fmt::format("{:.10g}s", interval.seconds));
}

std::vector<std::string> augmentation_keywords(const std::optional<Augmentations>& only = std::nullopt) {
  std::vector<std::string> names;
  for (const auto& [name, is_on] : augmentation_names) {
    if (!only || (*only).*is_on) names.emplace_back(name);
  }
  return names;
}

Augmentations augmentations_in(Value value) {
  Augmentations chosen;
  for (const std::string& name : keywords_in(value))
    chosen.*augmentation_names.at(choice_in(name, augmentation_keywords())).is_on = true;
  return chosen;
}

int head_width_in(Value value) {
  const int64_t width = parse_integer(text_of(value)).value_or(0);
  return required(std::ranges::count(head_widths, width) > 0 ? std::optional(static_cast<int>(width)) : std::nullopt,
                  fmt::format("one of {}", fmt::join(head_widths, ", ")));
}

/// `settled` gives what the option came to.
template <typename Member, typename Read>
OptionRow<RecipeOptions> recipe_row(Option option, Member RecipeOptions::* member, const Read& read,
                                    Json (*settled)(const Recipe&), std::optional<std::string> if_left_out = {}) {
  OptionRow<RecipeOptions> own = row(std::move(option), member, read);
  own.is_given = [=](const RecipeOptions& chosen) { return (chosen.*member).has_value(); };
  own.saved = [=](const Recipe& recipe, const RecipeOptions&) { return settled(recipe); };
  own.if_left_out = std::move(if_left_out);
  return own;
}

OptionTable<RecipeOptions> recipe_rows() {
  using Own = RecipeOptions;
  using R = const Recipe&;
  static const std::vector<std::string> optimizers{"sgd", "adamw", "muon"};
  std::set<std::string_view> published;
  for (const ModelSpec* spec : all_specs()) {
    for (const PublishedWeights& weights : spec->weights) published.insert(weights.name);
  }
  return grouped<Own>(
      "recipe",
      {
          recipe_row(
              {.name = "--model",
               .value_name = "NAME",
               .help = "one of `lanner models`",
               .usual = "follows the labels, the device and --weights",
               .suggestions = model_names()},
              &Own::model, [](Value value) { return model_names()[choice_in(value, model_names())]; },
              [](R r) { return Json(r.model.name); }),
          recipe_row(
              {"--weights", "SOURCE",
               fmt::format("what to start from: auto, {}, none, a weights file or a run folder",
                           fmt::join(published, ", ")),
               path, "auto"},
              &Own::weights,
              [](Value value) { return text_of(value) == "auto" ? std::nullopt : std::optional(text_of(value)); },
              [](R r) { return Json(r.weights); }),
          recipe_row({"--size", "SIZE",
                      "the long side, as in 640; or the short side and a cap on the long one, as in 800x1333", amount,
                      "the model's"},
                     &Own::size, size_in, [](R r) { return Json(to_string(r.model.size)); }),
          recipe_row(
              {"--tile", "SIDE",
               "train and evaluate on overlapping squares of this many pixels, cut from larger images", integer,
               "that of the starting weights, or else 0, for whole images"},
              &Own::tile, tile_in, [](R r) { return r.model.tile > 0 ? Json(r.model.tile) : Json(); }, "0"),
          recipe_row(keywords("--optimizer", "NAME", "how the weights are updated", "follows the starting weights",
                              optimizers),
                     &Own::optimizer, one_of<OptimizerKind>(optimizers),
                     [](R r) { return Json(optimizers.at(static_cast<size_t>(r.optimizer))); }),
          recipe_row({"--batch", "N", "images per update, however many fit at once", integer, "the model's"},
                     &Own::batch, whole(1, 65536), [](R r) { return Json(r.batch); }),
          recipe_row(
              keywords("--batching", "MODE", "whether a batch is of images that share a canvas, or of any", "canvas",
                       {"canvas", "shuffled"}),
              &Own::batching, one_of<Batching>({"canvas", "shuffled"}),
              [](R r) { return !r.batching ? Json() : Json(r.batching == Batching::canvas ? "canvas" : "shuffled"); },
              "shuffled"),
          recipe_row({"--lr", "X", "the peak learning rate", number, "follows the batch"}, &Own::lr, positive,
                     [](R r) { return Json(r.lr); }),
          recipe_row({"--seed", "N", "decides every random draw, a made validation split included", integer, "0"},
                     &Own::seed, seed_in, [](R r) { return Json(r.seed); }),
          recipe_row(
              {"--epochs", "N", "the length, in passes over the training images", number, "the model's"}, &Own::length,
              [](Value value) { return Span{positive(value), Span::Unit::epochs}; }, [](R) { return Json(); }),
          recipe_row(
              {"--steps", "N", "the length, in updates", integer}, &Own::length,
              [](Value value) { return Span{static_cast<double>(integer_in(value, 1, 1'000'000'000))}; },
              [](R r) { return r.length.steps > 0 ? interval_json(r.length) : Json(); }),
          recipe_row(
              {"--time", "DURATION", "the length, as wall time such as 10m, final evaluation included"}, &Own::length,
              [](Value value) { return Span{seconds_in(value), Span::Unit::seconds}; },
              [](R r) { return r.length.steps > 0 ? Json() : interval_json(r.length); }),
          recipe_row(
              {"--lr-steps", "A,B", "cut the rate tenfold at these steps, in place of the cosine", list, "none"},
              &Own::lr_steps,
              [](Value value) {
                std::vector<Span> spans;
                for (const std::string& item : keywords_in(value)) spans.push_back(span_in(item));
                return spans;
              },
              [](R r) {
                Json points;
                for (const Interval at : r.lr_steps) points.push_back(interval_json(at));
                return points;
              },
              "none"),
          recipe_row({"--augment", "LIST", fmt::format("of {}, or none", fmt::join(augmentation_keywords(), ", ")),
                      list, "the model's"},
                     &Own::augmentations, augmentations_in,
                     [](R r) { return Json(augmentation_keywords(r.augmentations)); }),
          recipe_row(
              keywords("--average", "MODE", "evaluate and save a running average of the weights", "the model's",
                       {"on", "off"}),
              &Own::average, flag_in,
              [](R r) {
                return r.average ? Json("on") : r.spec != nullptr && r.spec->recipe.average ? Json("off") : Json();
              },
              "off"),
          recipe_row({"--norm-group", "N", "the images that share a BatchNorm's statistics, in models that train one",
                      integer, "the model's"},
                     &Own::norm_group, whole(1, 65536),
                     [](R r) { return r.model.norm_group > 0 ? Json(r.model.norm_group) : Json(); }),
          recipe_row(
              {"--views", "N", "the pictures of each image that a frozen backbone sees", integer, "follows the length"},
              &Own::views, whole(1, 256), [](R r) { return r.views > 0 ? Json(r.views) : Json(); }),
          recipe_row({"--head-width", "N",
                      fmt::format("the channels of the head on a frozen backbone: {}", fmt::join(head_widths, ", ")),
                      integer, "follows the length"},
                     &Own::head_width, head_width_in,
                     [](R r) { return r.views > 0 ? Json(r.model.head_width) : Json(); }),
          recipe_row({"--trained-blocks", "N", "how many of a frozen backbone's last blocks learn too, up to 3",
                      integer, "follows the time"},
                     &Own::trained_blocks, whole(0, 3),
                     [](R r) { return r.views > 0 ? Json(r.model.trained_blocks) : Json(); }),
          recipe_row(
              keywords("--crops", "MODE", "whether a head on a frozen backbone trains on crops that fit long objects",
                       "fitted", {"fitted", "square"}),
              &Own::crops, one_of<Crops>({"fitted", "square"}),
              [](R r) { return r.crops == Crops::fitted ? Json("fitted") : Json(); }, "square"),
          recipe_row(
              keywords("--crossing", "MODE", "whether such a head tells objects in one box apart by their shapes",
                       "follows the labels", {"on", "off"}),
              &Own::crossing, flag_in, [](R r) { return r.model.crossing ? Json("on") : Json(); }, "off"),
      });
}

OptionTable<TrainOptions> routine_rows() {
  using Own = TrainOptions;
  return grouped<Own>(
      "routine",
      {
          row({"--eval-every", "N", "steps, or 2epochs, or 5m; 0 never evaluates", amount, "at most 20 times in a run"},
              &Own::eval_every, span_in),
          row({"--checkpoint-every", "N", "steps, or 2epochs, or 5m", amount, "5m"}, &Own::checkpoint_every, span_in),
          row({"--patience", "N", "stop after this long with no better AP", amount, "never"}, &Own::patience, span_in),
          row({"--strict", "", "fail on a bad step instead of skipping it or rolling back"}, &Own::strict, flag_in),
          row({"--extend", "", "let --epochs, --steps or --time give the run a new, longer total"}, &Own::extend,
              flag_in),
      });
}

OptionTable<Resources> resource_rows() {
  using Own = Resources;
  return grouped<Own>(
      "resources",
      {
          row({.name = "--device",
               .value_name = "NAME",
               .help = "auto, cpu, cuda or cuda:N; to train on several, cuda:0,1",
               .usual = "auto",
               .suggestions = {"auto", "cpu", "cuda"}},
              &Own::device),
          row({"--memory", "SIZE", "the budget on the device, as in 3GiB; on a CPU, the process's resident memory",
               amount, "what is free"},
              &Own::memory_bytes, bytes_in),
          row({"--host-memory", "SIZE",
               "the budget on the host; beside a GPU, it bounds the loader and the pictures that it keeps", amount,
               "what is free"},
              &Own::host_memory_bytes, bytes_in),
          row({"--threads", "N", "threads for computing", integer, "the cores allowed"}, &Own::threads, whole(1, 1024)),
          row({"--workers", "N", "threads for loading images; with 0, they load between steps", integer,
               "up to 4 on a CPU"},
              &Own::workers, whole(0, 256)),
          row({"--micro-batch", "N", "images at a time, rounded up to whole BatchNorm groups", integer, "planned"},
              &Own::micro_batch, whole(1, 65536)),
          row(keywords("--precision", "NAME", "of the activations", "auto, which follows the card",
                       {"auto", "fp32", "fp16", "bf16"}),
              &Own::precision,
              [](Value value) {
                const size_t index = choice_in(value, {"auto", "fp32", "fp16", "bf16"});
                return index == 0 ? std::nullopt : std::optional(static_cast<Precision>(index - 1));
              }),
          row({"--deterministic", "", "on a GPU too, the same plan gives the same bits; it is slower there"},
              &Own::deterministic, flag_in),
          row(keywords("--kernels", "NAME", "reference is plain ATen everywhere", "tuned", {"tuned", "reference"}),
              &Own::kernels, one_of<Kernels>({"tuned", "reference"})),
      });
}

// Using a model.

std::vector<std::string> class_names_in(Value value) {
  OptionList given = items_in(value);
  if (const auto* words = std::get_if<std::string>(&value)) {
    std::error_code too_long;
    const bool in_file = fs::is_regular_file(*words, too_long);
    const std::string lines = in_file ? read_text(*words, 16 * mebibyte) : "";
    const auto fields = split_fields(lines, "\r\n");
    given = in_file ? OptionList(fields.begin(), fields.end()) : names_in(*words);
  }
  std::vector<std::string> found;
  for (const std::string& name : given) {
    if (!trim(name).empty()) found.push_back(compose(trim(name)));
  }
  if (found.empty()) throw std::invalid_argument("names with commas between, or a file with one a line");
  return found;
}

OptionTable<ModelChoices> model_rows() {
  return grouped<ModelChoices>(
      "model", {
                   row({"--size", "SIZE", "as in training", amount, "the model's"}, &ModelChoices::size, size_in),
                   row({"--classes", "A,B|FILE", "the classes' names in order, for a file from another trainer", names},
                       &ModelChoices::class_names, class_names_in),
               });
}

/// These rows are for any struct with FindOptions' members.
template <typename Target>
OptionRow<Target> threshold_row(std::string help, std::string usual) {
  const auto set = [](Target& target, Value value) {
    const std::string form = "a score from 0 to 1, or CLASS=SCORE,CLASS=SCORE";
    if (!std::holds_alternative<OptionMap>(value) && !contains(text_of(value), "=")) {
      target.threshold = number_in(value, 0, 1, form);
      return;
    }
    for (const auto& [name, score] : scores_in(value))
      target.class_thresholds.emplace_back(name, number_in(std::string(trim(score)), 0, 1, form));
  };
  return {{"--threshold", "X|CLASS=X,...", std::move(help), scores, std::move(usual)}, set};
}

template <typename Target>
OptionRow<Target> tile_row() {
  return row({"--tile", "SIDE", "also look at larger images in overlapping squares of this many pixels; 0 for none",
              integer, "as in training"},
             &Target::tile, [](Value value) { return tile_in(value) == 0 ? no_tiles : tile_in(value); });
}

Option row_per_class_option() {
  return {"--row-per-class", "", "give an object a row for each class that it may have, in place of one"};
}

template <typename Target>
OptionTable<Target> find_rows() {
  return {
      threshold_row<Target>("the least score to report, for all classes or for some",
                            "the model's own for each class, or else 0.5"),
      row({"--only", "CLASS,...", "report only these classes", names}, &Target::only, class_names_in),
      row({"--iou", "X", "drop a box that overlaps a better one of its class by more than this", number, "the model's"},
          &Target::iou, [](Value value) { return number_in(value, 0, 1, "an overlap from 0 to 1"); }),
      row({"--max-detections", "N", "the most in an image, up to 5,000", integer, "all"}, &Target::most_detections,
          detections_in),
      row(row_per_class_option(), &Target::row_per_class, flag_in),
      tile_row<Target>()};
}

/// The model's own multiple is known only once its file is open.
Size canvas_in(Value value) {
  const std::string words = text_of(value);
  const auto fields = split_fields(words, "x");
  const auto side = [&](size_t index) {
    const int64_t pixels = fields.size() == 2 ? parse_integer(fields[index]).value_or(0) : 0;
    const auto suits = [&](const ModelSpec* spec) { return pixels % spec->size.multiple == 0; };
    if (pixels < SizeRule::smallest_side || pixels > SizeRule::largest_side || std::ranges::none_of(all_specs(), suits))
      throw std::invalid_argument(
          "a width and a height, as in 640x480, each a multiple of the model's stride up to 8192");
    return static_cast<int>(pixels);
  };
  return {side(0), side(1)};
}

int long_side_in(Value value) {
  const std::string words = text_of(value);
  const auto sides = split_fields(words, "xX");
  const int64_t side = sides.size() == 1 || sides.size() == 2 ? parse_integer(sides.back()).value_or(0) : 0;
  if (side < 1 || side > 100'000 || !parse_integer(sides.front()))
    throw std::invalid_argument("a size such as 640 or 800x1333");
  return static_cast<int>(side);
}

const std::vector<std::string> written_formats{"coco", "yolo", "voc", "labelme"};

Option data_option(bool is_required = true) {
  return {.name = "DATA",
          .help = "a dataset's folder, a label file such as data.yaml, or a zip or tar file; several are joined",
          .type = paths,
          .required = is_required,
          .repeated = true};
}

template <typename Target>
void set_data(Target& target, Value value) {
  const std::vector<fs::path> all = paths_in(value);
  if (all.empty()) return;
  target.data = all[0];
  target.more_data.assign(all.begin() + 1, all.end());
}

constexpr const char* any_model =
    "a run folder, a weights file, an ONNX file, or the name of a model that has COCO weights";

// Each command's table.

OptionTable<Resources> rows_for(const Resources* /*target*/) { return resource_rows(); }

OptionTable<TrainOptions> rows_for(const TrainOptions* /*target*/) {
  using Own = TrainOptions;
  return joined({for_member(&Own::recipe, recipe_rows()), routine_rows(), for_member(&Own::resources, resource_rows()),
                 for_member(&Own::load, data_rows())});
}

OptionTable<CheckOptions> rows_for(const CheckOptions* /*target*/) {
  using Own = CheckOptions;
  const auto threads_in = [](Value value) { return std::clamp(whole(INT32_MIN, INT32_MAX)(value), 0, 256); };
  return joined<Own>(
      {{{data_option(), set_data<Own>},
        row({"--preview", "DIR", "draw the labels on a sample and on flagged images", path}, &Own::preview),
        row({"--report", "FILE.html", "write the findings, with pictures, as a web page", path}, &Own::report),
        about_data(row({"--size", "SIZE", "the training size, to find objects too small for it", amount, "640"},
                       &Own::long_side, long_side_in))},
       for_member(
           &Own::load,
           OptionTable<LoadOptions>{row({"--labels-only", "", "check the labels without looking for their images"},
                                        &LoadOptions::labels_only, flag_in),
                                    row({"--threads", "N", "images to decode at once", integer, "one for each core"},
                                        &LoadOptions::threads, threads_in)}),
       for_member(&Own::load, data_rows())});
}

OptionTable<ConvertOptions> rows_for(const ConvertOptions* /*target*/) {
  using Own = ConvertOptions;
  return joined<Own>(
      {{{data_option(), set_data<Own>},
        row(choices("--to", "FORMAT", "the format to write", "", written_formats, true), &Own::to),
        row(needed_path("--out", "DIR", "a new or empty folder"), &Own::out),
        row({"--apply", "FILE", "make the corrections that are accepted in an audit's decisions.json", path},
            &Own::decisions)},
       for_member(&Own::load, data_rows())});
}

OptionTable<EvalCommandOptions> rows_for(const EvalCommandOptions* /*target*/) {
  using Own = EvaluateOptions;
  using Files = EvaluateResultsOptions;
  const std::vector<std::string> iou_types{"bbox", "segm"};
  return joined(
      {for_member(&EvalCommandOptions::of_model,
                  OptionTable<Own>{
                      row({"MODEL", "", any_model, path}, &Own::model),
                      {data_option(false), set_data<Own>},
                      row({.name = "--split", .value_name = "NAME", .help = "train, val or test", .usual = "val"},
                          &Own::split),
                      row({"--report", "FILE.html", "write curves, mistakes and the worst images as a web page", path},
                          &Own::report),
                      threshold_row<Own>("the scores at which to count mistakes",
                                         "those of predict; for a results file, the best ones"),
                      tile_row<Own>(),
                      row({"--save-results", "FILE.json", "write the detections as a COCO results file", path},
                          &Own::results_file)}),
       for_member(&EvalCommandOptions::of_files,
                  OptionTable<Files>{
                      row({"--truth", "GT.json", "COCO ground truth, in place of MODEL and DATA", path}, &Files::truth),
                      row({"--results", "DT.json", "a COCO results file or a predictions.json, with --truth", path},
                          &Files::results),
                      row(choices("--iou-type", "TYPE", "what to compare in a results file", "bbox", iou_types),
                          &Files::iou_type, one_of<IouType>(iou_types))}),
       for_member(&EvalCommandOptions::of_model,
                  joined({for_member(&Own::choices, model_rows()), for_member(&Own::resources, resource_rows()),
                          for_member(&Own::load, data_rows())}))});
}

Option every_option() {
  return {"--every", "N", "look at every Nth frame of a video or a stream", integer,
          "all, but only the newest of a live stream"};
}

Option track_option() { return {"--track", "", "give each object a track_id that it keeps, and count the tracks"}; }

template <typename Target>
OptionRow<Target> line_row() {
  const auto read = [](Value value) {
    const std::string form = "a line's two ends in pixels, as in 320,0,320,480";
    std::vector<double> numbers;
    for (const std::string& word : keywords_in(value)) numbers.push_back(number_in(word, -1e6, 1e6, form));
    const auto line =
        numbers.size() == 4 ? CountingLine{{numbers[0], numbers[1]}, {numbers[2], numbers[3]}} : CountingLine();
    return required(line.length() >= 2 ? std::optional(line) : std::nullopt, form);
  };
  return row({"--line", "X1,Y1,X2,Y2", "track, and count the crossings of this line by class and direction", list},
             &Target::line, read);
}

OptionTable<WatchOptions> rows_for(const WatchOptions* /*target*/) {
  using Own = WatchOptions;
  return joined<Own>({for_member(&Own::finding, find_rows<FindOptions>()),
                      {row(every_option(), &Own::frame_step, whole(1, INT32_MAX)),
                       row(track_option(), &Own::track, flag_in), line_row<Own>()}});
}

OptionTable<PredictOptions> rows_for(const PredictOptions* /*target*/) {
  using Own = PredictOptions;
  return joined<Own>(
      {{row(needed_path("MODEL", "", any_model), &Own::model),
        row({.name = "PATH",
             .help = "images and videos, or folders of them; or a camera's number, an RTSP or HTTP address, or - for "
                     "standard input",
             .type = paths,
             .required = true,
             .repeated = true},
            &Own::inputs, paths_in),
        row(needed_path("--out", "DIR", "the folder for predictions.json and the pictures"), &Own::out)},
       find_rows<Own>(),
       {{every_option(),
         [](Own& own, Value value) {
           own.frame_step = whole(1, INT32_MAX)(value);
           own.drops_frames = false;
         }},
        row(track_option(), &Own::track, flag_in),
        line_row<Own>(),
        row(choices("--labels", "FORMAT", "also write a dataset to correct and train on", "", written_formats),
            &Own::labels),
        row({"--top", "N", "draft only the N images that would teach most", integer, "all"}, &Own::top,
            [](Value value) { return static_cast<int>(integer_in(value, 1, 1'000'000'000)); }),
        row({"--rank", "", "also write to-label.json: the images by how much labelling each would teach"}, &Own::rank,
            flag_in),
        row({"--no-pictures", "", "write no drawn copies"}, &Own::draw, [](Value value) { return !flag_in(value); })},
       for_member(&Own::choices, model_rows()),
       for_member(&Own::resources, resource_rows())});
}

OptionTable<FindOptions> rows_for(const FindOptions* /*target*/) { return find_rows<FindOptions>(); }

OptionTable<AuditOptions> rows_for(const AuditOptions* /*target*/) {
  using Own = AuditOptions;
  return joined<Own>(
      {{{data_option(), set_data<Own>},
        row(needed_path("--out", "DIR", "the folder for audit.json and audit.html"), &Own::out),
        row({.name = "--time", .value_name = "DURATION", .help = "the wall time for all of it", .usual = "10m"},
            &Own::seconds, seconds_in),
        row({"--size", "SIZE", "as in training", amount, "follows the objects and the time"}, &Own::size, size_in),
        row({"--weights", "SOURCE", "the frozen backbone: dinov2, or its file", path, "dinov2"}, &Own::weights),
        row({"--seed", "N", "decides the folds and every random draw", integer, "0"}, &Own::seed, seed_in)},
       for_member(&Own::resources, resource_rows()),
       for_member(&Own::load, data_rows())});
}

OptionTable<CompareOptions> rows_for(const CompareOptions* /*target*/) {
  using Own = CompareOptions;
  return joined<Own>(
      {{row({.name = "RUN",
             .help = "two run folders or more, or weights or ONNX files; each is compared with the first",
             .type = paths,
             .required = true,
             .repeated = true},
            &Own::runs, paths_in),
        row({"--out", "FILE.html", "also write it as a web page, with the runs' curves", path}, &Own::out),
        row({"--data", "DATA", "the labelled images to judge on", path, "the last run's"}, &Own::data),
        row({.name = "--split", .value_name = "NAME", .help = "val or test", .usual = "val"}, &Own::split)},
       for_member(&Own::resources, resource_rows()),
       for_member(&Own::load, data_rows())});
}

OptionTable<ExportOptions> rows_for(const ExportOptions* /*target*/) {
  using Own = ExportOptions;
  const std::vector<std::string> profiles{"standard", "epd", "fixed"};
  const std::vector<std::string> precisions(file_precision_names.begin(), file_precision_names.end());
  return joined<Own>(
      {{row(needed_path("MODEL", "", "a run folder, a weights file, or the name of a model that has COCO weights"),
            &Own::model),
        row(needed_path("--out", "FILE.onnx", "the file to write"), &Own::out)},
       for_member(
           &Own::form,
           OptionTable<ExportForm>{
               row(choices("--profile", "NAME",
                           "epd is for easy_perception_deployment, and fixed for TensorRT, OpenVINO and OpenCV",
                           "standard", profiles),
                   &ExportForm::profile, one_of<Profile>({profile_names.begin(), profile_names.end()})),
               row(choices("--precision", "NAME", "of the layers; int8 is calibrated on the run's training images",
                           "fp32", precisions),
                   &ExportForm::precision, one_of<FilePrecision>(precisions)),
               {{"--raw", "", "the network alone, with a float input of one size and no NMS"},
                [](ExportForm& form, Value value) { form.profile = flag_in(value) ? Profile::raw : form.profile; }},
               row({.name = "--canvas",
                    .value_name = "WxH",
                    .help = "the size of a fixed or a raw file's input",
                    .usual = "one that suits the images"},
                   &ExportForm::canvas, canvas_in),
               row({"--batch", "N", "the images that a fixed file takes at once", integer, "1"}, &ExportForm::batch,
                   whole(1, 256)),
               row({"--max-detections", "N", "the most in an image; with fewer, a mask model is faster", integer,
                    "twice those of the data's fullest image, and at least 100"},
                   &ExportForm::most_detections, detections_in),
               row(row_per_class_option(), &ExportForm::row_per_class, flag_in),
               row({"--opset", "N", fmt::format("the version of ONNX's operators, up to {}", newest_opset), integer,
                    fmt::format("{}, or {} for int8", oldest_opset, oldest_int8_opset)},
                   &ExportForm::opset, whole(oldest_opset, newest_opset))}),
       {row({.name = "--images",
             .value_name = "PATH",
             .help = "images to verify on",
             .type = paths,
             .usual = "the run's validation images",
             .repeated = true},
            &Own::images, paths_in),
        row({"--data", "DATA", "the labelled images to calibrate and judge fp16 and int8 on", path, "the run's"},
            &Own::data),
        row({"--threads", "N", "threads for computing", integer, "the cores allowed"}, &Own::threads, whole(1, 1024))},
       for_member(&Own::choices, model_rows())});
}

OptionTable<OpenOptions> rows_for(const OpenOptions* /*target*/) {
  using Own = OpenOptions;
  return joined<Own>({{row(needed_path("MODEL", "", any_model), &Own::model)},
                      for_member(&Own::choices, model_rows()),
                      for_member(&Own::resources, resource_rows())});
}

OptionTable<DemoOptions> rows_for(const DemoOptions* /*target*/) {
  return joined<DemoOptions>(
      {{row({"--out", "DIR", "where everything goes", path, DemoOptions().out}, &DemoOptions::out)},
       for_member(&DemoOptions::resources, resource_rows())});
}

OptionTable<DoctorOptions> rows_for(const DoctorOptions* /*target*/) {
  return {row({.name = "--time-limit",
               .value_name = "DURATION",
               .help = "for the driver, and for each device's test",
               .usual = "90s"},
              &DoctorOptions::patience_seconds, seconds_in)};
}

}  // namespace

template <typename Target>
const OptionTable<Target>& option_table() {
  static const OptionTable<Target> table = rows_for(static_cast<const Target*>(nullptr));
  return table;
}

template const OptionTable<Resources>& option_table();
template const OptionTable<TrainOptions>& option_table();
template const OptionTable<CheckOptions>& option_table();
template const OptionTable<ConvertOptions>& option_table();
template const OptionTable<EvalCommandOptions>& option_table();
template const OptionTable<PredictOptions>& option_table();
template const OptionTable<ExportOptions>& option_table();
template const OptionTable<FindOptions>& option_table();
template const OptionTable<WatchOptions>& option_table();
template const OptionTable<AuditOptions>& option_table();
template const OptionTable<CompareOptions>& option_table();
template const OptionTable<OpenOptions>& option_table();
template const OptionTable<DemoOptions>& option_table();
template const OptionTable<DoctorOptions>& option_table();

std::vector<Option> training_command_options(bool needs_out) {
  std::vector<Option> options = options_in(option_table<TrainOptions>());
  options.insert(options.begin(),
                 {data_option(),
                  needs_out ? needed_path("--out", "RUN", "the folder for weights, checkpoints and figures")
                            : Option{"--out", "RUN", "ignored, so that a train command can be planned as it is", path},
                  {"--config", "FILE", "the options below as YAML, such as a run's recipe.yaml", path}});
  return options;
}

TrainOptions with_training_values(TrainOptions options, const OptionValues& values, const fs::path& file) {
  if (values.count("--epochs") + values.count("--steps") + values.count("--time") > 1) {
    fail(Failure::usage, "bad-value", "a run has one length", "give only one of --epochs, --steps and --time",
         {.file = file});
  }
  return options_from(values, std::move(options), file);
}

TrainOptions train_options_from(OptionValues values) {
  const auto take_path = [&](const char* name) {
    const auto given = values.extract(name);
    return given ? fs::path(text_of(given.mapped())) : fs::path();
  };
  TrainOptions options{.out = take_path("--out")};
  if (const auto given = values.extract("DATA")) set_data(options, given.mapped());
  if (const fs::path file = take_path("--config"); !file.empty())
    options = with_training_values(options, read_options_file(file), file);
  return with_training_values(options, values);
}

ExportOptions export_options_from(const OptionValues& values) {
  auto options = options_from<ExportOptions>(values);
  const ExportForm& form = options.form;
  const bool has_a_profile = values.contains("--profile") && text_of(values.at("--profile")) != "standard";
  if (form.profile == Profile::raw && (has_a_profile || values.contains("--max-detections")))
    fail(Failure::usage, "bad-value", "--raw goes with neither --profile nor --max-detections",
         "leave one of them out");
  if (values.contains("--canvas") && !has_one_canvas(form.profile))
    fail(Failure::usage, "bad-value", "this profile takes images of any size, so it has no --canvas",
         "add --profile fixed, or leave --canvas out");
  if (values.contains("--opset") && form.precision == FilePrecision::int8 && form.opset < oldest_int8_opset)
    fail(Failure::usage, "bad-value", fmt::format("--opset cannot be {} for int8", form.opset),
         fmt::format("give {} or more", oldest_int8_opset));
  return options;
}

}  // namespace lanner
