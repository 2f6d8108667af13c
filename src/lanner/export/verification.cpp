#include "lanner/export/verification.h"

#include <opencv2/imgproc.hpp>

#include "lanner/base/stopwatch.h"
#include "lanner/export/client.h"
#include "lanner/export/reported.h"

namespace lanner {
namespace {

using exporting::Rows;

cv::Mat drawing() {
  cv::Mat picture(480, 640, CV_8UC3);
  cv::RNG random(0);
  random.fill(picture, cv::RNG::UNIFORM, 60, 140);
  for (int i = 0; i < 12; ++i) {
    cv::Matx<int, 1, 7> draws;
    random.fill(draws, cv::RNG::UNIFORM, 20, 240);
    cv::ellipse(picture, {3 * draws(0), 2 * draws(1)}, {draws(2) / 2, draws(3) / 2}, 0, 0, 360,
                cv::Scalar(draws(4), draws(5), draws(6)), cv::FILLED);
  }
  return picture;
}

/// How far two rows are apart at the side, the corner or the keypoint where they differ most.
double gap_between(const Rows& own, int64_t i, const Rows& other, int64_t j) {
  double gap = greatest_gap(box_at(own.boxes, i), box_at(other.boxes, j));
  if (own.keypoints.defined()) {
    // A score counts as a length of 100 pixels.
    const auto gaps = (own.keypoints[i] - other.keypoints[j]).abs().split(2, 1);
    gap = std::max({gap, gaps[0].max().item<double>(), 100 * gaps[1].max().item<double>()});
  }
  if (own.obb.defined()) {
    const OrientedBox box = exporting::obb_at(own.obb, i);
    const auto corners = corners_of(box),
               theirs = corners_of(form_nearest(exporting::obb_at(other.obb, j), box.radians));
    for (size_t k = 0; k < corners.size(); ++k)
      gap = std::max({gap, std::abs(corners[k].x - theirs[k].x), std::abs(corners[k].y - theirs[k].y)});
  }
  return gap;
}

/// Looks for each of `own` rows among `other`. Which of several equal scores wins is up to the runtime, and on a blank
/// picture every cell ties with its neighbours, so there only a confident row must have an equal.
void match_rows(const Rows& own, const Rows& other, bool blank, double scale, Agreement& agreement) {
  constexpr double tie = 1e-4;
  constexpr int64_t crowd = 20;
  const auto scores = values_of<float>(own.scores);
  const auto other_scores = values_of<float>(other.scores);
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    const Box box = box_at(own.boxes, i);
    const double reach = 1 + 0.01 * std::max(box.width(), box.height()) / scale;
    const auto equals = std::ranges::count_if(scores, [&](float score) { return std::abs(score - scores[i]) < tie; });
    const bool may_tie = blank || (equals > 1 && std::ssize(scores) >= crowd);
    bool explained = blank && scores[i] < 0.5;
    std::optional<std::array<double, 3>> twin;  // the gaps to the nearest
    for (int64_t j = 0; j < std::ssize(other_scores); ++j) {
      const double score_gap = std::abs(scores[i] - other_scores[j]);
      if (!(score_gap <= 0.01) || values_of<int64_t>(own.labels)[i] != values_of<int64_t>(other.labels)[j]) continue;
      explained = explained || (may_tie && (blank || score_gap < tie));
      const double box_gap = gap_between(own, i, other, j) / scale;
      if (!(box_gap <= reach)) continue;
      const double mask_gap = own.masks.defined() ? (own.masks[i] - other.masks[j]).abs().mean().item<double>() : 0;
      if (const std::array gaps{score_gap, box_gap, mask_gap}; mask_gap <= 0.02)
        twin = std::min(gaps, twin.value_or(gaps));
    }
    if (twin && !may_tie) {
      agreement.score_gap = std::max(agreement.score_gap, (*twin)[0]);
      agreement.box_gap = std::max(agreement.box_gap, (*twin)[1]);
      agreement.mask_gap = std::max(agreement.mask_gap, (*twin)[2]);
    }
    ++agreement.detections;
    agreement.unmatched += twin || explained ? 0 : 1;
  }
}

/// A fixed file suppresses among only its best candidates, so it may lack the model's last rows. Takes those away.
void drop_last_rows(Rows& wanted, const Rows& found, const ModelDescription& model, Agreement& agreement) {
  if (found.scores.size(0) == 0) return;
  const auto kept = wanted.scores.gt(found.scores[-1] - 1e-4).sum().item<int64_t>();
  const std::vector<double> thresholds = thresholds_by_class(model);
  for (int64_t row = kept; row < wanted.scores.size(0); ++row)
    agreement.crowded_out +=
        wanted.scores[row].item<double>() > thresholds.at(wanted.labels[row].item<int64_t>()) + 0.01 ? 1 : 0;
  for (Tensor* values : {&wanted.boxes, &wanted.labels, &wanted.scores}) *values = values->narrow(0, 0, kept);
}

/// The model sees the picture at the network's size. A file that resizes gets it with each pixel doubled, so that its
/// own resizing is tested, and must arrive at the same pixels.
void compare_on(const cv::Mat& picture, bool blank, const ExportedModel& file, const Detector& model,
                const ModelDescription& description, const ExportForm& form, Agreement& agreement) {
  const bool as_given = has_one_canvas(form.profile);
  const SizeRule rule = file.description().size;
  const Size size =
      as_given ? file.client_size({picture.cols, picture.rows}) : resized({picture.cols, picture.rows}, rule);
  const int scale = as_given ? 1 : 2;
  cv::Mat seen, given;
  cv::resize(picture, seen, {size.width, size.height}, 0, 0, cv::INTER_AREA);
  cv::resize(seen, given, {}, scale, scale, cv::INTER_NEAREST);

  ImageBatch images = exporting::batch_of(seen, as_given ? form.canvas : canvas_for(size, rule));
  const Detections detections = form.profile == Profile::raw
                                    ? model.detect(images, {})
                                    : exporting::reported_detections(model, description, form, images, {});
  Rows wanted = exporting::used_rows(detections, images, exporting::row_options(form), {given.cols, given.rows});
  // Last in a batch of other pictures, none of which may change its result.
  std::vector<cv::Mat> batch(form.batch - 1, cv::Mat(~given).rowRange(0, (given.rows + 1) / 2));
  batch.push_back(given);
  Rows found = file.rows_in_each(batch).back();
  if (form.profile == Profile::fixed) drop_last_rows(wanted, found, file.description(), agreement);
  for (Rows* rows : {&wanted, &found}) {
    for (Tensor* values : {&rows->boxes, &rows->labels, &rows->scores}) *values = download(*values);
  }
  match_rows(wanted, found, blank, scale, agreement);
  match_rows(found, wanted, blank, scale, agreement);
  ++agreement.images;
}

}  // namespace

