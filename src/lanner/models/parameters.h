#pragma once

#include <deque>
#include <string>
#include <vector>

#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// What the optimiser does with a tensor. Tensors are stored in this order.
enum class Role : uint8_t {
  decayed,    ///< trained, with weight decay
  undecayed,  ///< trained: biases and norms
  statistic,  ///< a BatchNorm's running mean or variance; in place of a gradient it has the sum of its images' values
  frozen,     ///< a weight that is not trained
  constant,   ///< a frozen norm's values
};

struct Parameter {
  std::string name;
  std::vector<int64_t> shape;
  Role role = Role::decayed;
  double mean = 0;  ///< of its starting values
  double deviation = 0;
  bool stored_flat = false;  ///< files hold it as [out, the rest]
  bool per_class = false;    ///< its shape depends on the classes
  int64_t offset = 0;        ///< in the store's buffers
  Tensor value;
  int64_t rows_per_class = 1;
  int64_t background_rows = 0;     ///< before those of the classes
  std::string_view optional_part;  ///< such as "mask head", if starting weights may lack that part as a whole
  std::vector<float> pattern;      ///< where set, its starting values, which are then not drawn
  /// Where set, makes its values from a file's tensor of another shape; undefined for a shape that it cannot take.
  Tensor (*resized_from)(const Tensor& stored, const Parameter& parameter) = nullptr;

  std::vector<int64_t> stored_shape() const;
  bool trained() const { return role <= Role::undecayed; }
};

/// A model's tensors, by name. Their values are views of one flat buffer, and so are their gradients, so an
/// optimiser works on whole buffers.
class Parameters {
 public:
  /// The result stays valid as long as the store. Its value is undefined until `allocate`.
  Parameter* add(Parameter parameter);

  /// Makes the tensors so far whose names begin with `prefix` an optional part.
  void mark_optional(std::string_view prefix, std::string_view part);

  /// Gives every tensor zeros on the device, in the layout that suits the kernels.
  void allocate(Device device, Kernels kernels);
  /// Gives every trained tensor and statistic a zero gradient.
  void allocate_gradients();
  /// Draws the tensor's starting values, which depend on the seed and its name alone.
  static void initialise(const Parameter& parameter, uint64_t seed);

  const std::deque<Parameter>& all() const { return parameters_; }
  /// Elements of the weights: all but statistics and constants.
  int64_t count() const;
  /// Where the tensors of this role, and of those before it, end in the buffers.
  int64_t end_of(Role role) const;
  const Tensor& values() const { return values_; }
  const Tensor& gradients() const { return gradients_; }
  Device device() const { return values_.device(); }

  /// The tensor's part of a buffer that is laid out like `values`.
  Tensor view_in(const Tensor& buffer, const Parameter& parameter) const;

 private:
  std::deque<Parameter> parameters_;
  Tensor values_;
  Tensor gradients_;
  bool channels_last_ = true;
};

}  // namespace lanner
