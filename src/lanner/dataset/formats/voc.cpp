#include <fmt/format.h>
#include <pugixml.hpp>
#include <strings.h>

#include <algorithm>
#include <cmath>

#include "lanner/dataset/findings.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/labels.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// The tag without any namespace prefix, in any letter case.
bool is_named(pugi::xml_node node, const char* name) {
  const std::string_view tag = node.name();
  return ::strcasecmp(node.name() + (tag.rfind(':') + 1), name) == 0;
}

pugi::xml_node child(pugi::xml_node parent, const char* name) {
  return parent.find_child([&](pugi::xml_node node) { return is_named(node, name); });
}

/// All of an element's own text, which a comment or CDATA section may divide.
std::string text_of(pugi::xml_node element) {
  std::string text;
  for (const pugi::xml_node node : element.children()) text += node.value();
  return text;
}

std::optional<double> number_in(pugi::xml_node parent, const char* name) {
  return parse_number(trim(text_of(child(parent, name))));
}

/// Lines of offsets that are asked for in rising order.
class LineCounter {
 public:
  explicit LineCounter(std::string_view text) : text_(text) {}

  int line_at(ptrdiff_t offset) {
    for (; counted_ < std::min(offset, std::ssize(text_)); ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

 private:
  std::string_view text_;
  ptrdiff_t counted_ = 0;
  int line_ = 1;
};

struct DepthGauge : pugi::xml_tree_walker {
  int deepest = 0;
  bool for_each(pugi::xml_node& /*node*/) override { return (deepest = std::max(deepest, depth())) <= limits::nesting; }
};

/// Roboflow's <x1><y1><x2>..., or <pt><x><y></pt>...
Polygon read_polygon(pugi::xml_node element) {
  Polygon polygon;
  for (const pugi::xml_node node : element.children()) {
    if (is_named(node, "pt")) {
      for (const char* axis : {"x", "y"}) polygon.push_back(static_cast<float>(number_in(node, axis).value_or(NAN)));
    } else if (contains("xyXY", std::string_view(node.name()).substr(0, 1)) && node.type() == pugi::node_element) {
      polygon.push_back(static_cast<float>(parse_number(trim(text_of(node))).value_or(NAN)));
    }
  }
  return polygon;
}

/// What is wrong with the object, if anything. Its `part` boxes belong to it, and are not objects.
std::string read_object(pugi::xml_node object, Label& label, const fs::path& file) {
  if (Polygon polygon = read_polygon(child(object, "polygon")); !polygon.empty()) {
    limits::require_within(std::ssize(polygon) / 2, limits::vertices, "vertices in one object", file);
    label.mask = Polygons{std::move(polygon)};
  }
  const pugi::xml_node box = child(object, "bndbox");
  if (!box) return has_mask(label.mask) ? "" : "the object has no <bndbox>";
  std::array<float, 4> numbers{};
  for (size_t i = 0; const char* tag : {"xmin", "ymin", "xmax", "ymax"}) {
    const auto value = number_in(box, tag);
    if (!value) return fmt::format("<{}> is not a number: \"{}\"", tag, excerpt_of(text_of(child(box, tag))));
    numbers.at(i++) = static_cast<float>(*value);
  }
  label.numbers = numbers;
  return "";
}

/// Reads the text of `record.label_file` into the record, and returns the image name written in it.
/// Nothing where it is XML of another kind. Throws Error where it is not XML.
std::optional<std::string> parse_voc(std::string_view text, ImageRecord& record, Labels& labels, Findings& findings) {
  const std::string& file = record.label_file;
  LineCounter lines(text);
  pugi::xml_document document;
  const auto result = document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  const size_t entity = text.find("<!ENTITY");
  if (!result || entity != std::string_view::npos) {
    fail(Failure::refused, "bad-xml", "a label file is not valid VOC XML",
         "mend it at that line, or save it again from the labelling tool",
         {.file = file,
          .line = lines.line_at(result ? static_cast<ptrdiff_t>(entity) : result.offset),
          .excerpt = result ? "it declares entities, which are never expanded" : result.description()});
  }
  DepthGauge gauge;
  document.traverse(gauge);
  limits::require_within(gauge.deepest, limits::nesting, "levels of nesting", file);
  const pugi::xml_node root = child(document, "annotation");
  if (!root) return std::nullopt;

  const pugi::xml_node size = child(root, "size");
  record.declared = declared_size(number_in(size, "width"), number_in(size, "height"));
  const pugi::xml_node list = child(root, "objects");
  for (const pugi::xml_node object : (list.empty() ? root : list).children()) {
    if (!is_named(object, "object")) continue;
    Label label{.position = lines.line_at(object.offset_debug())};
    const std::string name = text_of(child(object, "name"));
    const std::string fault = trim(name).empty() ? "the object has no <name>" : read_object(object, label, file);
    if (!fault.empty()) {
      findings.add(problems::bad_record, {.file = file, .line = label.position, .excerpt = fault});
      continue;
    }
    label.class_entry = labels.class_named(name);
    record.labels.push_back(std::move(label));
  }
  return std::string(trim(text_of(child(root, "filename"))));
}

/// In VOC's own pictures, value k is the kth object. Others' are matched by their boxes.
void add_instance_masks(ImageRecord& record, const Source& source, Findings& findings) {
  const fs::path file = record.label_file;
  const auto picture =
      source.folders.resolve(file.parent_path(), "../SegmentationObject/" + file.stem().native() + ".png");
  if (!picture) return;
  for (auto& [value, rle] : read_instance_map(*picture, findings).instances) {
    const Box bounds = rle_bounds(rle);
    const auto fit = [&](const Label& label) {
      if (!label.numbers || std::holds_alternative<Rle>(label.mask)) return 0.0F;
      const auto& [x1, y1, x2, y2] = *label.numbers;
      return iou({x1, y1, x2, y2}, bounds);
    };
    auto match = std::ranges::max_element(record.labels, {}, fit);
    if (value <= record.labels.size()) {
      const auto numbered = record.labels.begin() + static_cast<ptrdiff_t>(value - 1);
      if (2 * fit(*numbered) >= fit(*match)) match = numbered;
    }
    if (match != record.labels.end() && fit(*match) > 0) {
      match->mask = std::move(rle);
    } else {
      findings.add(problems::unmatched_instance, {.file = *picture, .record = fmt::format("value {}", value)});
    }
  }
}

/// The split lists of one dataset folder. A devkit has one such folder for each year.
struct ImageSets {
  fs::path folder;
  std::map<std::string_view, fs::path> lists;  ///< by split, or "trainval"
};

std::vector<ImageSets> find_image_sets(const Source& source) {
  std::map<fs::path, ImageSets> by_list_folder;
  for (const fs::path& file : source.files_ending(".txt")) {
    const std::string stem = fold(file.stem().native());
    if (split_in_name(stem).empty() || stem.find_first_of("_- ") != std::string::npos) continue;
    fs::path sets = file.parent_path();
    if (fold(sets.filename().native()) != "imagesets") sets = sets.parent_path();
    if (fold(sets.filename().native()) != "imagesets") continue;
    ImageSets& entry = by_list_folder[file.parent_path()];
    entry.folder = sets.parent_path();
    entry.lists[stem == "trainval" ? "trainval" : split_in_name(stem)] = file;
  }
  std::map<fs::path, ImageSets> by_dataset;
  for (auto& [list_folder, sets] : by_list_folder) {
    const std::string task = fold(list_folder.filename().native());
    if (task == "main" || (task != "action" && task != "layout" && !by_dataset.contains(sets.folder)))
      by_dataset[sets.folder] = sets;
  }
  std::vector<ImageSets> all;
  all.reserve(by_dataset.size());
  for (auto& [folder, sets] : by_dataset) all.push_back(std::move(sets));
  return all;
}

void apply_image_sets(const ImageSets& sets, const std::vector<ImageRecord>& records, std::vector<bool>& listed,
                      const Source& source, ImageFinder& finder, Labels& labels, Findings& findings) {
  std::unordered_map<std::string, size_t> by_stem;
  for (size_t i = 0; i < records.size(); ++i) {
    const fs::path file = records[i].label_file;
    if (is_inside(file, sets.folder)) by_stem.try_emplace(fold(file.stem().native()), i);
  }
  std::set<std::string> seen;
  for (const std::string_view name : {"val", "train", "test", "trainval"}) {
    const auto list = sets.lists.find(name);
    if (list == sets.lists.end()) continue;
    const std::string_view split = name == "trainval" ? "train" : name;
    const std::string text = read_text(list->second, limits::list_file_bytes);
    for (const Line& line : split_lines(text)) {
      const std::string stem = written_stem(line.text);
      // trainval.txt repeats train.txt and val.txt, and stands in for whichever is absent.
      if (!seen.insert(fold(stem)).second && name == "trainval") continue;
      if (name == "trainval" && sets.lists.contains("train") && sets.lists.contains("val")) continue;
      ImageRecord record;
      if (const auto known = by_stem.find(fold(stem)); known != by_stem.end()) {
        record = records[known->second];
        listed[known->second] = true;
      } else {
        take_image(record, finder.find(stem, line.text, list->second, ""), stem, source.image_root, findings);
        if (!record.found) record.listed_at = Place{.file = list->second, .line = line.number};
      }
      record.split = name == "trainval" && sets.lists.contains("train") ? "val" : split;
      labels.records.push_back(std::move(record));
    }
  }
}

}  // namespace

Labels read_voc(const Source& source, Findings& findings) {
  Labels labels;
  ImageFinder finder(source.folders, source.image_root);
  std::vector<ImageRecord> records;
  const std::vector<fs::path> files = source.files_ending(".xml");
  for (size_t i = 0; i < files.size(); ++i) {
    const fs::path& file = files[i];
    report_reading(source, i + 1, files.size());
    const bool named_after_image = !finder.find(file.stem().native(), "", file, "").empty();
    if (!named_after_image && !contains(fold(peek_file(file, 4 * kibibyte)), "<annotation")) continue;
    const bool readable = findings.attempt([&] {
      ImageRecord record{.split = split_of_file(file, source.root), .label_file = file};
      const auto written = parse_voc(read_text(file, limits::label_file_bytes), record, labels, findings);
      if (!written) {
        if (named_after_image)
          findings.add(problems::bad_record,
                       {.file = file, .line = 1, .excerpt = "the root element is not <annotation>"});
        return;
      }
      pair_with_image(record, *written, finder, source.image_root, findings);
      add_instance_masks(record, source, findings);
      records.push_back(std::move(record));
    });
    if (!readable) records.push_back({.label_file = file, .found = false, .usable = false});
  }
  if (records.empty()) return labels;

  std::vector<bool> listed(records.size());
  for (const ImageSets& sets : find_image_sets(source)) {
    findings.attempt([&] { apply_image_sets(sets, records, listed, source, finder, labels, findings); });
  }
  const bool has_lists = !labels.records.empty();
  for (size_t i = 0; i < records.size(); ++i) {
    if (has_lists) records[i].split = "";
    if (!listed[i]) labels.records.push_back(std::move(records[i]));
  }
  refuse_shared_images(labels, findings);
  if (!has_lists && source.file.empty() && !findings.has_errors())
    add_unlabelled_images(labels, finder, source.image_root);
  return labels;
}

}  // namespace lanner