double image_seconds(const ExportedModel& file, const ExportForm& form) {
  const SizeRule rule = file.description().size;
  const Size size = file.client_size(resized({640, 480}, rule));
  cv::Mat picture;
  cv::resize(drawing(), picture, {size.width, size.height});
  const std::vector batch(form.batch, picture);
  std::vector<double> seconds;
  for (const Stopwatch all; seconds.size() < 2 || (seconds.size() < 15 && all.seconds() < 0.5);) {
    const Stopwatch watch;
    file.rows_in_each(batch);
    seconds.push_back(watch.seconds() / form.batch);
  }
  std::ranges::sort(seconds);
  return seconds[(seconds.size() - 1) / 2];
}

Agreement verify_export(const ExportedModel& file, const Detector& model, const ModelDescription& description,
                        const ExportForm& form, std::span<const ImageFile> images, const Observer& observer) {
  std::vector<cv::Mat> pictures;
  for (const ImageFile& image : images) {
    const double scale = 1.0 * resized(image.size, description.size).width / image.size.width;
    pictures.push_back(decode_image(image, description.pixel_range, std::min(1.0, scale)));
  }
  if (pictures.empty()) pictures.push_back(drawing());
  pictures.emplace_back(pictures[0].t());
  pictures.emplace_back(pictures[0].size(), CV_8UC3, cv::Scalar::all(0));
  Agreement agreement;
  for (size_t i = 0; i < pictures.size(); ++i) {
    stop_if_asked(observer);
    observer.progress({"verifying", static_cast<double>(i) / static_cast<double>(pictures.size())});
    compare_on(pictures[i], i + 1 == pictures.size(), file, model, description, form, agreement);
  }
  observer.progress({"verifying", 1});
  return agreement;
}

}  // namespace lanner
