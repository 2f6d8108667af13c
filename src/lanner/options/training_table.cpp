#include "lanner/options/training_table.h"

#include <fmt/ranges.h>

#include <set>

#include "lanner/dataset/formats/formats.h"
#include "lanner/models/catalog.h"

namespace lanner {
namespace {

using namespace rows;

double positive(Value value) { return number_in(value, 1e-12, 1e6, "a number above 0"); }

// How to read data.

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

OptionRow<LoadOptions> task_row() {
  const std::vector<std::string> names(task_names.begin(), task_names.end());
  const auto set = [names](LoadOptions& load, Value value) {
    const std::string word = fold(text_of(value));
    load.task =
        word.empty() || word == "auto" ? std::nullopt : std::optional(static_cast<Task>(choice_in(word, names)));
  };
  return about_data<LoadOptions>(
      {keywords("--task", "NAME", "the shape to learn, or to keep of the labels", "what the labels hold", names), set,
       [](const LoadOptions& load) { return load.task.has_value(); },
       [names](const Recipe&, const LoadOptions& load) {
         return load.task ? Json(names[static_cast<size_t>(*load.task)]) : Json();
       }});
}

OptionRow<LoadOptions> class_map_row() {
  const auto set = [](LoadOptions& load, Value value) {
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

/// A word says what the dataset's own images with no labels are. Anything else is a path, for a command that `learns`.
OptionRow<LoadOptions> unlabelled_row(bool learns) {
  const auto set = [learns](LoadOptions& load, Value value) {
    load.unlabelled.clear();
    load.unlabelled_paths.clear();
    for (const std::string& item : items_in(value)) {
      const std::string word = fold(item);
      if (word.empty() || word == "auto" || word == "background" || word == "skip") {
        load.unlabelled = word == "auto" ? "" : word;
      } else if (contains(item, "://")) {  // the usual error would repeat its password
        fail(Failure::usage, "bad-data-option", "--unlabelled cannot be a stream", "record it, and give the file");
      } else if (learns) {
        load.unlabelled_paths.push_back(fs::absolute(item).lexically_normal());
      } else {
        throw std::invalid_argument("background or skip; only `train` and `plan` take pictures to learn from");
      }
    }
  };
  const auto saved = [](const Recipe&, const LoadOptions& load) {
    if (load.unlabelled_paths.empty()) return load.unlabelled.empty() ? Json() : Json(load.unlabelled);
    Json items = load.unlabelled_paths;
    if (!load.unlabelled.empty()) items.push_back(load.unlabelled);
    return items;
  };
  return about_data<LoadOptions>(
      {{.name = "--unlabelled",
        .value_name = "PATH",
        .help = "for training, pictures or videos without labels to learn from too; or background or skip, which say "
                "what the dataset's own images with no label file are",
        .type = paths,
        .usual = "background in YOLO, else skip",
        .repeated = true,
        .suggestions = {"background", "skip"}},
       set,
       [](const LoadOptions& load) { return !load.unlabelled.empty() || !load.unlabelled_paths.empty(); },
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

/// `chosen_for` gives what the option came to.
template <typename Member, typename Read>
OptionRow<RecipeOptions> recipe_row(Option option, Member RecipeOptions::* member, const Read& read,
                                    Json (*chosen_for)(const Recipe&), std::optional<std::string> if_left_out = {}) {
  OptionRow<RecipeOptions> own = row(std::move(option), member, read);
  own.is_given = [=](const RecipeOptions& chosen) { return (chosen.*member).has_value(); };
  own.saved = [=](const Recipe& recipe, const RecipeOptions&) { return chosen_for(recipe); };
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
               .usual = "follows the labels, the device, --weights and --fps",
               .suggestions = model_names()},
              &Own::model, [](Value value) { return model_names()[choice_in(value, model_names())]; },
              [](R r) { return Json(r.model.name); }),
          recipe_row(
              {"--fps", "N", "choose a model and a size that predict so many frames a second here", number, "any rate"},
              &Own::fps, [](Value value) { return number_in(value, 0, 100'000, "a number of frames a second"); },
              [](R r) { return r.fps > 0 ? Json(r.fps) : Json(); }, "0"),
          recipe_row(
              {"--weights", "SOURCE",
               fmt::format("what to start from: auto, {}, none, a weights file or a run folder",
                           fmt::join(published, ", ")),
               path, "auto"},
              &Own::weights,
              [](Value value) { return text_of(value) == "auto" ? std::nullopt : std::optional(text_of(value)); },
              [](R r) { return Json(r.weights); }),
          recipe_row(
              {"--teacher", "SOURCE",
               "the frozen backbone that teaches a small model and labels --unlabelled pictures: auto, dinov2, none, "
               "a weights file or a run folder",
               path, "auto"},
              &Own::teacher,
              [](Value value) { return text_of(value) == "auto" ? std::nullopt : std::optional(text_of(value)); },
              [](R r) { return r.teacher.empty() ? Json() : Json(r.teacher); }),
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
                      fmt::format("the channels of a head that trains on crops: {}", fmt::join(head_widths, ", ")),
                      integer, "follows the length"},
                     &Own::head_width, head_width_in,
                     [](R r) { return r.model.head_width > 0 ? Json(r.model.head_width) : Json(); }),
          recipe_row(
              {"--trained-blocks", "N", "how many of a frozen backbone's last blocks learn too, up to 3", integer, "0"},
              &Own::trained_blocks, whole(0, 3),
              [](R r) { return r.views > 0 ? Json(r.model.trained_blocks) : Json(); }),
          recipe_row(
              keywords("--crops", "MODE", "whether such a head trains on crops that fit long objects", "fitted",
                       {"fitted", "square"}),
              &Own::crops, one_of<Crops>({"fitted", "square"}),
              [](R r) { return r.crops == Crops::fitted ? Json("fitted") : Json(); }, "square"),
          recipe_row(
              keywords("--crossing", "MODE", "whether such a head tells objects in one box apart by their shapes",
                       "follows the labels", {"on", "off"}),
              &Own::crossing, flag_in, [](R r) { return r.model.crossing ? Json("on") : Json(); }, "off"),
          recipe_row(
              keywords("--refiner", "MODE",
                       "whether a small box model looks at each box again; it has a raw form if not", "on",
                       {"on", "off"}),
              &Own::refiner, flag_in, [](R r) { return r.model.refines ? Json() : Json("off"); }, "on"),
          recipe_row(
              keywords("--edges", "MODE", "whether the refiner searches along each side of a box for the object's edge",
                       "the model's", {"on", "off"}),
              &Own::edges, flag_in, [](R r) { return r.model.edges ? Json("on") : Json(); }, "off"),
      });
}

OptionTable<TrainOptions> control_rows() {
  using Own = TrainOptions;
  return grouped<Own>(
      "controls",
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

}  // namespace

namespace rows {

SizeRule size_in(Value value) {
  return required(parse_size_rule(text_of(value)), "640 or 800x1333, with sides from 32 to 8192");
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

OptionTable<LoadOptions> data_rows(bool learns) {
  using Own = LoadOptions;
  std::vector<std::string> format_names;
  for (const Format& format : formats()) format_names.emplace_back(format.name);
  const auto switch_in = [](Value value) { return fold(text_of(value)) != "auto" && flag_in(fold(text_of(value))); };
  return grouped<Own>(
      "data",
      {
          data_keyword_row(keywords("--format", "NAME", "read this format only", "found from the files", format_names),
                           &Own::format),
          task_row(),
          class_map_row(),
          data_row({"--images", "DIR", "where the images are, if not with their labels; not for YOLO", path},
                   &Own::images),
          data_keyword_row(keywords("--box-format", "NAME", "what a box's four numbers are", "the format's own",
                                    {"xywh", "xyxy", "cxcywh"}),
                           &Own::box_format),
          data_keyword_row(keywords("--exif", "MODE", "what to do with EXIF orientation, where sizes cannot tell",
                                    "apply", {"apply", "ignore"}),
                           &Own::exif),
          unlabelled_row(learns),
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

}  // namespace rows

const OptionTable<TrainOptions>& training_table() {
  using Own = TrainOptions;
  static const auto table =
      joined({for_member(&Own::recipe, recipe_rows()), control_rows(), for_member(&Own::resources, resource_rows()),
              for_member(&Own::load, data_rows(true))});
  return table;
}

TrainOptions with_training_values(TrainOptions options, const OptionValues& values, const fs::path& file) {
  if (values.count("--epochs") + values.count("--steps") + values.count("--time") > 1) {
    fail(Failure::usage, "bad-value", "a run has one length", "give only one of --epochs, --steps and --time",
         {.file = file});
  }
  return apply_options(training_table(), values, std::move(options), file);
}

}  // namespace lanner
