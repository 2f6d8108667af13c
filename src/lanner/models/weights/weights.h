#pragma once

#include <string>
#include <utility>
#include <vector>

#include "lanner/archive/safetensors.h"
#include "lanner/base/observer.h"
#include "lanner/models/description.h"
#include "lanner/models/parameters.h"

namespace lanner {

/// A tensor, in any layout and on any device, with its name and shape in a file.
struct StoredTensor {
  TensorEntry entry;
  Tensor value;
};

/// The model's tensors. With a `buffer`, the trained tensors' parts of that instead, with `prefix` before each name.
std::vector<StoredTensor> stored_tensors(const Parameters& store, const Tensor& buffer = {},
                                         const std::string& prefix = "");

/// Writes a weights file: safetensors, with the format version and the description among its metadata.
void save_weights(const fs::path& file, const std::vector<StoredTensor>& tensors, const ModelDescription& description,
                  Metadata metadata = {});

/// Refuses a file that Lanner did not write, or that a later Lanner wrote.
ModelDescription read_description(const SafetensorsReader& reader);

[[noreturn]] void refuse_mismatch(const fs::path& file, const std::string& cause);

/// A tensor on the host, in the file's own type.
Tensor read_numbers(const TensorFile& file, const TensorEntry& entry);

/// A tensor on the host, in the file's kind of float. Refuses one that is missing, has another shape or is not finite.
Tensor read_floats(const TensorFile& file, const std::string& name, const std::vector<int64_t>& shape);
/// Fills every tensor in that way.
void load_tensors(const TensorFile& file, const std::vector<StoredTensor>& tensors);

/// Starts a model from an ImageNet backbone or a whole detector, and draws what the file does not supply: the heads,
/// or the rows of classes that it does not have. With no file, everything is drawn.
void load_starting_weights(const Parameters& store, const ModelDescription& description, const fs::path& file,
                           uint64_t seed, const Observer& observer);

}  // namespace lanner
