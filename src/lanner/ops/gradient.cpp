#include "lanner/ops/gradient.h"

#include <torch/csrc/autograd/custom_function.h>

#include <utility>

namespace lanner {
namespace {

using torch::autograd::AutogradContext;

struct Closure : torch::CustomClassHolder {
  Tensor output;
  std::vector<size_t> tracked;  ///< the inputs that want a gradient
  Backward backward;
};

struct CustomBackward : torch::autograd::Function<CustomBackward> {
  static Tensor forward(AutogradContext* context, at::TensorList /*inputs*/,
                        const c10::intrusive_ptr<Closure>& closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(closure);
    return std::exchange(closure->output, {});
  }

  static std::vector<Tensor> backward(AutogradContext* context, const std::vector<Tensor>& gradients) {
    const auto closure = c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    context->saved_data.clear();
    const std::vector<Tensor> all = closure->backward(gradients[0]);
    std::vector<Tensor> wanted;
    wanted.reserve(closure->tracked.size() + 1);
    for (const size_t input : closure->tracked) wanted.push_back(all[input]);
    wanted.emplace_back();  // for the closure argument
    return wanted;
  }
};

}  // namespace

bool wants_gradient(const Tensor& tensor) {
  return at::GradMode::is_enabled() && tensor.defined() && tensor.requires_grad();
}

Tensor with_backward(const Tensor& output, const std::vector<Tensor>& inputs, Backward backward) {
  const auto closure = c10::make_intrusive<Closure>();
  std::vector<Tensor> tracked;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!wants_gradient(inputs[input])) continue;
    closure->tracked.push_back(input);
    tracked.push_back(inputs[input]);
  }
  if (tracked.empty()) return output;
  closure->output = output;
  closure->backward = std::move(backward);
  return CustomBackward::apply(at::TensorList(tracked), closure);
}

Tensor recomputed(const std::function<Tensor(const Tensor&)>& function, const Tensor& input) {
  if (!at::GradMode::is_enabled()) return function(input);
  Tensor output;
  {
    const at::NoGradGuard no_gradient;
    output = function(input);
  }
  // Stands for the function's parameters, so that the backward pass comes here even when `input` is frozen.
  const Tensor parameters = at::empty({0}, input.options()).requires_grad_();
  const Tensor kept = input.detach().requires_grad_(input.requires_grad());
  return with_backward(output, {input, parameters}, [function, kept](const Tensor& gradient) {
    const at::AutoGradMode with_gradient(true);
    function(kept).backward(gradient);
    return std::vector<Tensor>{kept.grad(), {}};
  });
}

}  // namespace lanner
