#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lanner/archive/pickle.h"
#include "lanner/archive/tensor_file.h"

// How PyTorch and NumPy put tensors into a pickle. Whatever is malformed throws std::invalid_argument.

namespace lanner {

/// A flat run of elements. PyTorch keeps them outside the pickle under a key, and NumPy inside it.
struct PickledStorage {
  std::string dtype;
  int64_t bytes = 0;
  std::string_view key;
  std::string_view data;      ///< where there is no key
  bool data_is_text = false;  ///< each byte was written as a character, in UTF-8
};

/// Every element lies inside the storage.
struct PickledTensor {
  TensorEntry entry;
  PickledStorage storage;
  int64_t offset = 0;  ///< in elements, as the strides are
  std::vector<int64_t> strides;
};

struct PickledModel {
  std::vector<PickledTensor> tensors;    ///< under the names that a state dict would give them
  std::vector<std::string> class_names;  ///< where a pickled module has `names`
  ModuleSettings settings;
};

/// Nothing for a reference to anything but a storage.
std::optional<PickledStorage> storage_in(const Pickled& persistent);

/// The model in a state dict, a module, or a trainer's dict that holds one of them.
PickledModel model_in(const Pickled& root);

}  // namespace lanner
