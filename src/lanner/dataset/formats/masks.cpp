#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

/// "a_mask" and "a-instances" are masks of "a".
std::string without_mask_word(const std::string& stem) {
  const size_t last = stem.find_last_of("_-. ");
  const bool has_ending =
      last != std::string::npos &&
      has_word(stem.substr(last), {"mask", "masks", "instance", "instances", "inst", "label", "labels", "seg", "gt"});
  return has_ending ? stem.substr(0, last) : stem;
}

bool has_separate_regions(const Rle& rle) {
  cv::Mat regions;
  return cv::connectedComponents(bitmap_from_rle(rle, rle.size), regions) > 2;
}

void read_objects(ImageRecord& record, Labels& labels, Findings& findings) {
  InstanceMap map = read_instance_map(record.label_file, findings);
  record.declared = map.size;
  if (map.instances.size() == 1 && has_separate_regions(map.instances.begin()->second)) {
    findings.add(problems::merged_instances, {.file = record.label_file});
  }
  for (auto& [value, rle] : map.instances) {
    record.labels.push_back({.class_entry = labels.class_named("object"),
                             .position = static_cast<int>(record.labels.size()),
                             .mask = std::move(rle)});
  }
}

Decoded decode_values(const fs::path& file, std::string_view png) {
  if (const auto header = parse_image_header(png)) {
    limits::require_within(pixel_count(header->size), limits::mask_pixels, "pixels in a mask", file);
  }
  Decoded decoded = decode_png(png, PngMode::values);
  if (!decoded.error.empty()) {
    fail(Failure::refused, "damaged-mask", "a mask cannot be decoded as PNG", "make it again, as PNG",
         {.file = file, .excerpt = decoded.error});
  }
  return decoded;
}

}  // namespace

Labels read_masks(const Source& source, Findings& findings) {
  Labels labels{.record_list = "objects"};
  if (!source.file.empty()) return labels;
  ImageFinder finder(source.folders, source.image_root);
  bool any_pair = false;
  for (const fs::path& file : source.files_ending(".png")) {
    if (!is_mask_picture(file, source.root)) continue;
    // The VOC reader takes these, with their classes.
    if (source.options.format.empty() && contains(fold(file.native()), "/segmentationobject/") &&
        !source.files_ending(".xml").empty())
      return {};
    if (contains(fold(file.native()), "/segmentationclass/")) continue;
    ImageRecord& record =
        labels.records.emplace_back(ImageRecord{.split = split_of_file(file, source.root), .label_file = file});
    std::string stem = file.stem();
    if (finder.find(stem, "", {}, record.split).empty()) stem = without_mask_word(stem);
    take_image(record, finder.find(stem, "", file, record.split), stem, source.image_root, findings);
    any_pair |= record.found && !is_mask_picture(record.image.path, source.root);
  }
  if (!any_pair) {
    findings = {};
    return {};
  }
  for (size_t i = 0; i < labels.records.size(); ++i) {
    findings.attempt([&] { read_objects(labels.records[i], labels, findings); });
    report_reading(source, i + 1, labels.records.size());
  }
  refuse_shared_images(labels, findings);
  add_unlabelled_images(labels, finder, source.image_root);
  return labels;
}

InstanceMap read_instance_map(const fs::path& file, Findings& findings) {
  Decoded decoded = decode_values(file, read_file(file));
  cv::Mat& values = decoded.pixels;
  if (decoded.indexed || values.type() == CV_8UC3) {
    const cv::Scalar void_value = decoded.indexed ? cv::Scalar(255) : cv::Scalar(224, 224, 192);
    cv::Mat is_void;
    cv::inRange(values, void_value, void_value, is_void);
    // Alone in a picture, 255 is the white of a two-colour mask.
    if (cv::countNonZero(is_void) != cv::countNonZero(values.reshape(1))) values.setTo(0, is_void);
  }
  InstanceMap map = split_instances(values);
  if (map.smoothed)
    findings.add(problems::smoothed_mask, {.file = file, .excerpt = count_of(map.values, "different value")});
  return map;
}

cv::Mat read_bitmap(const fs::path& file, std::string_view png) {
  cv::Mat plane;
  cv::extractChannel(decode_values(file, png).pixels, plane, 0);
  return plane != 0;
}

}  // namespace lanner
