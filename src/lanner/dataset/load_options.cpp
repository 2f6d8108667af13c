#include "lanner/dataset/load_options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/checks/class_map.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

using Text = const std::string&;

[[noreturn]] void fail_value(std::string_view option, Text value, std::string_view wanted) {
  fail(Failure::usage, "bad-data-option", fmt::format("--{} cannot be {}", option, shell_word(value)),
       fmt::format("give {}", wanted));
}

std::string choose(std::string_view option, Text value, const std::vector<std::string_view>& choices) {
  std::string choice = fold(value);
  if (choice.empty() || choice == "auto") return "";
  if (std::ranges::find(choices, choice) == choices.end())
    fail_value(option, value, fmt::format("one of {}", fmt::join(choices, ", ")));
  return choice;
}

void set_format(LoadOptions& options, Text value) {
  std::vector<std::string_view> names;
  for (const Format& format : formats()) names.push_back(format.name);
  options.format = choose("format", value, names);
}

void set_class_map(LoadOptions& options, Text value) {
  parse_class_map(value);
  options.class_map = value;
}

void set_bands(LoadOptions& options, Text value) {
  options.bands = {};
  if (value.empty()) return;
  const auto fields = split_fields(value, ", ");
  for (size_t i = 0; i < options.bands.size(); ++i) {
    const int64_t band = fields.size() == options.bands.size() ? parse_integer(fields[i]).value_or(0) : 0;
    if (band < 1 || band > 255) fail_value("bands", value, "three band numbers, counted from 1, such as 4,3,2");
    options.bands.at(i) = static_cast<uint8_t>(band);
  }
}

void set_max_discard(LoadOptions& options, Text value) {
  const bool percent = value.ends_with('%');
  const double share = value.empty() ? LoadOptions{}.max_discard
                                     : parse_number(value.substr(0, value.size() - (percent ? 1 : 0))).value_or(-1) /
                                           (percent ? 100 : 1);
  if (!(share >= 0 && share <= 1)) fail_value("max-discard", value, "a share, such as 10% or 0.1");
  options.max_discard = share;
}

template <auto member>
std::string get_text(const LoadOptions& options) {
  return options.*member;
}

template <auto member>
std::string get_flag(const LoadOptions& options) {
  return options.*member ? "true" : "";
}

constexpr std::array switches{
    LoadSwitch{"format", "NAME", "coco, voc, yolo, labelme or masks (default: found from the files)",
               get_text<&LoadOptions::format>, set_format},
    LoadSwitch{"class-map", "FROM=TO,...", "rename or merge classes, by id or name; FROM=- leaves a class out",
               get_text<&LoadOptions::class_map>, set_class_map},
    LoadSwitch{"images", "DIR", "where the images are, if not with their COCO, VOC or LabelMe labels",
               get_text<&LoadOptions::images>, [](LoadOptions& options, Text value) { options.images = value; }},
    LoadSwitch{"box-format", "NAME", "xywh, xyxy or cxcywh: what a box's four numbers are (default: the format's own)",
               get_text<&LoadOptions::box_format>,
               [](LoadOptions& options, Text value) {
                 options.box_format = choose("box-format", value, {"xywh", "xyxy", "cxcywh"});
               }},
    LoadSwitch{"exif", "MODE", "apply or ignore EXIF orientation, where sizes cannot tell (default: apply)",
               get_text<&LoadOptions::exif>,
               [](LoadOptions& options, Text value) { options.exif = choose("exif", value, {"apply", "ignore"}); }},
    LoadSwitch{"unlabelled", "MODE", "background or skip: images with no label file (default: background)",
               get_text<&LoadOptions::unlabelled>,
               [](LoadOptions& options, Text value) {
                 options.unlabelled = choose("unlabelled", value, {"background", "skip"});
               }},
    LoadSwitch{"bands", "R,G,B", "the bands of a many-band TIFF to use, counted from 1",
               [](const LoadOptions& options) {
                 return options.bands[0] == 0 ? "" : fmt::format("{}", fmt::join(options.bands, ","));
               },
               set_bands},
    LoadSwitch{"crowd-as-objects", "", "train on regions marked as crowds, instead of ignoring them",
               get_flag<&LoadOptions::crowd_as_objects>,
               [](LoadOptions& options, Text value) {
                 options.crowd_as_objects = choose("crowd-as-objects", value, {"true", "false"}) == "true";
               }},
    LoadSwitch{"rescale-labels", "", "stretch labels made at another size to the image's real size",
               get_flag<&LoadOptions::rescale_labels>,
               [](LoadOptions& options, Text value) {
                 options.rescale_labels = choose("rescale-labels", value, {"true", "false"}) == "true";
               }},
    LoadSwitch{"max-discard", "SHARE", "the share of images or objects that repairs may drop (default: 5%)",
               [](const LoadOptions& options) {
                 return options.max_discard == LoadOptions{}.max_discard ? "" : fmt::format("{}", options.max_discard);
               },
               set_max_discard}};

}  // namespace

std::span<const LoadSwitch> load_switches() { return switches; }

}  // namespace lanner
