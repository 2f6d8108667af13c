#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/stack.h>

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/backbones/resnet.h"
#include "lanner/models/families/solov2/heads.h"
#include "lanner/models/families/solov2/targets.h"
#include "lanner/models/layers/dense.h"
#include "lanner/models/layers/dynamic_masks.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/ops/nms.h"
#include "lanner/runtime/tensor.h"

namespace lanner::solov2 {
namespace {

constexpr double cell_area = DynamicHead::stride * length_scale * DynamicHead::stride * length_scale;

/// What suppression needs to know of n candidates' masks, in cells of the mask features.
struct MaskSummary {
  Tensor intersections;  ///< [n, n], with the areas on the diagonal; a cell counts as `cell_area`
  Tensor confidence;     ///< [n]: the mean probability inside the mask
  Tensor boxes;          ///< [n, 4]
};

/// covered: [n, L] of 0 and 1 -> where the ones begin and end; L and 0 where there are none.
std::pair<Tensor, Tensor> covered_range(const Tensor& covered) {
  const int64_t length = covered.size(1);
  const Tensor positions = at::arange(length, covered.options());
  return {length - (covered * (length - positions)).amax(1), (covered * (positions + 1)).amax(1)};
}

/// features: [h, w, C]; kernels: [n, C]. `in_bands`, it draws some rows at a time, and never holds a whole mask.
/// It cannot do so with `centred` kernels.
MaskSummary summarise_masks(const Tensor& features, const Tensor& kernels, bool in_bands, bool centred) {
  constexpr int64_t values_at_once = 1 << 20;
  const int64_t count = kernels.size(0);
  const int64_t width = features.size(1);
  const Tensor intersections = kernels.new_zeros({count, count});
  const Tensor probability_sums = kernels.new_zeros({count});
  Tensor columns = kernels.new_zeros({count, width});
  std::vector<Tensor> rows;
  const int64_t band_rows = in_bands ? std::max<int64_t>(1, values_at_once / (count * width)) : features.size(0);
  for (const Tensor& band : features.split(band_rows)) {
    const Tensor probabilities = (centred ? centred_logits(band.unsqueeze(0), kernels.unsqueeze(0)).flatten(1)
                                          : kernels.mm(band.flatten(0, 1).t()))
                                     .sigmoid();
    const Tensor inside = probabilities.gt(0.5).to(at::kFloat);
    const Tensor areas = inside * cell_area;
    intersections.addmm_(areas, inside.t());
    probability_sums.add_((probabilities * areas).sum(1));
    rows.push_back(inside.view({count, -1, width}).amax(2));
    columns = at::maximum(columns, inside.view({count, -1, width}).amax(1));
  }
  const auto [left, right] = covered_range(columns);
  const auto [top, bottom] = covered_range(at::cat(rows, 1));
  return {intersections, probability_sums / intersections.diagonal().clamp_min(cell_area),
          at::stack({left, top, right, bottom}, 1)};
}

/// Each score, lowered by its overlap with better masks of its class. The order does not matter, and a mask with a
/// score of 0 lowers no other. scores, class_indices: [n].
Tensor matrix_nms(const Tensor& intersections, const Tensor& scores, const Tensor& class_indices) {
  constexpr double sigma = 2;
  const Tensor areas = intersections.diagonal();
  const Tensor places = at::arange(scores.size(0), scores.options());
  const Tensor tied_and_earlier = scores.unsqueeze(1).eq(scores).logical_and(places.unsqueeze(1).lt(places));
  const Tensor suppresses = scores.unsqueeze(1)
                                .gt(scores)
                                .logical_or(tied_and_earlier)
                                .logical_and(class_indices.unsqueeze(1).eq(class_indices));
  const Tensor unions = (areas.unsqueeze(1) + areas - intersections).clamp_min(cell_area);
  const Tensor squares = (intersections / unions * suppresses.to(at::kFloat)).square();
  // A mask that is itself overlapped by a better one suppresses the less.
  return scores * (-sigma * (squares - squares.amax(0).unsqueeze(1)).amax(0)).exp();
}

const DynamicHead dot_product{
    .logits =
        [](const Tensor& features, const Tensor& rows) {
          return rows.bmm(features.flatten(1, 2).movedim(1, 2)).view({-1, features.size(1), features.size(2)});
        },
    .first_pixel = 1,
    .pixels = 2,
    .epsilon = 0.002};

/// Scores by cell, with 0 for any that is below its upper, left or upper left neighbour.
Tensor peak_scores(const std::vector<Tensor>& logits) {
  std::vector<Tensor> peaks;
  for (const Tensor& map : logits) {
    const Tensor scores = map.sigmoid();
    const Tensor best = at::max_pool2d(at::constant_pad_nd(scores, {1, 0, 1, 0}), 2, 1);
    peaks.push_back(scores * scores.eq(best).to(at::kFloat));
  }
  return by_cell(peaks);
}

/// On each grid, the area in mask cells that a mask must exceed.
constexpr std::array<float, 5> area_floors{8, 8, 16, 32, 32};

class Solov2 final : public OneStage {
 public:
  Solov2(const Options& options, const ModelDescription& description)
      : options_(options),
        fpn_(store_, make_resnet(store_, usual_resnet(options.depth, description)), 2, options.channels),
        instances_(store_, options, std::ssize(description.classes)),
        features_(store_, options) {}

