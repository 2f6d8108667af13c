// The recorder's refusals, and that verification notices a wrong file. tests/cli/test_export.py judges the files.

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randperm.h>

#include "jobs.h"
#include "lanner/export/exporter.h"
#include "lanner/export/recorder.h"
#include "lanner/export/session.h"
#include "lanner/export/verification.h"
#include "lanner/inference/calibrated.h"
#include "lanner/inference/detection.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights/weights.h"
#include "lanner/ops/nms.h"

namespace lanner {
namespace {

std::string export_onnx(const Detector& model, const ModelDescription& description, const ExportForm& form) {
  const exporting::Graph graph = exporting::graph_of(model, description, form, {});
  return exporting::onnx_bytes(graph, form.opset, exporting::file_metadata(model, description, form, graph));
}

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

TEST(FixedProfile, SuppressesAsTheModelDoes) {
  constexpr int64_t count = 900;  // three blocks
  const auto random_rows = [] {
    return at::cat({at::rand({2, count, 2, 2}).mul(60).cumsum(2).flatten(2), at::rand({2, count, 1}),
                    at::rand({2, count, 1}).mul(3).floor()},
                   2);
  };
  const auto suppress = [](const Tensor& rows) {
    const Kept kept = nms(rows.narrow(2, 0, 4), rows.select(2, 4), rows.select(2, 5).to(at::kLong),
                          {.iou = 0.4, .min_score = 0.1, .min_side = 2, .limit = 600});
    return select(rows.select(2, 4), kept);
  };
  exporting::Graph graph{.has_fixed_shapes = true};
  graph.input = {"rows", graph.add("", {}), at::kFloat, {2, count, 6}};
  const Tensor example = random_rows();
  const auto values =
      exporting::record(graph, {{example, graph.input.value}}, [&] { return std::vector{suppress(example)}; });
  graph.outputs = {{"scores", values[0], at::kFloat, {2, 600}}};
  const exporting::Session session(exporting::onnx_bytes(graph, 11, {}), "nms.onnx", 1);
  for (int round = 0; round < 5; ++round) {
    const Tensor rows = random_rows();
    const Tensor wanted = suppress(rows);
    ASSERT_GT(wanted.count_nonzero().item<int64_t>(), 200);
    EXPECT_TRUE(session.run(rows).at("scores").equal(wanted)) << round;
  }
}

/// Each float that is stored or computed is rounded to fp16.
exporting::Graph with_rounding(const exporting::Graph& graph) {
  using exporting::Value;
  std::vector<bool> is_float(graph.nodes.size());
  std::map<int, Value> rounded;
  exporting::Graph result = graph;
  result.nodes.clear();
  std::vector<int> places;
  const auto moved = [&](Value value) {
    return value.output == 0 && rounded.contains(value.node) ? rounded[value.node]
                                                             : Value{places[value.node], value.output};
  };
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    exporting::Node node = graph.nodes[i];
    if (node.type.empty()) {
      is_float[i] = !node.constant.defined() || node.constant.is_floating_point();
    } else if (node.type == "Cast") {
      is_float[i] = std::get<int64_t>(node.attributes.at("to")) == exporting::onnx_type(at::kFloat);
    } else if (node.type != "Less" && node.type != "Greater" && node.type != "Equal") {
      const Value source = node.inputs[node.type == "Where" ? 1 : 0];
      is_float[i] = source.output == 0 && is_float[source.node];
    }
    std::ranges::transform(node.inputs, node.inputs.begin(), moved);
    places.push_back(result.add(std::move(node)).node);
    if (is_float[i]) rounded[i] = result.cast(result.cast({places[i]}, at::kHalf), at::kFloat);
  }
  result.input.value = {places[graph.input.value.node]};
  for (exporting::Port& output : result.outputs) output.value = moved(output.value);
  return result;
}

TEST(FixedProfile, SuppressesInFp16WithManyCandidatesClassesAndPixels) {
  // Boxes of one of four sizes in 16 places, so that no overlap is near the threshold. Every input is exact in fp16.
  constexpr int64_t count = 3800;
  const Tensor corners = at::rand({1, count, 2}).mul(4).floor() * 1024;
  const Tensor sides = (at::rand({1, count, 1}).mul(4).floor() * 3).exp2() * 2;
  const Tensor scores = (at::randperm(count, at::kShort) + 0x2C00).view(at::kHalf).to(at::kFloat).view({1, -1, 1});
  const Tensor rows =
      at::cat({corners, corners + sides.clamp_min(4), scores, at::rand({1, count, 1}).mul(14).floor()}, 2);
  const auto suppress = [&] {
    const Kept kept =
        nms(rows.narrow(2, 0, 4), rows.select(2, 4), rows.select(2, 5).to(at::kLong) + 5000, {.limit = 950});
    return select(rows, kept);
  };
  exporting::Graph graph{.has_fixed_shapes = true};
  graph.input = {"rows", graph.add("", {}), at::kFloat, {1, count, 6}};
  const auto values = exporting::record(graph, {{rows, graph.input.value}}, [&] { return std::vector{suppress()}; });
  graph.outputs = {{"kept", values[0], at::kFloat, {1, 950, 6}}};
  const exporting::Session session(exporting::onnx_bytes(with_rounding(graph), 11, {}), "nms.onnx", 1);
  const Tensor wanted = suppress();
  ASSERT_GT(wanted.select(2, 4).count_nonzero().item<int64_t>(), 800);
  EXPECT_TRUE(session.run(rows).at("kept").equal(wanted));
  EXPECT_TRUE(session.run(rows * 1.0001).at("kept").equal(wanted)) << "the runtime did not round";
}

TEST(Verification, NoticesOtherBoxesScoresOrMasks) {
  Conventions conventions{.bgr = true, .anchors = AnchorRule::quantised, .inclusive_boxes = true};
  const ModelDescription description{.name = "mask-rcnn-lite",
                                     .classes = {{"a"}, {"b"}},
                                     .norm = Norm::group,
                                     .size = {96, 96},
                                     .conventions = conventions};
  const auto model = find_spec(description.name)->build(description);
  model->parameters().allocate(at::kCPU, Kernels::tuned);
  load_starting_weights(model->parameters(), description, {}, 0, {});
  const auto tensor = [&](const std::string& name) {
    return std::ranges::find(model->parameters().all(), "roi_heads." + name, &Parameter::name)->value;
  };
  tensor("box_predictor.cls_score.weight").mul_(30);
  const ExportedModel file(export_onnx(*model, description, {}), "model.onnx", 1);
  EXPECT_TRUE(file.description().conventions == conventions);
  EXPECT_EQ(verify_export(file, *model, description, {}, {}).unmatched, 0);
  for (const Tensor& changed : {tensor("box_predictor.bbox_pred.bias"), tensor("box_predictor.cls_score.bias")[0],
                                tensor("mask_predictor.mask_fcn_logits.bias")}) {
    changed.add_(1);
    EXPECT_FALSE(verify_export(file, *model, description, {}, {}).holds());
    changed.sub_(1);
  }
}

/// Its box and score follow from where the picture is bright, so they show how that was brought onto the canvas.
class BrightSpot final : public Detector {
 public:
  Parameters& parameters() override { return store_; }
  std::unique_ptr<Targets> make_targets(const Scene& /*scene*/) const override { return nullptr; }
  std::vector<LossTerm> loss(const ImageBatch&, std::span<const Targets* const>, const Execution&) const override {
    return {};
  }

