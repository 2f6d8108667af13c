#include "lanner/models/families/rfdetr/decoder.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/layer_norm.h>
#include <fmt/format.h>

#include <numbers>

#include "lanner/geometry/box.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"
#include "lanner/ops/nms.h"
#include "lanner/ops/sampling.h"
#include "lanner/ops/transformer.h"

namespace lanner::rfdetr {
namespace {

constexpr int64_t self_heads = 8;
constexpr int64_t cross_heads = 16;
constexpr int64_t head_points = 2;
constexpr int64_t hidden_width = 2048;

double xavier_deviation(int64_t out, int64_t in) { return std::sqrt(2 / static_cast<double>(out + in)); }

Layer add_xavier_layer(Parameters& store, const std::string& name, int64_t out, int64_t in) {
  return add_layer(store, name, {out, in}, xavier_deviation(out, in));
}

Layer add_scores(Parameters& store, const std::string& name, int64_t classes) {
  const Layer layer = add_class_layer(store, name, {1 + classes, width}, 1 / std::sqrt(3.0 * width));
  layer.weight->background_rows = layer.bias->background_rows = 1;
  return layer;
}

Mlp box_head(Parameters& store, const std::string& name) { return {store, name, {width, width, width, 4}, true}; }

/// Only the matched queries' boxes have a loss. On a device, finding them would cost a wait.
Tensor box_deltas(const Mlp& head, const Tensor& states, const Execution& execution) {
  const auto run = [&head, execution](const Tensor& rows) { return head(rows, execution); };
  return execution.kernels == Kernels::tuned && states.is_cpu() ? recomputed_by_row(run, states) : run(states);
}

/// Each head starts by looking in a direction of its own, further with each point.
std::vector<float> starting_offsets() {
  std::vector<float> offsets;
  for (int head = 0; head < cross_heads; ++head) {
    const double x = std::cos(2 * std::numbers::pi * head / cross_heads);
    const double y = std::sin(2 * std::numbers::pi * head / cross_heads);
    for (int point = 1; point <= head_points; ++point) {
      for (const double value : {x, y})
        offsets.push_back(static_cast<float>(point * value / std::max(std::abs(x), std::abs(y))));
    }
  }
  return offsets;
}

Tensor moved(const Tensor& boxes, const Tensor& deltas) {
  const auto from = boxes.split(2, -1);
  const auto by = deltas.split(2, -1);
  const Tensor centres = from[0] + by[0] * from[1];
  return at::cat({centres, by[1].exp() * from[1]}, -1);
}

/// A small box on each cell, [cells, 4], or zeros where the cell's centre is within a hundredth of the border.
Tensor anchors_on(int64_t rows, int64_t columns, Device device) {
  std::vector<float> values;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const float x = (static_cast<float>(column) + 0.5F) / static_cast<float>(columns);
      const float y = (static_cast<float>(row) + 0.5F) / static_cast<float>(rows);
      const bool inside = std::min(x, y) > 0.01F && std::max(x, y) < 0.99F;
      for (const float value : {x, y, 0.05F, 0.05F}) values.push_back(inside ? value : 0);
    }
  }
  return upload(values, device, {-1, 4});
}

/// [rows, 2 x width]: sines and cosines of each box's y, x, width and height.
Tensor sine_codes(const Tensor& boxes) {
  constexpr int pairs = width / 4;
  std::vector<float> frequencies, phases;
  for (int k = 0; k < pairs; ++k) {
    frequencies.insert(frequencies.end(), 2,
                       static_cast<float>(2 * std::numbers::pi / std::pow(10000.0, 1.0 * k / pairs)));
    phases.insert(phases.end(), {0, std::numbers::pi_v<float> / 2});
  }
  const Device device = boxes.device();
  const Tensor angles =
      boxes.index_select(1, upload<int64_t>({1, 0, 2, 3}, device)).unsqueeze(2) * upload(frequencies, device);
  return (angles + upload(phases, device)).sin().flatten(1);
}

}  // namespace

DecoderLayer::DecoderLayer(Parameters& store, const std::string& name)
    : packed_{store.add({.name = name + "self_attn.in_proj_weight",
                         .shape = {3 * width, width},
                         .deviation = xavier_deviation(3 * width, width)}),
              store.add({.name = name + "self_attn.in_proj_bias", .shape = {3 * width}, .role = Role::undecayed})},
      attended_(add_xavier_layer(store, name + "self_attn.out_proj", width, width)),
      offsets_(add_layer(store, name + "cross_attn.sampling_offsets", {2 * cross_heads * head_points, width})),
      weights_(add_layer(store, name + "cross_attn.attention_weights", {cross_heads * head_points, width})),
      values_(add_xavier_layer(store, name + "cross_attn.value_proj", width, width)),
      sampled_(add_xavier_layer(store, name + "cross_attn.output_proj", width, width)),
      expand_(add_xavier_layer(store, name + "linear1", hidden_width, width)),
      contract_(add_xavier_layer(store, name + "linear2", width, hidden_width)) {
  offsets_.weight->deviation = weights_.weight->deviation = 0;
  offsets_.bias->pattern = starting_offsets();
  for (size_t i = 0; i < norms_.size(); ++i)
    norms_[i] = add_layer_norm(store, fmt::format("{}norm{}", name, i + 1), width);
}

