#include "lanner/dataset/formats/mask_pictures.h"

#include <opencv2/core.hpp>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr int voc_void_colour = 224 | 224 << 8 | 192 << 16;

int packed(int red, int green, int blue) { return red | green << 8 | blue << 16; }

/// In VOC's palette, an index's bits are dealt to red, green and blue in turn, from their highest bit down.
int voc_colour(int index) {
  int colour = 0;
  for (int bit = 0; bit < 8; ++bit) colour |= (index >> bit & 1) << (8 * (bit % 3) + 7 - bit / 3);
  return colour;
}

/// The value of more than this share of the border, if one has that and is no mere frame around 0.
std::optional<int> border_value(const cv::Mat& values, double share) {
  std::map<int, int64_t> counts;
  for (const cv::Mat& side : {values.row(0), values.row(values.rows - 1), values.col(0), values.col(values.cols - 1)})
    std::for_each(side.begin<int>(), side.end<int>(), [&](int value) { ++counts[value]; });
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  const bool fills = static_cast<double>(most->second) > share * 2 * (values.rows + values.cols) &&
                     cv::countNonZero(values == most->first) >= cv::countNonZero(values == 0);
  return fills ? std::optional(most->first) : std::nullopt;
}

/// The greatest value short of white, or -1 if there is one that is no grey.
double greatest_level(const MaskValues& picture) {
  const cv::Mat& values = picture.values;
  double most = 0;
  cv::minMaxLoc(values, nullptr, &most, nullptr, nullptr, values != picture.white);
  const auto is_grey = [&](int value) { return value == picture.grey(value & 0xff); };
  if (picture.is_coloured && !std::all_of(values.begin<int>(), values.end<int>(), is_grey)) return -1;
  return most / picture.grey(1);
}

/// JPEG blurs edges, which only black and white survives. False for any other picture.
bool cut_into_two_tones(MaskValues& picture) {
  cv::Mat levels;
  cv::bitwise_and(picture.values, cv::Scalar(0xff), levels);
  const cv::Mat bright = levels >= 128;
  cv::Mat between;
  cv::inRange(levels, 64, 191, between);
  const cv::Mat coloured = (picture.values >= packed(0, 0, 128)) != bright;
  const int objects = cv::countNonZero(bright);
  if (objects == 0 ? cv::countNonZero(levels) > 0 : 4 * cv::countNonZero(between | coloured) > objects) return false;
  picture.values.setTo(0).setTo(picture.white, bright);
  return true;
}

/// False if there was none.
bool clear_void(MaskValues& picture, const MaskConventions& conventions) {
  const bool is_numbered = conventions.is_numbered;
  const bool by_colour = picture.is_coloured && !is_numbered;
  if (!by_colour && !is_numbered && !picture.is_indexed) return false;
  const cv::Mat is_void = picture.values == (by_colour ? voc_void_colour : picture.white);
  const int count = cv::countNonZero(is_void);
  // Alone in a picture, 255 is the white of a two-colour mask.
  if (count == 0 || (!conventions.has_void && count == cv::countNonZero(picture.values))) return false;
  picture.values.setTo(0, is_void);
  return true;
}

InstanceMap split_or_report(Reader& reader, const fs::path& file, const cv::Mat& values, bool known) {
  InstanceMap map = split_instances(values, known);
  if (map.smoothed)
    reader.findings.add(problems::smoothed_mask, {.file = file, .excerpt = count_of(map.values, "different value")});
  return map;
}

bool is_background_name(const std::string& name) {
  return is_one_of(plain_key(name), {"background", "void", "unlabeled", "unlabelled", "ignore"});
}

}  // namespace

MaskValues read_mask_values(const fs::path& file, std::string_view bytes) {
  if (const auto header = parse_image_header(bytes))
    limits::require_within(pixel_count(header->size), limits::mask_pixels, "pixels in a mask", file);
  Decoded decoded = decode_values(bytes);
  if (!decoded.error.empty()) {
    fail(Failure::refused, "damaged-mask", "a mask cannot be decoded", "make it again, as PNG",
         {.file = file, .excerpt = decoded.error});
  }
  cv::Mat& pixels = decoded.pixels;
  MaskValues picture{.is_indexed = decoded.indexed, .is_jpeg = sniff_codec(bytes) == Codec::jpeg};
  if (pixels.type() == CV_8UC3) {
    picture.values.create(pixels.size(), CV_32S);
    std::transform(pixels.begin<cv::Vec3b>(), pixels.end<cv::Vec3b>(), picture.values.begin<int>(),
                   [](const cv::Vec3b& colour) { return packed(colour[0], colour[1], colour[2]); });
    picture.is_coloured = true;
  } else if (pixels.channels() > 1) {
    // Deep colours are numbered as they are met.
    std::map<std::string, int> numbers{{std::string(pixels.elemSize(), '\0'), 0}};
    picture.values.create(pixels.size(), CV_32S);
    for (size_t i = 0; i < pixels.total(); ++i) {
      const std::string colour(pixels.ptr<char>() + i * pixels.elemSize(), pixels.elemSize());
      picture.values.ptr<int>()[i] = numbers.try_emplace(colour, numbers.size()).first->second;
    }
  } else {
    pixels.convertTo(picture.values, CV_32S);
  }
  picture.white = pixels.depth() == CV_8U ? picture.grey(255) : 65535;
  return picture;
}

