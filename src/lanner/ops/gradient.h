#pragma once

#include <functional>
#include <vector>

#include "lanner/runtime/tensor.h"

namespace lanner {

/// From the output's gradient to one gradient per input; an undefined tensor stands for none.
using Backward = std::function<std::vector<Tensor>(const Tensor& gradient)>;

/// Whether autograd will ask for this tensor's gradient. It may be undefined.
bool wants_gradient(const Tensor& tensor);

/// Makes `output`, which was computed outside autograd, a function of `inputs`; some of them may be undefined.
/// `backward` runs once and is then destroyed. It must hold the output only as `output.detach()`.
Tensor with_backward(const Tensor& output, const std::vector<Tensor>& inputs, Backward backward);

/// function(input), keeping only `input` for the backward pass, which runs the function again.
/// The function has trainable parameters, and gives the same result each time.
Tensor recomputed(const std::function<Tensor(const Tensor&)>& function, const Tensor& input);
/// The same for a function of several tensors.
Tensor recomputed(const std::function<Tensor(const std::vector<Tensor>&)>& function, const std::vector<Tensor>& inputs);

/// For a function of each row by itself, on the host, of whose rows few get a gradient: only those are run again.
Tensor recomputed_by_row(const std::function<Tensor(const Tensor&)>& function, const Tensor& rows);

inline Tensor recomputed_if(bool wanted, const std::function<Tensor(const Tensor&)>& function, const Tensor& input) {
  return wanted ? recomputed(function, input) : function(input);
}

}  // namespace lanner
