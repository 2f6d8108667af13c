#include "lanner/export/exported_model.h"

#include <fmt/format.h>

#include "lanner/base/options.h"
#include "lanner/export/client.h"
#include "lanner/export/session.h"
#include "lanner/geometry/resample.h"
#include "lanner/inference/found_shapes.h"
#include "lanner/inference/prefetcher.h"
#include "lanner/machine/probe.h"
#include "lanner/metrics/coco.h"
#include "lanner/models/catalog.h"
#include "lanner/models/layers/dense.h"
#include "lanner/runtime/host.h"

namespace lanner {

ExportedModel::ExportedModel(std::string_view bytes, const fs::path& file, int threads) {
  if (threads == 0) threads = available_cpus();
  prepare_host(threads);
  session_ = std::make_unique<exporting::Session>(bytes, file, threads);
  Metadata metadata = session_->metadata();
  description_ = description_from(metadata, file);
  const auto* profile = std::ranges::find(profile_names, metadata["profile"]);
  if (profile == profile_names.end()) {
    fail(Failure::refused, "newer-format",
         fmt::format("{} has a profile that this Lanner does not know", file.string()), "update Lanner",
         {.file = file});
  }
  form_.profile = static_cast<Profile>(profile - profile_names.begin());
  if (form_.profile != Profile::raw) description_.calibration.clear();  // the file has done that
  gives_one_row_ = metadata["rows"] == "object";
  form_.most_detections = number_between(metadata["max_detections"], 1, INT32_MAX).value_or(standard_detection_cap);
  if (!has_one_canvas(form_.profile)) return;
  const std::vector<int64_t> shape = session_->input_shape();
  form_.canvas = {static_cast<int>(shape.at(3)), static_cast<int>(shape.at(2))};
  form_.batch = static_cast<int>(shape.at(0));
  if (form_.profile == Profile::raw) chooser_ = spec_called(description_.name, file).build(description_);
}

ExportedModel::~ExportedModel() = default;

Size ExportedModel::client_size(Size image) const { return exporting::client_size(form_, description_.size, image); }

std::vector<exporting::Rows> ExportedModel::rows_in_each(std::span<const cv::Mat> pictures,
                                                         const PredictorOptions& options) const {
  const at::NoGradGuard no_gradient;
  if (form_.profile == Profile::raw) {
    const auto& model = dynamic_cast<const OneStage&>(*chooser_);
    auto outputs = session_->run(exporting::client_input(form_, pictures, padding_rgb(model.pixel_scaling())));
    CellPredictions cells;
    for (const auto& [name, field] : cell_fields) cells.*field = outputs[name];
    ImageBatch images = exporting::batch_of(pictures[0], form_.canvas);
    images.detection_limit = std::max(options.detection_limit, description_.detection_limit);
    images.complete_from = options.complete_from;
    images.enough_rows = options.enough_rows;
    return {exporting::used_rows(model.choose(cells, images, {}), images, {}, {pictures[0].cols, pictures[0].rows})};
  }
  auto outputs = session_->run(exporting::client_input(form_, pictures));
  exporting::Rows rows{outputs.at("boxes"), outputs.at("labels"), outputs.at("scores")};
  for (const auto& [name, field] : exporting::shape_outputs) rows.*field = outputs[name];
  if (form_.profile == Profile::epd) {
    rows.labels = rows.labels - std::ssize(epd::first_labels);
    if (rows.masks.defined()) rows.masks = rows.masks.squeeze(1);
  }
  if (form_.profile != Profile::fixed) return {rows};
  std::vector<exporting::Rows> each;
  for (int64_t image = 0; image < std::ssize(pictures); ++image) {
    const auto own = [&, count = outputs.at("count")[image].item<int64_t>()](const Tensor& all) {
      return all.defined() ? all[image].narrow(0, 0, count) : all;
    };
    each.push_back({own(rows.boxes), own(rows.labels).to(at::kLong), own(rows.scores), own(rows.masks),
                    own(rows.keypoints), own(rows.obb)});
  }
  return each;
}

std::vector<Instance> ExportedModel::found_in(const exporting::Rows& rows, const cv::Mat& picture, Size image,
                                              const PredictorOptions& options) const {
  const auto& [boxes, labels, scores, masks, keypoints, obb] = rows;
  const Affine image_from_picture = Affine::stretch(image, {picture.cols, picture.rows});
  std::vector<Instance> found;
  for (int64_t row = 0; row < scores.size(0) && scores[row].item<float>() >= options.min_score; ++row) {
    const Box box = image_from_picture * box_at(download(boxes), row);
    Instance& one = found.emplace_back(
        Instance{.class_index = labels[row].item<int>(), .box = clip(box, image), .score = scores[row].item<float>()});
    TORCH_CHECK(one.class_index >= 0 && one.class_index < std::ssize(description_.classes), "a label is out of range");
    if (keypoints.defined())
      one.pose = pose_in(keypoints[row], description_.classes[one.class_index], image_from_picture, image);
    if (obb.defined()) orient(one, image_from_picture * exporting::obb_at(obb, row), image);
    if (!masks.defined()) continue;
    const auto side = static_cast<int>(masks.size(1));
    one.mask = paste(values_of<float>(download(masks[row])), {side, side}, box, image);
  }
  return found;
}

/// A file with room to spare ends its list with doubtful rows. A full one may have fewer than its limit, since
/// duplicates take up its candidates.
void ExportedModel::warn_if_full(const exporting::Rows& rows, const ImageFile& image, const Observer& observer) const {
  const int64_t count = rows.scores.size(0);
  if (form_.profile == Profile::raw || 3 * count < 2 * int64_t{form_.most_detections}) return;
  if (rows.scores[-1].item<double>() < std::ranges::min(thresholds_by_class(description_))) return;
  observer.diagnostic(
      capped_warning(image, count, "export the file again with a higher --max-detections, or give --tile"));
}

void ExportedModel::detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options,
                                const Observer& observer, const TakeDetections& take) const {
  using Reader = Prefetcher<cv::Mat>;
  const auto source = [this, waiting = images]() mutable -> std::optional<Reader::Request> {
    if (waiting.empty()) return std::nullopt;
    const ImageFile* image = std::exchange(waiting, waiting.subspan(1)).front();
    return Reader::Request{.make = [this, image] { return exporting::client_picture(form_, description_, *image); }};
  };
  Reader reader(source, {.items = static_cast<size_t>(form_.batch)});
  std::vector<cv::Mat> pictures;
  std::vector<size_t> indices;
  for (size_t i = 0; i < images.size(); ++i) {
    stop_if_asked(observer);
    try {
      pictures.push_back(reader.next());
      indices.push_back(i);
    } catch (const Error& error) {
      options.on_unreadable(*images[i], error);
      take(i, {});
    }
    if (std::ssize(pictures) == form_.batch || (i + 1 == images.size() && !pictures.empty())) {
      const std::vector<exporting::Rows> rows = rows_in_each(pictures, options);
      for (size_t own = 0; own < rows.size(); ++own) {
        if (options.complete_from) warn_if_full(rows[own], *images[indices[own]], observer);
        take(indices[own], found_in(rows[own], pictures[own], images[indices[own]]->size, options));
      }
      pictures.clear();
      indices.clear();
    }
    observer.progress({"evaluating", static_cast<double>(i + 1) / static_cast<double>(images.size()),
                       fmt::format("{}/{}", i + 1, images.size())});
  }
}

}  // namespace lanner