MaskValues read_mask_values(const fs::path& file) { return read_mask_values(file, read_file(file)); }

MaskConventions MaskConventions::of(std::span<const fs::path> files) {
  const size_t sampled = std::min<size_t>(files.size(), 32);
  std::map<int, size_t> borders;
  size_t numbered = 0;
  bool all_low = true;
  bool has_void = false;
  for (size_t i = 0; i < sampled; ++i) {
    Findings().attempt([&] {
      MaskValues picture = read_mask_values(files[i * files.size() / sampled]);
      if (picture.is_jpeg && !cut_into_two_tones(picture)) return;
      if (const auto value = border_value(picture.values, 0.5)) ++borders[*value];
      // Greys that are spread out to be seen, as 85, 170 and 255 are, count white among them.
      const double level = greatest_level(picture);
      numbered += level > 0 ? 1 : 0;
      has_void = has_void || (level > 0 && cv::countNonZero(picture.values == picture.white) > 0);
      all_low = all_low && level >= 0 && level < (picture.white == 65535 ? 65535 / 2 : 127);
    });
  }
  MaskConventions conventions{.is_numbered = numbered > 0 && all_low, .has_void = has_void && all_low};
  for (const auto& [value, count] : borders) {
    if (2 * count > sampled) conventions.background = value;
  }
  return conventions;
}

InstanceMap read_instance_map(Reader& reader, const fs::path& file, const MaskConventions& conventions) {
  reader.used_files.insert(file);
  MaskValues picture = read_mask_values(file);
  cv::Mat& values = picture.values;
  if (picture.is_jpeg) {
    const bool is_cut = cut_into_two_tones(picture);
    reader.findings.add(is_cut ? problems::jpeg_mask : problems::smoothed_mask,
                        {.file = file, .excerpt = is_cut ? "" : "a JPEG of more than black and white"});
    if (!is_cut) return {.size = {values.cols, values.rows}};
  }
  // In a set that mixes black and white backgrounds, a picture's own border decides, unless the picture is all one
  // value.
  const int own = border_value(values, 0.95).value_or(-1);
  const bool is_plain = (own == 0 || own == picture.white) && cv::countNonZero(values != own) > 0;
  const int background = is_plain ? own : conventions.background;
  if (background != 0) {
    const cv::Mat was_zero = values == 0;
    values.setTo(0, values == background).setTo(background, was_zero);
    const std::string value = picture.is_coloured
                                  ? fmt::format("{},{},{}", background & 0xff, background >> 8 & 0xff, background >> 16)
                                  : std::to_string(background);
    reader.findings.add(problems::mask_background, {.file = file, .excerpt = "the background is " + value});
  }
  // In VOC's palette, void needs no word.
  if (background != picture.white && clear_void(picture, conventions) && conventions.is_numbered && !picture.is_indexed)
    reader.findings.add(problems::void_pixels, {.file = file});
  return split_or_report(reader, file, values, false);
}