  Parameters& parameters() override { return store_; }
  PixelScaling pixel_scaling() const override { return fpn_.backbone().scaling(); }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override { return assign_cells(options_, scene); }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> any_targets,
                             const Execution& execution) const override {
    constexpr double mask_weight = 3;
    const auto targets = targets_as<SoloTargets>(any_targets);
    std::vector<int64_t> labels;
    std::vector<std::vector<const Rle*>> masks;
    for (const SoloTargets* own : targets) {
      masks.emplace_back();
      for (const SoloTargets::Entry& entry : own->entries) masks.back().push_back(own->scene.mask_of(entry.object));
      labels.insert(labels.end(), own->labels.begin(), own->labels.end());
    }
    const Device device = store_.device();
    const auto [logits, basis] = run(images, execution);
    const auto& [features, kernels] = basis;
    const Tensor focal = focal_loss(by_cell(logits), upload(labels, device, {std::ssize(targets), -1}));
    const Tensor dice = dice_loss(dot_product, features, masks, [&](const std::vector<MaskSlot>& slots) {
      std::vector<int64_t> rows;
      for (const auto& [image, entry] : slots)
        rows.push_back(image * kernels.size(1) + (entry == MaskSlot::spare ? 0 : targets[image]->entries[entry].cell));
      return kernels.flatten(0, 1).index_select(0, upload(rows, device));
    });
    const Targets& batch = *targets[0];
    return {{"class", focal * (batch.batch_images / (batch.batch_counts.at(0) + 1))},
            {"mask", dice * (mask_weight * batch.batch_images / std::max(batch.batch_counts.at(1), 1.0))}};
  }

  CellPredictions predict(const ImageBatch& images, const Execution& execution) const override {
    const auto [logits, basis] = run(images, execution);
    return {.scores = peak_scores(logits), .mask_rows = basis.kernels, .mask_features = basis.features};
  }

  Detections choose(const CellPredictions& cells, const ImageBatch& images, const Execution& execution) const override {
    return with_enough_rows(images, 100, least_class_score,
                            [&](RowLimit limit) { return choose_within(limit, cells, images, execution); });
  }

 private:
  static constexpr double least_class_score = 0.1;

  bool is_centred(const Execution& execution) const { return options_.locality && execution.fixed_shapes; }

