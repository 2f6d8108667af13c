#include "lanner/metrics/coco_records.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

namespace json = simdjson::ondemand;
using Take = std::function<void(const CocoRecord&)>;

constexpr std::array<std::string_view, 3> list_names = {"images", "categories", "annotations"};

[[noreturn]] void wrong_type() { throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE); }

CocoId read_id(json::value value) {
  if (value.type() == json::json_type::string) return std::string(value.get_string().value());
  if (int64_t id = 0; value.get_int64().get(id) == simdjson::SUCCESS) return id;
  const double number = value.get_double();  // such as 7.0, from a table of floats
  if (number != std::floor(number)) wrong_type();
  if (std::abs(number) < 0x1p53) return static_cast<int64_t>(number);
  const std::string_view digits = value.raw_json_token();  // a hash, too long for int64
  return std::string(digits.substr(0, digits.find_first_of(" \t\r\n")));
}

std::optional<CocoBox> read_box(json::value value) {
  std::array<double, 4> numbers{};
  size_t count = 0;
  for (auto item : value.get_array()) {
    if (count == numbers.size()) wrong_type();
    numbers[count++] = item.get_double();
  }
  if (count == 0) return std::nullopt;
  if (count < numbers.size()) wrong_type();
  return CocoBox{numbers[0], numbers[1], numbers[2], numbers[3]};
}

/// Within the limit, a run over a whole image fits in 32 bits.
int read_side(json::value value) {
  constexpr double longest = 65535;
  const double side = value.get_double();
  if (side < 0 || side > longest || side != std::floor(side)) wrong_type();
  return static_cast<int>(side);
}

std::vector<uint32_t> read_counts(json::value value) {
  if (value.type() == json::json_type::string) {
    auto runs = parse_rle_counts(value.get_string().value());
    if (!runs) wrong_type();
    return std::move(*runs);
  }
  std::vector<uint32_t> runs;
  for (auto item : value.get_array()) {
    const double run = item.get_double();
    if (run < 0 || run > UINT32_MAX) wrong_type();
    runs.push_back(static_cast<uint32_t>(run));
  }
  return runs;
}

Rle read_runs(json::value value) {
  Rle rle;
  for (json::field field : value.get_object()) {
    const std::string_view key = field.escaped_key();
    if (key == "counts") rle.runs = read_counts(field.value());
    if (key != "size") continue;
    std::vector<int> sides;
    for (auto side : field.value().get_array()) sides.push_back(read_side(side.value()));
    if (sides.size() == 2) rle.size = {sides[1], sides[0]};
  }
  if (!rle_is_whole(rle)) wrong_type();
  return rle;
}

CocoMask read_mask(json::value value) {
  if (value.type() == json::json_type::object) return read_runs(value);
  std::vector<std::vector<double>> parts;
  for (auto list : value.get_array()) {
    std::vector<double> part;
    for (auto number : list.get_array()) part.push_back(number.get_double());
    if (part.size() >= 6) parts.push_back(std::move(part));
  }
  return parts.empty() ? CocoMask() : CocoMask(std::move(parts));
}

/// Keeps track of where it is, so that a failure can be placed.
class RecordReader {
 public:
  RecordReader(const fs::path& file, bool with_masks) : file_(file), with_masks_(with_masks), text_(read_file(file)) {
    if (const auto error = parser_.iterate(simdjson::pad_with_reserve(text_)).get(document_))
      refuse_file(error, nullptr);
  }

  bool read(const Take& take) {
    take_ = take;
    try {
      const bool found = read_lists(document_);
      if (!document_.at_end()) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
      return found;
    } catch (const simdjson::simdjson_error& error) {
      const char* location = nullptr;
      if (error.error() == simdjson::INCOMPLETE_ARRAY_OR_OBJECT || document_.current_location().get(location)) {
        location = nullptr;
      }
      if (expected_ != nullptr && is_about_value(error.error())) refuse_record(location);
      refuse_file(error.error(), location);
    }
  }

 private:
  static bool is_about_value(simdjson::error_code error) {
    return error == simdjson::INCORRECT_TYPE || error == simdjson::NUMBER_ERROR;
  }

  bool read_lists(json::document& document) {
    if (document.type() == json::json_type::array) {
      read_list("", document.get_array());
      return true;
    }
    bool found = false;
    for (json::field field : document.get_object()) {
      const auto name = std::ranges::find(list_names, field.escaped_key());
      if (name == list_names.end() || field.value().is_null()) continue;
      read_list(*name, field.value().get_array());
      found = found || *name == "annotations";
    }
    return found;
  }

