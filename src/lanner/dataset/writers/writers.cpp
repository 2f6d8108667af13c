#include "lanner/dataset/writers/writers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "lanner/base/units.h"
#include "lanner/dataset/drafts.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/writers/staging.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

struct Writer {
  std::string_view format;
  void (*write)(Output&);
};

constexpr auto writers = std::to_array<Writer>({{"coco", write_coco},
                                                {"yolo", write_yolo},
                                                {"voc", write_voc},
                                                {"labelme", write_labelme},
                                                {"cvat", write_cvat},
                                                {"label-studio", write_label_studio}});

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path) / "", error);
  if (error)
    fail(Failure::refused, "cannot-write", fmt::format("cannot write {}: {}", path.string(), error.message()),
         "choose another folder", {.file = path});
  return real.has_filename() ? real : real.parent_path();
}

}  // namespace

std::string plain_stem(const fs::path& file) {
  std::string stem = compose(trim(file.stem().native()));
  const bool is_text = Findings().attempt([&] { require_utf8(stem, file); });
  std::ranges::replace_if(
      stem, [&](unsigned char byte) { return byte < ' ' || byte == '\\' || (byte > '~' && !is_text); }, '_');
  return stem.empty() || stem.starts_with('.') || fold(stem) == "classes" ? "_" + stem : stem;
}

std::string numbered_stem(const std::string& plain, int number, std::string_view suffix) {
  const std::string name =
      fitting_name(plain, number == 1 ? std::string(suffix) : fmt::format("_{}{}", number, suffix));
  return name.substr(0, name.size() - suffix.size());
}

ImageCopy upright_copy(const ImageFile& image, PixelRange range) {
  std::string bytes = read_file(image.path);
  const std::string usual_suffix = image.encoding.codec == Codec::jpeg ? ".jpg" : ".png";
  if (inspect_image(image.path, bytes).orientation != 1)
    return {encode_picture(usual_suffix, decode_image(image, range), 97), usual_suffix, true};
  return {std::move(bytes), is_image_name(image.path) ? image.path.extension().native() : usual_suffix};
}

std::vector<std::string> written_formats() {
  std::vector<std::string> names(writers.size());
  std::ranges::transform(writers, names.begin(), &Writer::format);
  return names;
}

void require_outside(const fs::path& folder, const fs::path& dataset) {
  if (!is_inside(real_path(folder), real_path(dataset))) return;
  fail(Failure::refused, "output-in-dataset",
       fmt::format("{} is inside the dataset, which Lanner never writes to", folder.string()),
       fmt::format("choose a folder outside {}", dataset.string()), {.file = folder});
}

void require_writable(std::string_view format, const fs::path& folder) {
  if (std::ranges::count(writers, format, &Writer::format) == 0) {
    fail(Failure::usage, "bad-data-option", fmt::format("cannot write the format \"{}\"", format),
         fmt::format("give one of {}", fmt::join(written_formats(), ", ")));
  }
  const fs::path real = real_path(folder);
  if (!fs::exists(real)) return;
  std::error_code error;
  bool is_empty = fs::is_directory(real);
  for (const auto& entry : fs::directory_iterator(real, error)) is_empty &= is_leftover(entry.path());
  if (is_empty) return;
  fail(Failure::refused, "output-not-empty",
       fmt::format("{} is there already, and is not an empty folder", folder.string()),
       "choose a new folder, or empty that one yourself", {.file = folder});
}

void write_dataset(const Dataset& dataset, std::string_view format, const fs::path& folder, const Observer& observer,
                   std::optional<Task> task) {
  require_writable(format, folder);
  const Staging staging(real_path(folder));
  Output output(dataset, staging.folder, observer);
  output.task = task;
  std::ranges::find(writers, format, &Writer::format)->write(output);
  if (!output.drafts.empty()) write_drafts(staging.folder, output.drafts);
  staging.keep();
  for (const Diagnostic& diagnostic : output.findings.diagnostics()) observer.diagnostic(diagnostic);
}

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

fs::path Output::copy_image(const LabelledImage& image, const fs::path& subfolder, std::string_view label_suffix) {
  const fs::path& source = image.file.path;
  const auto [bytes, suffix, is_turned] = upright_copy(image.file, dataset.pixel_range);
  if (is_turned) findings.add(problems::turned_image, {.file = source});

  const std::string_view longer = suffix.size() > label_suffix.size() ? std::string_view(suffix) : label_suffix;
  std::string stem;
  const std::string plain = plain_stem(source);
  for (int& copy = copies_[fold((subfolder / plain).native())];
       stem.empty() || !taken_stems_.insert(fold((subfolder / stem).native())).second;) {
    stem = numbered_stem(plain, ++copy, longer);
  }
  if (stem != compose(source.stem().native()))
    findings.add(problems::renamed_image, {.file = source, .excerpt = "is now " + stem});
  const fs::path target = subfolder / (stem + suffix);
  write(target, bytes);
  if (image.is_draft) {
    Draft& draft = drafts.emplace(content_hash_of(sha256(bytes)), Draft())->second;
    for (const Instance& object : image.objects)
      draft.push_back({dataset.classes[object.class_index].name, object.box,
                       object.pose ? places_of(object.pose->points) : Polygon()});
  }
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

Polygon Output::one_outline_of(const Instance& object, const ImageFile& image) {
  const Polygons parts = outlines_of(object, image);
  if (parts.size() == 1) return parts[0];
  if (!parts.empty()) findings.add(problems::joined_parts, {.file = image.path});
  Polygon joined;
  for (const Polygon& part : parts) {
    joined.insert(joined.end(), part.begin(), part.end());
    joined.insert(joined.end(), {part[0], part[1], parts[0][0], parts[0][1]});
  }
  return joined;
}

void Output::note_lost_area(const Instance& object, const ImageFile& image) {
  const float area = object.pose->area;
  if (area > 0 && std::abs(area - Pose::area_in_box * object.box.area()) > 0.01 * area)
    findings.add(problems::lost_areas, {.file = image.path});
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
  }
  note_lost_class_ids();
}

void Output::note_lost_class_ids() {
  if (dataset.format == "coco" || dataset.format == "yolo")
    findings.add(problems::lost_class_ids, {}, std::ssize(dataset.classes));
}

}  // namespace lanner
