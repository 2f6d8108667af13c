#include "lanner/train/looks.h"

#include <opencv2/imgproc.hpp>

#include <map>
#include <numbers>

#include "lanner/base/random.h"
#include "lanner/geometry/affine.h"

namespace lanner {
namespace {

constexpr int patch_side = 32;
constexpr size_t most_looks = 60;       ///< of a class
constexpr size_t most_of_an_image = 6;  ///< for each class
constexpr size_t most_searches = 30;    ///< for a class's unlabelled mirror images
constexpr size_t most_classes_searched = 20;
constexpr int64_t most_decoded = 1 << 28;  ///< pixels, which bounds the time for any dataset

/// The whole pixels of the box and of a margin, within the picture. Never empty.
cv::Rect area_of(const Box& box, const cv::Mat& picture, float margin) {
  const auto range = [&](float low, float high, int side) {
    const int first = std::clamp(cvRound(low - margin * (high - low)), 0, side - 1);
    return cv::Range(first, std::clamp(cvRound(high + margin * (high - low)), first + 1, side));
  };
  const cv::Range across = range(box.x1, box.x2, picture.cols);
  const cv::Range down = range(box.y1, box.y2, picture.rows);
  return {across.start, down.start, across.size(), down.size()};
}

/// For each of 4x4 parts of a patch, how strongly its edges run in each of 8 directions.
cv::Mat edge_directions(const cv::Mat& patch) {
  constexpr int parts = 4;
  constexpr int directions = 8;
  cv::Mat across, down, strengths, angles;
  cv::Sobel(patch, across, CV_32F, 1, 0);
  cv::Sobel(patch, down, CV_32F, 0, 1);
  cv::cartToPolar(across.reshape(1), down.reshape(1), strengths, angles);
  cv::Mat_<float> sums = cv::Mat_<float>::zeros(parts * parts, directions);
  for (int y = 0; y < strengths.rows; ++y) {
    for (int x = 0; x < strengths.cols; ++x) {
      float* part = sums[y * parts / strengths.rows * parts + x * parts / strengths.cols];
      const float direction = angles.at<float>(y, x) / std::numbers::pi_v<float> * directions;
      const int lower = static_cast<int>(direction);
      const float share = direction - static_cast<float>(lower);
      part[lower % directions] += strengths.at<float>(y, x) * (1 - share);
      part[(lower + 1) % directions] += strengths.at<float>(y, x) * share;
    }
  }
  return sums.reshape(1, 1) / (cv::norm(sums) + 1);
}

/// `place` runs from 0 at the image's left to 1 at its right.
cv::Mat numbers_of(const cv::Mat& patch, double place) {
  constexpr int side = 8;
  cv::Mat colours;
  cv::resize(patch, colours, {side, side}, 0, 0, cv::INTER_AREA);
  const cv::Scalar mean = cv::mean(colours);
  colours -= mean;
  const cv::Mat rest = (cv::Mat_<float>(1, 4) << mean[0] / 255, mean[1] / 255, mean[2] / 255, place);
  cv::Mat row;
  cv::hconcat(
      std::vector<cv::Mat>{colours.reshape(1, 1) * 0.7 / (cv::norm(colours) + 10 * side), edge_directions(patch), rest},
      row);
  return row;
}

Look look_at(const cv::Mat& picture, const Box& box, uint64_t number) {
  cv::Mat patch, mirrored;
  cv::resize(picture(area_of(box, picture, 0.15F)), patch, {patch_side, patch_side}, 0, 0, cv::INTER_AREA);
  patch.convertTo(patch, CV_32F);
  cv::flip(patch, mirrored, 1);
  const double place = (box.x1 + box.x2) / 2.0 / picture.cols;
  return {numbers_of(patch, place), numbers_of(mirrored, 1 - place), number};
}

/// How strong the edges are, which is the same for a light shape and a dark one.
cv::Mat edges_of(const cv::Mat& picture, Size size) {
  cv::Mat small, edges;
  cv::resize(picture, small, {size.width, size.height}, 0, 0, cv::INTER_AREA);
  cv::morphologyEx(small, small, cv::MORPH_GRADIENT, cv::Mat());
  cv::transform(small, edges, cv::Matx13f::all(1.0F / 3));
  return edges;
}

/// Where the picture is most like the mirror image of one of its boxes, at about its size, away from all of `labelled`.
std::optional<Box> likest_mirror_image(const cv::Mat& picture, const Box& box, const std::vector<Box>& labelled) {
  constexpr double sought_side = 20;
  constexpr double longest_side = 192;
  const double scale =
      std::min({1.0, sought_side / std::sqrt(box.area()), longest_side / std::max(picture.cols, picture.rows)});
  const Size size{std::max(1, cvRound(picture.cols * scale)), std::max(1, cvRound(picture.rows * scale))};
  const Affine small_from_picture = Affine::stretch(size, {picture.cols, picture.rows});
  const cv::Mat edges = edges_of(picture, size);
  const Box own = small_from_picture * box;
  cv::Mat mirrored;
  cv::flip(edges(area_of(own, edges, 0.1F)), mirrored, 1);
  std::optional<Box> found;
  double best = 0;
  for (const float zoom : {0.8F, 1.0F, 1.25F}) {
    const cv::Size window = cv::Size2f(mirrored.size()) * zoom;
    if (window.width > edges.cols || window.height > edges.rows) continue;
    cv::Mat sought, likeness;
    cv::resize(mirrored, sought, window);
    cv::matchTemplate(edges, sought, likeness, cv::TM_CCOEFF_NORMED);
    for (const Box& other : labelled) {
      const cv::Rect taken = area_of(small_from_picture * other, edges, 0.1F) - cv::Point(window / 2);
      likeness(taken & cv::Rect({}, likeness.size())).setTo(-1);
    }
    double most = 0;
    cv::Point corner;
    cv::minMaxLoc(likeness, nullptr, &most, nullptr, &corner);
    if (most <= best) continue;
    best = most;
    const cv::Point2f half = cv::Point2f(own.width(), own.height()) * zoom / 2;
    const cv::Point2f middle = cv::Point2f(corner) + cv::Point2f(cv::Size2f(window)) / 2;
    found =
        small_from_picture.inverse() * Box{middle.x - half.x, middle.y - half.y, middle.x + half.x, middle.y + half.y};
  }
  return found;
}

/// Those of the image's objects that their classes' samples have room for.
std::vector<const Instance*> wanted_objects(const LabelledImage& image, const std::vector<ClassLooks>& looks) {
  std::vector<const Instance*> objects;
  for (const Instance& object : image.objects) objects.push_back(&object);
  Random(image.content_hash, 0, "looks").shuffle(objects);
  std::map<int, size_t> taken;
  std::erase_if(objects, [&](const Instance* object) {
    const size_t room = std::min(most_of_an_image, most_looks - looks[object->class_index].labelled.size());
    return object->crowd || taken[object->class_index]++ >= room;
  });
  return objects;
}

void add_looks(std::vector<ClassLooks>& looks, const LabelledImage& image, const std::vector<const Instance*>& objects,
               const cv::Mat& picture, uint64_t number) {
  const Affine picture_from_image = Affine::stretch({picture.cols, picture.rows}, image.file.size);
  std::vector<Box> labelled;
  for (const Instance& object : image.objects) labelled.push_back(picture_from_image * object.box);
  for (const Instance* object : objects) {
    const Box box = picture_from_image * object->box;
    ClassLooks& own = looks[object->class_index];
    own.labelled.push_back(look_at(picture, box, number));
    if (own.labelled.size() > most_searches || looks.size() > most_classes_searched) continue;
    if (const auto found = likest_mirror_image(picture, box, labelled))
      own.unlabelled.push_back(look_at(picture, labelled.emplace_back(*found), number));
  }
}

}  // namespace

std::vector<ClassLooks> sample_looks(const Dataset& dataset, const Observer& observer) {
  constexpr double enough_long_side = 512;
  std::vector<const LabelledImage*> images;
  for (const LabelledImage& image : dataset.find_split("train")->images) images.push_back(&image);
  std::ranges::stable_sort(images, {}, &LabelledImage::content_hash);
  std::vector<ClassLooks> looks(dataset.classes.size());
  int64_t decoded = 0;
  for (size_t i = 0; i < images.size() && decoded < most_decoded; ++i) {
    const LabelledImage& image = *images[i];
    const std::vector<const Instance*> objects = wanted_objects(image, looks);
    if (objects.empty()) continue;
    stop_if_asked(observer);
    const Size size = image.file.size;
    cv::Mat picture;
    try {
      picture = decode_image(image.file, dataset.pixel_range,
                             std::min(1.0, enough_long_side / std::max(size.width, size.height)));
    } catch (const Error&) {
      continue;  // the run reports it when it comes to it
    }
    decoded += std::max(static_cast<int64_t>(picture.total()), pixel_count(size) / 8);
    add_looks(looks, image, objects, picture, i + 1);
  }
  return looks;
}

}  // namespace lanner
