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
  return recomputed([function](const std::vector<Tensor>& inputs) { return function(inputs[0]); }, std::vector{input});
}

Tensor recomputed(const std::function<Tensor(const std::vector<Tensor>&)>& function,
                  const std::vector<Tensor>& inputs) {
  if (!at::GradMode::is_enabled()) return function(inputs);
  Tensor output;
  {
    const at::NoGradGuard no_gradient;
    output = function(inputs);
  }
  std::vector<Tensor> kept;
  for (const Tensor& input : inputs) kept.push_back(input.detach().requires_grad_(input.requires_grad()));
  // The last stands for the function's parameters, so that the backward pass comes here even if the inputs are frozen.
  std::vector<Tensor> tracked = inputs;
  tracked.push_back(at::empty({0}, output.options()).requires_grad_());
  return with_backward(output, tracked, [function, kept](const Tensor& gradient) {
    const at::AutoGradMode with_gradient(true);
    function(kept).backward(gradient);
    std::vector<Tensor> gradients;
    for (const Tensor& input : kept) gradients.push_back(input.grad());
    gradients.emplace_back();
    return gradients;
  });
}

Tensor recomputed_by_row(const std::function<Tensor(const Tensor&)>& function, const Tensor& rows) {
  if (!wants_gradient(rows)) return function(rows);
  Tensor output;
  {
    const at::NoGradGuard no_gradient;
    output = function(rows);
  }
  return with_backward(output, {rows}, [function, kept = rows.detach()](const Tensor& gradient) {
    const Tensor wanted = gradient.ne(0).any(1).nonzero().flatten();
    const Tensor few = kept.index_select(0, wanted).requires_grad_();
    {
      const at::AutoGradMode with_gradient(true);
      function(few).backward(gradient.index_select(0, wanted));
    }
    return std::vector{kept.new_zeros(kept.sizes()).index_copy_(0, wanted, few.grad())};
  });
}

}  // namespace lanner