  void read_list(std::string_view name, json::array list) {
    int64_t position = 0;
    for (auto item : list) {
      record_ = {.list = name, .position = position++};
      expected_ = "each record must be an object in braces, with no comma after the last";
      for (json::field field : item.get_object()) read_field(field.escaped_key(), field.value());
      expected_ = nullptr;
      take_(record_);
    }
  }

  void read_field(std::string_view key, json::value value) {
    const auto is = [&](std::string_view name, const char* expected) {
      if (key != name) return false;
      expected_ = expected;
      return !value.is_null();
    };
    if (record_.list == "images" || record_.list == "categories") {
      if (is("id", "id must be a whole number or a string")) record_.id = read_id(value);
      constexpr const char* side_rule = "width and height must be whole numbers up to 65,535";
      if (with_masks_ && is("width", side_rule)) record_.size.width = read_side(value);
      if (with_masks_ && is("height", side_rule)) record_.size.height = read_side(value);
      if ((key == "name" || key == "file_name") && value.type() == json::json_type::string) {
        record_.name = value.get_string(true).value();
      }
    } else if (is("image_id", "image_id must be a whole number or a string")) {
      record_.image_id = read_id(value);
    } else if (is("category_id", "category_id must be a whole number or a string")) {
      record_.category_id = read_id(value);
    } else if (is("bbox", "bbox must be four finite numbers: x, y, width and height")) {
      record_.box = read_box(value);
    } else if (with_masks_ &&
               is("segmentation", "segmentation must be a list of polygons, or counts that add up to its size")) {
      record_.mask = read_mask(value);
    } else if (is("score", "score must be a finite number")) {
      record_.score = value.get_double();
    } else if (is("area", "area must be a finite number")) {
      record_.area = value.get_double();
    } else if (is("iscrowd", "iscrowd must be 0 or 1")) {
      record_.crowd =
          value.type() == json::json_type::boolean ? value.get_bool().value() : value.get_double().value() != 0;
    }
  }

  Place locate(Place place, const char* location) const {
    if (location == nullptr) return place;
    const size_t offset = location - text_.data();
    place.line = 1 + std::count(text_.data(), location, '\n');
    place.excerpt = text_.substr(offset, std::min<size_t>(40, text_.find_first_of("\r\n", offset) - offset));
    return place;
  }

  [[noreturn]] void refuse_record(const char* location) const {
    fail(Failure::refused, "bad-record", fmt::format("in {}, {}", file_.string(), expected_),
         "correct the record, or the program that wrote it", locate(place_of(file_, record_), location));
  }

  [[noreturn]] void refuse_file(simdjson::error_code error, const char* location) const {
    std::string cause = "it is not valid JSON in COCO's layout";
    std::string help = "export it again, as one JSON document";
    if (error == simdjson::EMPTY) cause = "it is empty";
    if (error == simdjson::INCOMPLETE_ARRAY_OR_OBJECT || error == simdjson::UNCLOSED_STRING) {
      cause = "it is cut short, or has other text around its JSON";
    }
    if (error == simdjson::TRAILING_CONTENT) cause = "more text follows its first JSON document";
    if (!simdjson::validate_utf8(text_) || text_.find('\0') != std::string::npos) {
      cause = "it is not UTF-8 text";
      help = "save it as UTF-8";
    }
    fail(Failure::refused, "bad-json", fmt::format("cannot read {}: {}", file_.string(), cause), help,
         locate({.file = file_}, location));
  }

  fs::path file_;
  Take take_;
  bool with_masks_;
  std::string text_;
  json::parser parser_;
  json::document document_;
  CocoRecord record_;
  const char* expected_ = nullptr;  ///< the rule for the value being read
};

}  // namespace

Place place_of(const fs::path& file, const CocoRecord& record, std::string excerpt) {
  return {.file = file, .record = fmt::format("{}[{}]", record.list, record.position), .excerpt = std::move(excerpt)};
}

CocoSource open_coco_file(const fs::path& file, bool with_masks) {
  std::error_code error;
  if (const auto size = fs::file_size(file, error); !error && size > simdjson::SIMDJSON_MAXSIZE_BYTES) {
    fail(Failure::refused, "bad-json", fmt::format("{} is over the limit of 4 GiB", file.string()),
         "evaluate fewer images, or leave out the detections with the lowest scores", {.file = file});
  }
  return [reader = std::make_shared<RecordReader>(file, with_masks)](const Take& take) { return reader->read(take); };
}

bool read_coco_records(const fs::path& file, const Take& take, bool with_masks) {
  return open_coco_file(file, with_masks)(take);
}

}  // namespace lanner
