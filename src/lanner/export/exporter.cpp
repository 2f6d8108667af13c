#include "lanner/export/exporter.h"

#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include "lanner/base/json.h"
#include "lanner/export/graph.h"
#include "lanner/export/prologue.h"
#include "lanner/export/recorder.h"
#include "lanner/export/reported.h"
#include "lanner/export/rows.h"
#include "lanner/models/layers/dense.h"

namespace lanner {
namespace exporting {
namespace {

constexpr Execution for_recording{.fixed_calls = true};

ImageBatch stand_in(Size canvas, int count = 1) {
  const ImageBatch one = batch_of(cv::Mat(canvas.height, canvas.width, CV_8UC3, cv::Scalar::all(128)), canvas);
  return {one.pixels.to(at::kFloat).repeat({count, 1, 1, 1}), one.extents.repeat({count, 1})};
}

/// Records the model on one canvas, after the prologue, and keeps the rows that are in use.
void add_detection(Graph& graph, const Prologue& prologue, const Detector& model, const ModelDescription& description,
                   Size canvas, const ExportForm& form) {
  ImageBatch images = stand_in(canvas);
  const Tensor scales = upload<float>({1, 1, 1, 1}, at::kCPU);
  std::vector<Port> shapes;
  const std::vector<Value> values = record(
      graph,
      {{images.pixels, prologue.pixels}, {images.extents, prologue.extents}, {scales, prologue.image_from_canvas}},
      [&] {
        const Detections detections = reported_detections(model, description, form, images, for_recording);
        graph.most_rows = detections.scores.size(1);
        const Rows rows = padded_rows(detections, images, scales, row_options(form));
        std::vector results{detections.counts, rows.boxes, rows.labels, rows.scores};
        for (const auto& [name, field] : shape_outputs) {
          if (!(rows.*field).defined()) continue;
          Port& port = shapes.emplace_back(Port{name, {}, at::kFloat, {"detections"}});
          for (const int64_t size : results.emplace_back(rows.*field).sizes().slice(1)) port.shape.emplace_back(size);
        }
        return results;
      });

  const bool for_epd = form.profile == Profile::epd;
  const auto used = [&](Value rows) { return graph.add("Slice", {rows, graph.ints({0}), values[0], graph.ints({0})}); };
  const Value boxes =
      graph.add("Min", {graph.add("Mul", {values[1], prologue.image_from_canvas}), prologue.image_sides});
  const Value labels = for_epd ? graph.add("Add", {values[2], graph.integer(epd::first_labels.size())}) : values[2];
  graph.outputs = {{"boxes", used(boxes), at::kFloat, {"detections", 4}},
                   {"labels", used(labels), at::kLong, {"detections"}},
                   {"scores", used(values[3]), at::kFloat, {"detections"}}};
  for (Port& port : shapes) {
    const Value rows = values[graph.outputs.size() + 1];
    port.value = used(for_epd ? graph.unsqueeze(rows, 1) : rows);
    if (for_epd) port.shape.insert(port.shape.begin() + 1, 1);
    graph.outputs.push_back(port);
  }
}

Graph whole_graph(const Detector& model, const ModelDescription& description, const ExportForm& form,
                  const Observer& observer) {
  const SizeRule rule = description.size;
  int64_t most_rows = 0;
  Graph start{.has_layer_norm = form.opset >= layer_norm_opset};
  const Prologue prologue = add_prologue(start, form.profile, rule);
  const std::vector<Size> canvases = shared_canvases(rule);
  Variants variants;
  for (size_t i = 0; i < canvases.size(); ++i) {
    stop_if_asked(observer);
    observer.progress({"exporting", static_cast<double>(i) / static_cast<double>(canvases.size()),
                       fmt::format("canvas {}x{}", canvases[i].width, canvases[i].height)});
    Graph graph = start;
    add_detection(graph, prologue, model, description, canvases[i], form);
    most_rows = std::max(most_rows, graph.most_rows);
    variants.add(graph);
  }
  observer.progress({"exporting", 1});
  Graph whole = variants.merged(prologue.canvas_number);
  whole.most_rows = most_rows;
  return whole;
}

Graph raw_graph(const OneStage& model, Size canvas) {
  Graph graph;
  graph.input = {"image", graph.add("", {}), at::kFloat, {1, 3, canvas.height, canvas.width}};
  const ImageBatch images = stand_in(canvas);
  const Value pixels = graph.transpose(graph.add("Mul", {graph.input.value, graph.floats({255})}), {0, 2, 3, 1});
  const std::vector<Value> values = record(graph, {{images.pixels, pixels}}, [&] {
    const CellPredictions cells = model.predict(images, for_recording);
    std::vector<Tensor> results;
    for (const auto& [name, field] : cell_fields) {
      const Tensor& tensor = cells.*field;
      if (!tensor.defined()) continue;
      results.push_back(tensor);
      graph.outputs.push_back({.name = name, .shape = {tensor.sizes().begin(), tensor.sizes().end()}});
    }
    return results;
  });
  for (size_t i = 0; i < values.size(); ++i) graph.outputs[i].value = values[i];
  return graph;
}

Graph fixed_graph(const Detector& model, const ModelDescription& description, const ExportForm& form) {
  Graph graph{.has_fixed_shapes = true, .has_layer_norm = form.opset >= layer_norm_opset};
  const auto [pixels, extents] = add_fixed_prologue(graph, form, description.size.resize);
  ImageBatch images = stand_in(form.canvas, form.batch);
  std::vector<std::pair<Tensor, Value>> inputs{{images.pixels, pixels}};
  if (extents) inputs.emplace_back(images.extents, *extents);
  const std::vector<Value> values = record(graph, inputs, [&] {
    const Detections detections =
        reported_detections(model, description, form, images, {.fixed_calls = true, .fixed_shapes = true});
    graph.most_rows = detections.scores.size(1);
    std::vector<Rows> each;
    for (int image = 0; image < form.batch; ++image)
      each.push_back(padded_rows(detections, images, upload<float>({1, 1, 1, 1}, at::kCPU), row_options(form), image));
    const auto stacked = [&](Tensor Rows::* field) {
      std::vector<Tensor> parts;
      for (const Rows& rows : each) parts.push_back(rows.*field);
      return at::stack(parts);
    };
    std::vector<Tensor> results;
    const auto give = [&](const char* name, const Tensor& tensor) {
      graph.outputs.push_back({name, {}, tensor.scalar_type(), {tensor.sizes().begin(), tensor.sizes().end()}});
      results.push_back(tensor);
    };
    give("boxes", stacked(&Rows::boxes));
    give("scores", stacked(&Rows::scores));
    give("labels", stacked(&Rows::labels).to(at::kInt));
    give("count", detections.counts.to(at::kInt));
    for (const auto& [name, field] : shape_outputs) {
      if ((each[0].*field).defined()) give(name, stacked(field));
    }
    return results;
  });
  for (size_t i = 0; i < values.size(); ++i) graph.outputs[i].value = values[i];
  return graph;
}

}  // namespace

Graph graph_of(const Detector& model, const ModelDescription& description, const ExportForm& form,
               const Observer& observer) {
  if (form.profile == Profile::raw) return raw_graph(dynamic_cast<const OneStage&>(model), form.canvas);
  if (form.profile == Profile::fixed) return fixed_graph(model, description, form);
  return whole_graph(model, description, form, observer);
}

Metadata file_metadata(const Detector& model, const ModelDescription& description, const ExportForm& form,
                       const Graph& graph) {
  Metadata metadata = metadata_of(description);
  metadata["profile"] = profile_names.at(static_cast<size_t>(form.profile));
  metadata["precision"] = file_precision_names.at(static_cast<size_t>(form.precision));
  metadata["classes"] = json_text(class_names(description.classes), -1);
  if (description.task == Task::keypoints) {
    Json names = Json::array();
    for (const Class& one : description.classes)
      names.push_back(one.skeleton ? Json(one.skeleton->names) : Json::array());
    metadata["keypoints"] = json_text(names, -1);
  }
  std::vector<double> thresholds = thresholds_by_class(description);
  double common = description.score_threshold.value_or(usual_threshold);
  if (form.profile != Profile::raw) {
    metadata["rows"] = form.row_per_class ? "class" : "object";
    metadata["max_detections"] = std::to_string(graph.most_rows);
  } else if (!description.calibration.empty()) {
    // Its scores are the network's own.
    for (size_t i = 0; i < thresholds.size(); ++i) thresholds[i] = description.calibration[i].score_for(thresholds[i]);
    common = std::ranges::min(thresholds);
  }
  metadata["score_threshold"] = json_text(common);
  metadata["class_thresholds"] = json_text(thresholds, -1);
  if (has_one_canvas(form.profile)) metadata["resize"] = description.size.resize == Resize::stretch ? "stretch" : "fit";
  if (form.profile == Profile::raw)
    metadata["padding"] = json_text(padding_rgb(dynamic_cast<const OneStage&>(model).pixel_scaling()), -1);
  return metadata;
}

}  // namespace exporting

}  // namespace lanner