  Limited choose_within(RowLimit limit, const CellPredictions& cells, const ImageBatch& images,
                        const Execution& execution) const {
    constexpr double min_score = 0.05;
    const Tensor& features = cells.mask_features;
    const Candidates best = best_candidates(cells.scores, std::clamp<int64_t>(2 * limit.objects, 500, 2000), execution);
    const Tensor rows = gather_rows(cells.mask_rows, best.cells);
    const Tensor passing = best.scores.gt(least_class_score);
    const Tensor counts = execution.fixed_calls ? Tensor() : download(passing.sum(1).clamp_min(1));
    const Tensor floors = by_grid(options_, area_floors, rows.device()) * cell_area;
    std::vector<Tensor> scores, boxes;
    for (int64_t image = 0; image < rows.size(0); ++image) {
      const int64_t count = counts.defined() ? values_of<int64_t>(counts)[image] : rows.size(1);
      const auto own = [&](const Tensor& values) { return values[image].narrow(0, 0, count); };
      const MaskSummary masks =
          summarise_masks(features[image].movedim(0, -1), own(rows), !execution.fixed_calls, is_centred(execution));
      const Tensor usable =
          own(passing).logical_and(masks.intersections.diagonal().gt(floors.index_select(0, own(best.cells))));
      const Tensor rescored = own(best.scores) * masks.confidence * usable.to(at::kFloat);
      const int64_t unused = rows.size(1) - count;
      scores.push_back(
          at::constant_pad_nd(matrix_nms(masks.intersections, rescored, own(best.class_indices)), {0, unused}));
      boxes.push_back(at::constant_pad_nd(masks.boxes * DynamicHead::stride, {0, 0, 0, unused}));
    }
    const Tensor all_scores = at::stack(scores);
    const auto [top, indices] = all_scores.topk(std::min(limit.rows, rows.size(1)), 1);
    const Kept kept{indices, top.ge(min_score)};
    DynamicHead head = dot_product;
    if (is_centred(execution)) head.logits = centred_logits;
    MaskSource masks = dynamic_masks(head, features, select(rows, kept), images.canvas());
    masks.gives_boxes = true;
    return {{clip_boxes(select(at::stack(boxes), kept), images.extents), select(all_scores, kept),
             select(best.class_indices, kept), kept.valid.sum(1), masks},
            best.cutoff()};
  }

  /// Each grid's class logits, and what masks are made of.
  std::pair<std::vector<Tensor>, MaskBasis> run(const ImageBatch& images, const Execution& execution) const {
    const Pyramid pyramid = fpn_(images, execution);
    const auto [logits, kernels] = instances_(pyramid, execution.kernels);
    const MaskBasis basis{features_(pyramid, execution.kernels), kernels};
    if (is_centred(execution)) return {logits, {basis.features, centred_kernels(kernels, options_, images.canvas())}};
    return {logits, options_.locality ? with_locality(basis, options_, images.canvas()) : basis};
  }

  Options options_;
  Parameters store_;
  Fpn fpn_;
  InstanceHead instances_;
  MaskFeatures features_;
};

Options options_on(int depth) {
  if (depth > 18) return {.depth = depth};
  return {.depth = 18,
          .channels = 64,
          .grids = {36, 28, 20, 16, 12},
          .first_size = 56,
          .tower_width = 96,
          .tower_depth = 3,
          .mask_width = 64,
          .kernel_size = 64,
          .locality = true};
}

template <int depth>
ModelSpec model_of(const std::string& suffix, const std::string& summary) {
  ModelSpec spec = resnet_model("solov2" + suffix, summary, depth, Task::masks,
                                [](const ModelDescription& description) -> std::unique_ptr<Detector> {
                                  return std::make_unique<Solov2>(options_on(depth), description);
                                });
  spec.optimizer.sgd.rate = 0.01;
  return spec;
}

std::optional<Recognition> recognise(const WeightsSource& source) {
  if (!source.has("ins_head.kernel_pred.weight")) return std::nullopt;
  return Recognition{"solov2" + resnet_suffix(source), source.rows_of("ins_head.cate_pred.bias")};
}

}  // namespace

Family family() {
  KeyScheme adelaidet = detectron2_resnet_scheme("AdelaiDet", 2);
  adelaidet.markers.emplace_back("ins_head.kernel_pred.weight");
  return {.title = "SOLOv2",
          .models = {model_of<18>("-lite", "masks with no boxes: ResNet-18 and narrow heads"),
                     model_of<50>("-r50", "masks with no boxes: ResNet-50 FPN"),
                     model_of<101>("-r101", "the same on ResNet-101")},
          .key_schemes = {adelaidet, resnet_classifier_scheme()},
          .recognise = recognise};
}

}  // namespace lanner::solov2
