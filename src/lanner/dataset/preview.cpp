#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <regex>

#include "lanner/base/ownership.h"
#include "lanner/base/random.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

constexpr size_t sample_size = 8;
constexpr size_t most_for_classes = 40;
constexpr double shortest_long_side = 640;

struct Preview {
  std::string prefix;
  const LabelledImage* image = nullptr;
  std::span<const FlaggedImage::Mark> marks;
};

void add_sample(const Split& split, size_t classes, std::vector<Preview>& previews) {
  std::vector<size_t> order(split.images.size());
  std::iota(order.begin(), order.end(), 0);
  Random(0, 0, "preview").shuffle(order);
  std::vector<bool> shown(classes);
  size_t count = 0;
  for (const size_t i : order) {
    const LabelledImage& image = split.images[i];
    const bool adds_a_class = std::ranges::any_of(
        image.objects, [&](const Instance& object) { return !object.crowd && !shown[object.class_index]; });
    if (count >= (adds_a_class ? most_for_classes : sample_size)) continue;
    for (const Instance& object : image.objects) shown[object.class_index] = shown[object.class_index] || !object.crowd;
    previews.push_back({fmt::format("{}-{:02}", split.name, ++count), &image});
  }
}

cv::Mat draw(const Preview& preview, const Dataset& dataset, double longest_side) {
  const ImageFile& file = preview.image->file;
  const double long_side = std::max(file.size.width, file.size.height);
  cv::Mat picture =
      picture_of(file, dataset.pixel_range, std::min(std::max(long_side, shortest_long_side), longest_side));

  std::vector<Annotation> annotations;
  for (const Instance& object : preview.image->objects) {
    if (object.crowd && !annotations.empty() && annotations.back().object.box == object.box) continue;
    annotations.push_back(
        {object, object.class_index, object.crowd ? "(ignored)" : dataset.classes[object.class_index].name});
  }
  for (const FlaggedImage::Mark& mark : preview.marks)
    annotations.push_back({{.box = mark.box}, -1, std::string(mark.code)});
  draw_annotations(picture, file.size, annotations);
  return picture;
}

/// Other outputs in the folder have no such name.
void remove_earlier_previews(const fs::path& folder) {
  const std::regex preview_name(R"((train|val|test|flagged)-\d{2,}-.*\.jpg)");
  std::error_code absent;
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder, absent), {})) {
    if (std::regex_match(file.filename().native(), preview_name)) remove_output(file);
  }
}

}  // namespace

void draw_previews(const Inspection& inspection, double longest_side, const Observer& observer,
                   const std::function<void(const std::string&, const cv::Mat&)>& take) {
  const Dataset& dataset = inspection.dataset;
  std::vector<Preview> previews;
  for (const FlaggedImage& flagged : inspection.flagged) {
    previews.push_back({fmt::format("flagged-{:02}-{}", previews.size() + 1, flagged.marks.front().code),
                        &flagged.image, flagged.marks});
  }
  for (const Split& split : dataset.splits) add_sample(split, dataset.classes.size(), previews);
  std::erase_if(previews, [](const Preview& preview) { return preview.image->file.encoding.codec == Codec::unknown; });

  for (size_t i = 0; i < previews.size(); ++i) {
    const std::string name =
        fmt::format("{}-{}.jpg", previews[i].prefix, excerpt_of(previews[i].image->file.path.stem().native()));
    cv::Mat picture;
    try {
      picture = draw(previews[i], dataset, longest_side);
    } catch (const Error&) {
      if (!inspection.refused()) throw;  // otherwise its images may not have been decoded yet
    }
    if (!picture.empty()) take(name, picture);
    observer.progress(
        {.task = "drawing previews", .fraction = static_cast<double>(i + 1) / static_cast<double>(previews.size())});
  }
}

std::vector<fs::path> write_previews(const Inspection& inspection, const fs::path& folder, const Observer& observer) {
  remove_earlier_previews(folder);
  std::vector<fs::path> files;
  draw_previews(inspection, 1280, observer, [&](const std::string& name, const cv::Mat& picture) {
    write_output(files.emplace_back(folder / name), encode_picture(".jpg", picture));
  });
  return files;
}

}  // namespace lanner
