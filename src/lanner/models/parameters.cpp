#include "lanner/models/parameters.h"

#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include <numbers>

#include "lanner/base/random.h"
#include "lanner/kernels/parallel.h"

namespace lanner {
namespace {

int64_t elements_of(const Parameter& parameter) { return c10::multiply_integers(parameter.shape); }
int64_t padded_elements_of(const Parameter& parameter) { return kernels::round_up(elements_of(parameter), 64); }

}  // namespace

std::vector<int64_t> Parameter::stored_shape() const {
  return stored_flat ? std::vector<int64_t>{shape[0], elements_of(*this) / shape[0]} : shape;
}

Parameter* Parameters::add(Parameter parameter) { return &parameters_.emplace_back(std::move(parameter)); }

void Parameters::mark_optional(std::string_view prefix, std::string_view part) {
  for (Parameter& parameter : parameters_) {
    if (parameter.name.starts_with(prefix)) parameter.optional_part = part;
  }
}

void Parameters::allocate(Device device, Kernels kernels) {
  // ATen's CPU convolutions are slower backwards in channels-last.
  channels_last_ = kernels == Kernels::tuned || !device.is_cpu();
  values_ = at::zeros({end_of(Role::constant)}, at::TensorOptions(device).dtype(at::kFloat));
  int64_t offset = 0;
  for (const Role role : {Role::decayed, Role::undecayed, Role::statistic, Role::frozen, Role::constant}) {
    for (Parameter& parameter : parameters_) {
      if (parameter.role != role) continue;
      parameter.offset = std::exchange(offset, offset + padded_elements_of(parameter));
      parameter.value = view_in(values_, parameter);
    }
  }
}

void Parameters::allocate_gradients() {
  gradients_ = at::zeros({end_of(Role::statistic)}, values_.options());
  for (Parameter& parameter : parameters_) {
    if (parameter.role > Role::statistic) continue;
    parameter.value.requires_grad_(parameter.trained()).mutable_grad() = view_in(gradients_, parameter);
  }
}

void Parameters::initialise(const Parameter& parameter, uint64_t seed) {
  if (!parameter.pattern.empty()) {
    parameter.value.detach().copy_(upload(parameter.pattern, at::kCPU, parameter.shape));
    return;
  }
  const Tensor drawn = at::empty(parameter.shape, at::kFloat);
  auto* values = drawn.data_ptr<float>();
  const double reach = parameter.deviation * std::numbers::sqrt3;
  Random random(seed, 0, parameter.name);
  std::generate_n(values, drawn.numel(),
                  [&] { return static_cast<float>(parameter.mean + random.uniform(-reach, reach)); });
  parameter.value.detach().copy_(drawn);
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) {
    if (parameter.trained() || parameter.role == Role::frozen) total += elements_of(parameter);
  }
  return total;
}

int64_t Parameters::end_of(Role role) const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.role <= role ? padded_elements_of(parameter) : 0;
  return total;
}

Tensor Parameters::view_in(const Tensor& buffer, const Parameter& parameter) const {
  const Tensor part = buffer.narrow(0, parameter.offset, elements_of(parameter));
  const auto& shape = parameter.shape;
  const bool permuted = channels_last_ && shape.size() == 4;
  return (permuted ? part.view({shape[0], shape[2], shape[3], shape[1]}).movedim(3, 1) : part.view(shape))
      .variable_data();
}

}  // namespace lanner
