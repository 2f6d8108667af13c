// The recorder's refusals, and that verification notices a wrong file. tests/cli/test_export.py judges the files.

#include <ATen/ops/rand.h>

#include "jobs.h"
#include "lanner/export/exporter.h"
#include "lanner/export/recorder.h"
#include "lanner/export/verification.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights.h"

namespace lanner {
namespace {

void record_of(const std::function<Tensor(const Tensor&)>& function) {
  exporting::Graph graph;
  const Tensor input = at::rand({4});
  exporting::record(graph, {{input, graph.add("", {})}}, [&] { return std::vector{function(input)}; });
}

TEST(Recorder, FreezesNothingThatDependsOnTheInput) {
  record_of([](const Tensor& x) { return (1 - x).relu_() * at::rand({1}).item<float>(); });
  EXPECT_THROW(record_of([](const Tensor& x) { return x * x[0].item<float>(); }), c10::Error);
  EXPECT_THROW(record_of([](const Tensor& x) { return x * values_of<float>(download(x))[0]; }), c10::Error);
  EXPECT_THROW(record_of([](const Tensor& x) { return x.nonzero(); }), c10::Error);
  const auto changed_through_a_view = [](const Tensor& x) {
    x.narrow(0, 0, 2).relu_();
    return x + 1;
  };
  EXPECT_THROW(record_of(changed_through_a_view), c10::Error);
}

TEST(Verification, NoticesOtherBoxesScoresOrMasks) {
  Conventions conventions{.bgr = true, .anchors = AnchorRule::quantised, .inclusive_boxes = true};
  const ModelDescription description{.name = "mask-rcnn-lite",
                                     .classes = {{"a"}, {"b"}},
                                     .norm = Norm::group,
                                     .size = {96, 96},
                                     .conventions = conventions};
  const auto model = find_model(description.name)->build(description);
  model->parameters().allocate(at::kCPU, Kernels::tuned);
  load_starting_weights(model->parameters(), description, {}, 0, {});
  const auto tensor = [&](const std::string& name) {
    return std::ranges::find(model->parameters().all(), "roi_heads." + name, &Parameter::name)->value;
  };
  tensor("box_predictor.cls_score.weight").mul_(30);
  const ExportedModel file(export_onnx(*model, description, {}), "model.onnx", 1);
  EXPECT_TRUE(file.description().conventions == conventions);
  EXPECT_EQ(verify_export(file, *model, {}, {}).unmatched, 0);
  for (const Tensor& changed : {tensor("box_predictor.bbox_pred.bias"), tensor("box_predictor.cls_score.bias")[0],
                                tensor("mask_predictor.mask_fcn_logits.bias")}) {
    changed.add_(1);
    EXPECT_FALSE(verify_export(file, *model, {}, {}).holds());
    changed.sub_(1);
  }
}

}  // namespace
}  // namespace lanner
