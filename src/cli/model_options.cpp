#include "model_options.h"

#include <fmt/format.h>

#include "lanner/api/settings.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"

namespace lanner::cli {

std::vector<Option> with_model_options(std::vector<Option> own) {
  own.push_back({"--size", "SIZE", "as in training; the default is the model's"});
  own.push_back({"--classes", "A,B|FILE", "the classes' names in order, for a file from another trainer"});
  return own;
}

ModelChoices model_choices_of(const Arguments& arguments) {
  TrainOptions sized;
  if (arguments.has("--size")) apply_settings(sized, {{"size", arguments.text("--size")}});
  ModelChoices choices{sized.recipe.size};
  const std::string given = arguments.text("--classes");
  std::error_code too_long;
  const bool in_file = fs::is_regular_file(given, too_long);
  const std::string list = in_file ? read_text(given, 16 * mebibyte) : given;
  for (const std::string_view name : split_fields(list, in_file ? "\r\n" : ",")) {
    if (!trim(name).empty()) choices.class_names.push_back(compose(trim(name)));
  }
  if (arguments.has("--classes") && choices.class_names.empty()) {
    fail(Failure::usage, "bad-value", "--classes has no names",
         "give names with commas between, or a file with one a line");
  }
  return choices;
}

int most_detections_of(const Arguments& arguments) {
  const auto most = arguments.number("--max-detections");
  if (most && (!(*most >= 1 && *most <= 5000) || *most != static_cast<int>(*most))) {
    fail(Failure::usage, "bad-value", fmt::format("--max-detections cannot be {}", *most),
         "give a whole number from 1 to 5,000");
  }
  return static_cast<int>(most.value_or(0));
}

}  // namespace lanner::cli
