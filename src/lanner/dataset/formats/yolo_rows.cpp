#include "lanner/dataset/formats/yolo_rows.h"

#include <fmt/format.h>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

YoloRow parse_yolo_row(std::string_view line, bool keypoints) {
  line = line.substr(0, line.find('#'));
  // Beside decimal points a comma separates; without any, it is the decimal mark.
  std::vector<std::string_view> fields = split_fields(line, " \t;");
  const bool commas_separate = contains(line, ".") && (fields.size() == 1 || contains(line, ", "));
  if (commas_separate) fields = split_fields(line, " \t;,");

  const size_t count = fields.size();
  if (count < 5) return {.fault = fmt::format("{}, where a box has 5", count_of(std::ssize(fields), "value"))};
  if (keypoints) fields.resize(5);
  if (fields.size() == 6) return {.fault = "6 values: a prediction's score or a track id may have been left on"};
  if (fields.size() % 2 == 0) return {.fault = fmt::format("{} values, where a polygon has a class and pairs", count)};
  if (std::ssize(fields) / 2 > limits::vertices)
    return {.fault = fmt::format("over the limit of {} vertices", format_count(limits::vertices))};
  const auto class_id = parse_integer(fields[0]);
  if (!class_id) return {.fault = "the class is not a whole number"};

  Polygon values;
  values.reserve(fields.size() - 1);
  for (size_t i = 1; i < fields.size(); ++i) {
    const auto value = parse_number(fields[i]);
    if (!value) return {.fault = fmt::format("value {} is not a number", i + 1)};
    values.push_back(static_cast<float>(*value));
  }
  YoloRow row{.class_id = *class_id};
  if (values.size() == 4) {
    row.label.numbers = {values[0], values[1], values[2], values[3]};
  } else {
    row.label.mask = Polygons{std::move(values)};
  }
  return row;
}

}  // namespace lanner
