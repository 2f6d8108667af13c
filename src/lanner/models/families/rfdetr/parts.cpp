#include "lanner/models/families/rfdetr/parts.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/ops/transformer.h"

namespace lanner::rfdetr {

Tensor project(const Tensor& rows, const Fused& layer, const Execution& execution) {
  return linear(rows.to(scalar_type_of(execution.precision)), layer, execution.kernels);
}

Tensor project_exactly(const Tensor& rows, const Fused& layer, const Execution& execution) {
  return linear(rows.to(at::kFloat), layer, execution.kernels);
}

Tensor normalised(const Tensor& rows, const Layer& norm, double epsilon) {
  return token_norm(rows, {norm.weight->value, norm.bias->value}, epsilon);
}

Mlp::Mlp(Parameters& store, const std::string& name, const std::vector<int64_t>& widths, bool from_zero) {
  for (size_t i = 0; i + 1 < widths.size(); ++i)
    layers_.push_back(add_layer(store, fmt::format("{}.layers.{}", name, i), {widths[i + 1], widths[i]}));
  if (from_zero) layers_.back().weight->deviation = 0;
}

Tensor Mlp::operator()(Tensor rows, const Execution& execution) const {
  for (const Layer& layer : layers_)
    rows = project_exactly(rows, &layer == &layers_.back() ? layer.plain() : layer.with_relu(), execution);
  return rows;
}

Tensor corners_of(const Tensor& boxes) {
  const auto halves = boxes.split(2, -1);
  const Tensor reach = halves[1] * 0.5;
  const Tensor low = halves[0] - reach;
  return at::cat({low, halves[0] + reach}, -1);
}

}  // namespace lanner::rfdetr