ClassColours::ClassColours(Reader& reader, bool zero_can_be_a_class) {
  for (const std::string_view name :
       {"labelmap.txt", "label_colors.txt", "class_names.txt", "classes.txt", "labels.txt"}) {
    for (const fs::path& file : reader.source.files_ending(".txt")) {
      if (file_.empty() && fold(file.filename().native()) == name) file_ = file;
    }
  }
  if (file_.empty()) return;
  reader.used_files.insert(file_);
  const std::string text = read_text(file_, limits::settings_file_bytes);
  for (const Line& line : split_lines(text)) {
    if (line.text.starts_with('#') || line.text == ignore_class) continue;
    // "name:r,g,b::", "r g b name", or just "name".
    const size_t colon = line.text.find(':');
    const auto fields = split_fields(colon != std::string_view::npos ? line.text.substr(colon) : line.text, " \t:,");
    const auto level = [&](size_t i) {
      return static_cast<int>(std::clamp<int64_t>(parse_integer(fields[i]).value_or(-1), -1, 255));
    };
    const bool has_colour =
        fields.size() >= (colon != std::string_view::npos ? 3 : 4) && std::min({level(0), level(1), level(2)}) >= 0;
    const bool has_colons = colon != std::string_view::npos && (has_colour || std::ranges::count(line.text, ':') > 1);
    names_.emplace_back(has_colons   ? line.text.substr(0, colon)
                        : has_colour ? line.text.substr(fields[3].data() - line.text.data())
                                     : line.text);
    if (has_colour) by_colour_[packed(level(0), level(1), level(2))] = names_.back();
  }
  limits::require_within(std::ssize(names_), limits::classes, "classes", file_);
  if (!by_colour_.empty() || names_.empty()) return;
  if (!zero_can_be_a_class && !is_background_name(names_[0])) {
    reader.findings.add(problems::names_from_one, {.file = file_, .excerpt = excerpt_of("1 is " + names_[0])});
    names_.insert(names_.begin(), "background");
  }
  for (int index = 0; index < std::min<int64_t>(std::ssize(names_), 255); ++index)
    by_colour_[voc_colour(index)] = names_[index];
}

std::string ClassColours::name_at(int64_t index) const {
  return index >= 0 && index < std::ssize(names_) ? names_[index] : "";
}

std::optional<int> ClassColours::entry_for(Reader& reader, const MaskValues& picture, int value) const {
  const bool is_grey = !picture.is_coloured || value == picture.grey(value & 0xff);
  const std::string key = is_grey ? std::to_string(value / picture.grey(1))
                                  : fmt::format("{}-{}-{}", value & 0xff, value >> 8 & 0xff, value >> 16);
  const auto coloured = picture.is_coloured ? by_colour_.find(value) : by_colour_.end();
  const std::string name = coloured != by_colour_.end() ? coloured->second
                           : is_grey                    ? name_at(value / picture.grey(1))
                                                        : "";
  const bool is_void = value == 0 || value == picture.white || (picture.is_coloured && value == voc_void_colour);
  if (name.empty() ? is_void : is_background_name(name)) return std::nullopt;
  if (!name.empty()) return reader.labels.class_named(name);
  if (!reader.labels.entry_by_name.contains(key))
    reader.findings.add(problems::unnamed_classes, {.file = file_, .excerpt = key});
  return reader.labels.class_named(key);
}

std::vector<Label> read_layers(Reader& reader, const fs::path& instances, const fs::path& classes,
                               const ClassColours& colours) {
  reader.used_files.insert({instances, classes});
  const MaskValues of_classes = read_mask_values(classes);
  std::vector<Label> labels;
  if (instances.empty()) {
    reader.findings.add(problems::regions_as_objects, {.file = classes});
    for (const auto& [value, rle] : split_or_report(reader, classes, of_classes.values, false).instances) {
      const auto entry = colours.entry_for(reader, of_classes, static_cast<int>(value));
      for (Rle& region : entry ? regions_of(rle) : std::vector<Rle>())
        add_mask_label(labels, entry.value_or(0), std::move(region));
    }
    return labels;
  }
  MaskValues of_objects = read_mask_values(instances);
  if (of_objects.values.size() != of_classes.values.size()) {
    fail(Failure::refused, "damaged-mask", "the pictures of instances and of classes differ in size",
         "export both again", {.file = instances, .excerpt = classes});
  }
  clear_void(of_objects, {});
  // Some tools number the objects of each class anew, so an object is a pair of values.
  cv::Mat pairs;
  cv::merge(std::vector{of_classes.values, of_objects.values}, pairs);
  pairs.setTo(0, of_objects.values == 0);
  for (auto& [pair, rle] : split_or_report(reader, instances, pairs, false).instances) {
    const auto object = static_cast<int>(pair >> 32);
    if (const auto entry = colours.entry_for(reader, of_classes, static_cast<int>(pair))) {
      add_mask_label(labels, *entry, std::move(rle));
    } else if (object != of_objects.white) {
      reader.findings.add(problems::unmatched_instance, {.file = instances, .record = fmt::format("value {}", object)});
    }
  }
  return labels;
}

std::string_view layer_of(const fs::path& picture) {
  const std::string folder = picture.parent_path().filename();
  const std::string name = split_in_name(folder).empty() || words_of(folder).size() > 1
                               ? folder
                               : picture.parent_path().parent_path().filename().native();
  if (std::ranges::any_of(name, [](unsigned char letter) { return std::isdigit(letter); }) &&
      split_in_name(name).empty())
    return "";  // class_1 is one class
  if (has_word(name, {"object", "objects", "instance", "instances", "inst"})) return "object";
  return has_word(name, {"class", "classes", "semantic"}) ? "class" : "";
}

}  // namespace lanner