Tensor DecoderLayer::self_attention(const Tensor& states, const Tensor& codes, int64_t sequences,
                                    const Execution& execution) const {
  const auto weights = packed_.weight->value.split(width);
  const auto biases = packed_.bias->value.split(width);
  const auto part = [&](size_t index, const Tensor& rows) {
    return project(rows, {.weight = weights[index], .bias = biases[index]}, execution);
  };
  const Tensor placed = states + codes;
  const Tensor queries = part(0, placed);
  const Tensor keys = part(1, placed);
  return attention(queries, keys, part(2, states), sequences, self_heads, execution);
}

Tensor DecoderLayer::cross_attention(const Tensor& queries, const Tensor& references, const Tensor& memory,
                                     const Execution& execution) const {
  const int64_t images = memory.size(0);
  const Tensor values = project(memory.view({-1, width}), values_.plain(), execution).view(memory.sizes());
  const Tensor weights =
      project_exactly(queries, weights_.plain(), execution).view({images, -1, cross_heads, head_points});
  const Tensor offsets = project_exactly(queries, offsets_.plain(), execution).view({-1, cross_heads * head_points, 2});
  const auto box = references.unsqueeze(1).split(2, 2);
  const Tensor places = box[0] + offsets * (box[1] * (0.5 / head_points));
  return sample_map(values, places.view({images, -1, cross_heads, head_points, 2}), weights.softmax(3), execution);
}

Tensor DecoderLayer::operator()(Tensor states, const Tensor& codes, const Tensor& references, const Tensor& memory,
                                int64_t groups, const Execution& execution) const {
  const auto add = [&](const Tensor& rows, const Layer& layer, const Layer& norm) {
    Fused fused = layer.plain();
    // The sum stays in fp32.
    const bool fuses = execution.precision == Precision::fp32;
    if (fuses) fused.residual = states;
    const Tensor result = project(rows, fused, execution);
    states = normalised(fuses ? result : states + result, norm);
  };
  add(self_attention(states, codes, memory.size(0) * groups, execution), attended_, norms_[0]);
  add(cross_attention(states + codes, references, memory, execution), sampled_, norms_[1]);
  add(project(states, expand_.with_relu(), execution), contract_, norms_[2]);
  return states;
}

Decoder::Decoder(Parameters& store, const Variant& variant, int64_t classes)
    : queries_(variant.queries),
      coder_(store, "transformer.decoder.ref_point_head", {2 * width, width, width}, false),
      norm_(add_layer_norm(store, "transformer.decoder.norm", width)),
      classes_(add_scores(store, "class_embed", classes)),
      boxes_(box_head(store, "bbox_embed")),
      contents_(store.add({.name = "query_feat.weight", .shape = {group_count * queries_, width}, .deviation = 1})),
      shifts_(store.add({.name = "refpoint_embed.weight", .shape = {group_count * queries_, 4}})) {
  for (int64_t group = 0; group < group_count; ++group) {
    const auto name = [&](const char* part) { return fmt::format("transformer.{}.{}", part, group); };
    selectors_.push_back({add_xavier_layer(store, name("enc_output"), width, width),
                          add_layer_norm(store, name("enc_output_norm"), width),
                          add_scores(store, name("enc_out_class_embed"), classes),
                          box_head(store, name("enc_out_bbox_embed"))});
  }
  for (int layer = 0; layer < variant.layers; ++layer)
    layers_.emplace_back(store, fmt::format("transformer.decoder.layers.{}.", layer));
}

Stage Decoder::select(const Tensor& memory, int64_t groups, int64_t queries, const Execution& execution) const {
  const int64_t images = memory.size(0);
  const Tensor anchors = anchors_on(memory.size(1), memory.size(2), memory.device());
  const int64_t cells = anchors.size(0);
  const Tensor rows =
      (memory.view({images, cells, width}) * anchors.narrow(1, 2, 1).gt(0).to(at::kFloat)).view({-1, width});
  return groups == group_count && uses_device_forms(rows, execution.kernels)
             ? select_at_once(rows, anchors, queries)
             : select_in_turn(rows, anchors, groups, queries, execution);
}

