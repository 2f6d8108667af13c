
#include <cmath>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// A region's attributes are the user's own, so which one holds the class is known only once the file has ended.
class ViaFile {
 public:
  ViaFile(Reader& reader, const fs::path& file) : reader_(reader), file_(file) {}

  void read() {
    stream_json(file_, [&](std::string_view member, int64_t, JsonValue value) {
      if (member == "_via_img_metadata") {
        value.for_each_member([&](std::string_view, JsonValue image) { read_image(image); });
      } else if (member == "_via_attributes") {
        read_options(value["region"]);
      } else if (value["filename"] || value["regions"]) {
        read_image(value);
      } else if (!member.starts_with("_via_")) {
        reader_.note_member(reader_.record_in(file_), member, value);
      }
    });
    const std::string attribute = class_attribute();
    for (auto& [record, regions] : images_) {
      for (Region& region : regions) add(record, region, attribute);
      reader_.labels.records.push_back(std::move(record));
    }
  }

 private:
  struct Region {
    Label label;
    std::map<std::string, std::vector<std::string>> attributes;  ///< a checkbox may have several values
  };

  void read_options(JsonValue attributes) {
    attributes.for_each_member([&](std::string_view name, JsonValue attribute) {
      attribute["options"].for_each_member([&](std::string_view id, JsonValue description) {
        if (parse_integer(id) && !trim(description.text()).empty())
          options_[{std::string(name), std::string(id)}] = description.text();
      });
    });
  }

  void read_image(JsonValue image) {
    ImageRecord record = reader_.record_in(file_);
    record.image.path = trim(image["filename"].text());
    if (record.image.path.empty()) return reader_.report(record, -1, "an image has no filename: " + image.json());
    reader_.note_fields(record, image,
                        {"filename", "size", "regions", "file_attributes", "fileref", "base64_img_data"});
    image["file_attributes"].for_each_member([&](std::string_view name, JsonValue value) {
      if (!take_split(record, name, value.text())) reader_.note_member(record, name, value);
    });
    // VIA 1 keeps them in an object.
    std::vector<JsonValue> drawn = image["regions"].items();
    image["regions"].for_each_member([&](std::string_view, JsonValue region) { drawn.push_back(region); });
    std::vector<Region> regions;
    for (int position = 0; const JsonValue one : drawn) {
      Region region{{.position = position++}};
      if (!read_shape(record, one["shape_attributes"], region.label)) continue;
      reader_.take_fields(record, region.label, one, {"shape_attributes", "region_attributes"});
      one["region_attributes"].for_each_member([&](std::string_view name, JsonValue value) {
        std::vector<std::string> values;
        value.for_each_member([&](std::string_view option, JsonValue is_on) {
          if (is_on.number() != 0.0) values.emplace_back(option);
        });
        if (const std::string text = value.is_text() ? value.key() : value.json();
            !value.is_object() && !trim(text).empty())
          values.push_back(text);
        if (values.empty()) return;
        attribute_names_.emplace(name);
        region.attributes[std::string(name)] = values;
      });
      regions.push_back(std::move(region));
    }
    images_.emplace_back(std::move(record), std::move(regions));
  }

  bool read_shape(const ImageRecord& record, JsonValue shape, Label& label) {
    const auto at = [&](const char* member) { return shape[member].coordinate(); };
    const std::string name = fold(trim(shape["name"].text()));
    const Polygon xs = shape["all_points_x"].coordinates();
    const Polygon ys = shape["all_points_y"].coordinates();
    // A polyline that comes back to its start was meant as an outline.
    constexpr float nearest_miss = 5;
    const bool is_closed =
        xs.size() > 3 && ys.size() > 3 && std::hypot(xs.front() - xs.back(), ys.front() - ys.back()) <= nearest_miss;
    if (name == "rect") {
      label.numbers = {at("x"), at("y"), at("x") + at("width"), at("y") + at("height")};
    } else if (name == "circle") {
      label.mask = Polygons{ellipse_outline(at("cx"), at("cy"), at("r"), at("r"))};
    } else if (name == "ellipse") {
      label.mask =
          Polygons{ellipse_outline(at("cx"), at("cy"), at("rx"), at("ry"), shape["theta"].number().value_or(0))};
    } else if (name != "polygon" && !(name == "polyline" && is_closed)) {
      reader_.report(record, label.position, shape.json(), problems::skipped_shape);
      return false;
    } else if (xs.size() != ys.size()) {
      reader_.report(record, label.position, "all_points_x and all_points_y differ in length");
      return false;
    } else {
      Polygon points;
      for (size_t i = 0; i < xs.size(); ++i) points.insert(points.end(), {xs[i], ys[i]});
      label.mask = outline_in(file_, std::move(points));
    }
    reader_.take_fields(
        record, label, shape,
        {"name", "x", "y", "width", "height", "cx", "cy", "r", "rx", "ry", "theta", "all_points_x", "all_points_y"});
    return true;
  }

  /// Empty where the regions have no attributes.
  std::string class_attribute() const {
    for (const std::string_view usual : {"class", "classes", "classname", "label", "labels", "category", "type", "kind",
                                         "object", "objects", "name", "names"}) {
      if (const auto found = std::ranges::find(attribute_names_, usual, plain_key); found != attribute_names_.end())
        return *found;
    }
    if (attribute_names_.size() < 2) return attribute_names_.empty() ? "" : *attribute_names_.begin();
    fail(Failure::refused, "which-attribute", "cannot tell which attribute of VIA's regions is the class",
         "rename that attribute to `class`, in VIA or in the file",
         {.file = file_, .excerpt = excerpt_of_list(attribute_names_)});
  }

  void add(ImageRecord& record, Region& region, const std::string& attribute) {
    Label& label = region.label;
    std::string name = attribute.empty() ? "object" : "";
    for (const auto& [own, values] : region.attributes) {
      if (own != attribute) {
        reader_.take_field(record, label, own, values[0]);
        continue;
      }
      const auto described = options_.find({own, values[0]});
      name = described != options_.end() ? described->second : values[0];
      if (values.size() > 1) reader_.note_field(record, label.position, own + " after the first", values[1]);
    }
    if (name.empty())
      return reader_.report(record, label.position,
                            fmt::format("the region has no {}, which holds the others' classes", attribute));
    label.class_entry = reader_.labels.class_named(name);
    record.labels.push_back(std::move(label));
  }

  Reader& reader_;
  const fs::path& file_;
  std::vector<std::pair<ImageRecord, std::vector<Region>>> images_;
  std::set<std::string> attribute_names_;
  std::map<std::pair<std::string, std::string>, std::string> options_;  ///< descriptions, by attribute and number
};

}  // namespace

void read_via(Reader& reader) {
  read_listings(reader, reader.source.files_of("via"), [&](const fs::path& file) { ViaFile(reader, file).read(); });
}

}  // namespace lanner