  Detections detect(const ImageBatch& images, const Execution& /*execution*/) const override {
    const Tensor brightness = images.pixels.to(at::kFloat).sum(3);
    const Tensor total = brightness.sum({1, 2}).unsqueeze(1) + 1;
    const auto middle = [&](int64_t axis) {
      return (brightness.sum(3 - axis) * (at::arange(brightness.size(axis), at::kFloat) + 0.5)).sum(1).unsqueeze(1) /
             total;
    };
    const Tensor centre = at::cat({middle(2), middle(1)}, 1);
    const Tensor score = total / (765 * pixel_count(images.canvas()));
    return {at::cat({centre - 7, centre + 7}, 1).unsqueeze(1), score, (score * 0).to(at::kLong),
            (score * 0 + 1).flatten().to(at::kLong)};
  }

 private:
  Parameters store_;
};

/// Gives the same rows for any image.
class GivenRows final : public Detector {
 public:
  explicit GivenRows(const std::vector<Instance>& found) {
    std::vector<float> values;
    for (const auto& one : found)
      values.insert(values.end(),
                    {one.box.x1, one.box.y1, one.box.x2, one.box.y2, one.score, static_cast<float>(one.class_index)});
    rows_ = upload(values, at::kCPU, {1, -1, 6});
  }