Stage Decoder::select_at_once(const Tensor& rows, const Tensor& anchors, int64_t queries) const {
  const auto stacked = [&](const std::function<const Layer&(const Selector&)>& layer_of) {
    std::vector<Tensor> weights, biases;
    for (const Selector& own : selectors_) {
      weights.push_back(layer_of(own).weight->value);
      biases.push_back(layer_of(own).bias->value);
    }
    return std::pair{stacked_parameters(weights), stacked_parameters(biases).unsqueeze(1)};
  };
  const auto through = [&](const Tensor& input, const auto& layer_of) {
    const auto [weights, biases] = stacked(layer_of);
    return biases.baddbmm(input, weights.mT());
  };
  const int64_t images = rows.size(0) / anchors.size(0);
  const auto [gains, shifts] = stacked(&Selector::norm);
  const Tensor plain = at::layer_norm(through(rows.expand({group_count, -1, -1}), &Selector::output), width);
  const Tensor all = shifts.addcmul(plain, gains.unsqueeze(1));
  const Tensor scores = through(all, &Selector::classes);
  const Tensor best = std::get<1>(scores.amax(2).view({group_count * images, -1}).topk(queries, 1));
  const auto chosen = [&](const Tensor& values) {
    return gather_rows(values.view({best.size(0), -1, values.size(2)}), best).view({group_count, images * queries, -1});
  };
  const Tensor states = chosen(all);
  Tensor deltas = states;
  for (size_t i = 0; i < selectors_[0].boxes.layers().size(); ++i) {
    deltas = through(i == 0 ? deltas : deltas.relu(),
                     [i](const Selector& own) -> const Layer& { return own.boxes.layers()[i]; });
  }
  const auto by_image = [&](const Tensor& values) {
    return values.view({group_count, images, queries, -1}).movedim(0, 1).flatten(0, 2);
  };
  return {by_image(states), by_image(chosen(scores)),
          by_image(moved(anchors.index_select(0, best.flatten()).view_as(deltas), deltas)), by_image(best).flatten()};
}

Stage Decoder::select_in_turn(const Tensor& rows, const Tensor& anchors, int64_t groups, int64_t queries,
                              const Execution& execution) const {
  const int64_t cells = anchors.size(0);
  const int64_t images = rows.size(0) / cells;
  std::vector<int64_t> first_rows;
  for (int64_t image = 0; image < images; ++image) first_rows.push_back(image * cells);
  const Tensor firsts = upload(first_rows, rows.device(), {-1, 1});
  std::vector<Tensor> states, logits, boxes, sources;
  for (const Selector& own : std::span(selectors_).first(groups)) {
    const Tensor all = normalised(project_exactly(rows, own.output.plain(), execution), own.norm);
    const Tensor scores = project_exactly(all, own.classes.plain(), execution);
    const Tensor best = std::get<1>(scores.amax(1).view({images, cells}).topk(queries, 1));
    const Tensor chosen = (best + firsts).flatten();
    const Tensor kept = all.index_select(0, chosen);
    const Tensor deltas = box_deltas(own.boxes, kept, execution);
    sources.push_back(best);
    states.push_back(kept.view({images, queries, -1}));
    logits.push_back(scores.index_select(0, chosen).view({images, queries, -1}));
    boxes.push_back(moved(anchors.index_select(0, best.flatten()), deltas).view({images, queries, -1}));
  }
  const auto joined = [](const std::vector<Tensor>& parts) { return at::cat(parts, 1).flatten(0, 1); };
  return {joined(states), joined(logits), joined(boxes), joined(sources)};
}

std::vector<Stage> Decoder::operator()(const Tensor& memory, bool training, const Execution& execution) const {
  const int64_t images = memory.size(0);
  const int64_t groups = training ? group_count : 1;
  const int64_t queries = std::min(queries_, memory.size(1) * memory.size(2));
  const auto rows_of = [&](const Parameter* table) {
    const Tensor used = table->value.view({1, group_count, queries_, -1}).narrow(1, 0, groups).narrow(2, 0, queries);
    return used.expand({images, -1, -1, -1}).flatten(0, 2);
  };
  std::vector stages{select(memory, groups, queries, execution)};
  const Tensor references = moved(training ? stages[0].boxes.detach() : stages[0].boxes, rows_of(shifts_));
  const Tensor codes = coder_(sine_codes(references), execution);
  if (!training) stages.clear();
  Tensor states = rows_of(contents_);
  for (const DecoderLayer& layer : layers_) {
    const auto run = [&layer, groups, execution](const std::vector<Tensor>& inputs) {
      return layer(inputs[0], inputs[1], inputs[2], inputs[3], groups, execution);
    };
    const std::vector inputs{states, codes, references, memory};
    states = execution.recompute >= Recompute::blocks ? recomputed(run, inputs) : run(inputs);
    if (!training && &layer != &layers_.back()) continue;
    const Tensor own = normalised(states, norm_);
    const Tensor logits = project_exactly(own, classes_.plain(), execution);
    stages.push_back({own, logits, moved(references, box_deltas(boxes_, own, execution))});
  }
  return stages;
}

}  // namespace lanner::rfdetr
