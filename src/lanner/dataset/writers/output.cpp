#include "lanner/dataset/writers/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

/// A stem that is safe in a list of names, in XML and on any file system.
std::string plain_stem(const fs::path& file) {
  std::string stem = compose(trim(file.stem().native()));
  const bool is_text = Findings().attempt([&] { require_utf8(stem, file); });
  std::ranges::replace_if(
      stem, [&](unsigned char byte) { return byte < ' ' || byte == '\\' || (byte > '~' && !is_text); }, '_');
  return stem.empty() || stem.starts_with('.') || fold(stem) == "classes" ? "_" + stem : stem;
}

}  // namespace

Output::Output(const Dataset& source, fs::path target, const Observer& observer)
    : dataset(source), folder(std::move(target)), observer_(observer) {
  for (const Split& split : dataset.splits) total_ += std::ssize(split.images);
}

void Output::write(const fs::path& file, std::string_view bytes) const {
  // Syncing each of a million small files would take hours, and the folder is not visible until it is whole.
  std::error_code ignored;
  fs::create_directories((folder / file).parent_path(), ignored);
  if (!(std::ofstream(folder / file, std::ios::binary) << bytes).flush()) write_file(folder / file, bytes);
}

fs::path Output::copy_image(const LabelledImage& image, const fs::path& subfolder) {
  const fs::path& source = image.file.path;
  const std::string wanted = plain_stem(source);
  std::string stem = wanted;
  for (int copy = 2; !taken_stems_.insert(fold((subfolder / stem).native())).second; ++copy)
    stem = fmt::format("{}_{}", wanted, copy);
  if (stem != compose(source.stem().native()))
    findings.add(problems::renamed_image, {.file = source, .excerpt = "is now " + stem});

  std::string bytes = read_file(source);
  const bool is_png = image.file.encoding.codec != Codec::jpeg;
  std::string suffix = is_image_name(source) ? source.extension() : is_png ? ".png" : ".jpg";
  if (inspect_image(source, bytes).orientation != 1) {
    suffix = is_png ? ".png" : ".jpg";
    bytes = encode_picture(suffix, decode_image(image.file, dataset.pixel_range), 97);
    findings.add(problems::turned_image, {.file = source});
  }
  const fs::path target = subfolder / (stem + suffix);
  write(target, bytes);
  ++copied_;
  observer_.progress({.task = "writing",
                      .fraction = static_cast<double>(copied_) / static_cast<double>(total_),
                      .detail = fmt::format("{}/{}", copied_, total_)});
  return target;
}

Polygons Output::outlines_of(const Instance& object, const ImageFile& image) {
  const Place place{.file = image.path};
  Polygons parts;
  if (const auto* rle = std::get_if<Rle>(&object.mask)) {
    parts = outlines_from_rle(*rle);
    if (rle_area(rasterise(parts, image.size)) > rle_area(*rle)) findings.add(problems::lost_holes, place);
  } else if (const auto* own = std::get_if<Polygons>(&object.mask)) {
    for (const Polygon& part : *own) {
      if (Polygon inside = clip(part, image.size); !inside.empty()) parts.push_back(std::move(inside));
    }
  }
  if (!parts.empty() && greatest_gap(polygons_bounds(parts), object.box) > 1.5F)
    findings.add(problems::lost_boxes, place);
  return parts;
}

void Output::note_lost_crowds(const LabelledImage& image) {
  if (const int64_t crowds = count_crowds(image); crowds > 0)
    findings.add(problems::lost_crowds, {.file = image.file.path}, crowds);
}

const std::string& Output::note_class(const Instance& object) {
  written_classes_.insert(object.class_index);
  return dataset.classes[object.class_index].name;
}

void Output::note_lost_classes() {
  for (int i = 0; i < std::ssize(dataset.classes); ++i) {
    if (!written_classes_.contains(i))
      findings.add(problems::lost_classes, {.file = dataset.root, .excerpt = dataset.classes[i].name});
    if (dataset.format == "coco" || dataset.format == "yolo") findings.add(problems::lost_class_ids, {});
  }
}

}  // namespace lanner