  Parameters& parameters() override { return store_; }
  std::unique_ptr<Targets> make_targets(const Scene& /*scene*/) const override { return nullptr; }
  std::vector<LossTerm> loss(const ImageBatch&, std::span<const Targets* const>, const Execution&) const override {
    return {};
  }
  Detections detect(const ImageBatch& images, const Execution& /*execution*/) const override {
    const Tensor rows = rows_ + images.extents.sum(1) * 0;
    return {rows.narrow(2, 0, 4), rows.select(2, 4), rows.select(2, 5).to(at::kLong), rows.select(2, 4).gt(0).sum(1)};
  }

 private:
  Parameters store_;
  Tensor rows_;
};

TEST(ReportedRows, AreTheSameInAFileAsOnTheHost) {
  const ImageFile image = held_image(cv::Mat(128, 128, CV_8UC3, cv::Scalar::all(0)));
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Random random(seed, 0, "rows");
    const auto draw = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
    std::vector<Instance> found;
    for (int i = 0; i < 150; ++i) {
      const float x = 30 * std::floor(draw(0, 4));
      const float y = 30 * std::floor(draw(0, 4));
      found.push_back({.class_index = static_cast<int>(random.below(4)),
                       .box = {x + draw(0, 6), y + draw(0, 6), x + draw(20, 26), y + draw(20, 26)},
                       .score = 0.99F - 0.006F * static_cast<float>(i)});
    }
    const ModelDescription description{.name = "rows",
                                       .classes = {{"a"}, {"b"}, {"c"}, {"d"}},
                                       .size = {128, 128},
                                       .task = seed % 2 == 0 ? Task::boxes : Task::masks,
                                       .calibration = {{2, -1}, {1, 0.5}, {3, 0}, {0.5, -2}},
                                       .stacked_classes = seed < 2 ? ClassPairs() : ClassPairs{{0, 2}, {3, 3}}};
    const ExportForm form{.profile = seed < 4 ? Profile::standard : Profile::fixed, .canvas = {128, 128}};
    const ExportedModel file(export_onnx(GivenRows(found), description, form), "model.onnx", 1);
    keep_rows(found, row_rule(description));
    calibrate(found, description.calibration);
    ASSERT_LT(found.size(), 140);
    std::vector<Instance> own;
    file.detect_each(std::array{&image}, {}, {}, [&](size_t, std::vector<Instance> rows) { own = std::move(rows); });
    ASSERT_EQ(own.size(), found.size()) << seed;
    for (size_t i = 0; i < own.size(); ++i) {
      EXPECT_EQ(own[i].class_index, found[i].class_index);
      EXPECT_NEAR(own[i].score, found[i].score, 1e-5);
    }
  }
}

TEST(Sizing, AFamilysStretchAndMultipleHoldInTheLoaderAndInAnExport) {
  cv::Mat picture(50, 140, CV_8UC3, cv::Scalar::all(0));
  picture(cv::Rect(70, 0, 70, 25)) = cv::Scalar::all(255);
  const ImageFile image = held_image(picture);
  const std::vector files{&image};
  const BrightSpot model;
  // A box of 14 canvas pixels a side, around the middle of the bright quarter.
  for (const auto& [resize, box, score] : {std::tuple{Resize::stretch, Box{91, 7.5, 119, 17.5}, 0.25},
                                           {Resize::fit, Box{91, -1.5, 119, 26.5}, 0.25 * 25 / 28}}) {
    const ModelDescription description{
        .name = "spot", .classes = {{"a"}}, .size = {70, 70, Sizing::shared, resize, 14}};
    const ExportedModel file(export_onnx(model, description, {}), "model.onnx", 1);
    EXPECT_EQ(file.description().size, description.size);
    std::vector<Instance> found = detect_images({model, description, {}}, files, {}).at(0);
    file.detect_each(files, {}, {}, [&](size_t, const std::vector<Instance>& own) { found.push_back(own.at(0)); });
    ASSERT_EQ(found.size(), 2);
    for (const Instance& one : found) {
      EXPECT_LT(greatest_gap(one.box, clip(box, image.size)), 0.6);
      EXPECT_NEAR(one.score, score, 0.01);
    }
  }
}

}  // namespace
}  // namespace lanner
