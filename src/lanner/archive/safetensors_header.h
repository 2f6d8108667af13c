#pragma once

#include "lanner/archive/safetensors.h"

namespace lanner {

/// The JSON at the start of a safetensors file. Offsets are implied, since the tensors follow each other without gaps.
struct SafetensorsHeader {
  std::vector<TensorEntry> entries;
  Metadata metadata;
};

/// The first bytes of the file: the JSON's length, then the JSON, padded to a multiple of 8 bytes.
/// Throws std::invalid_argument for a repeated name or an entry with no size.
std::string encode_header(const SafetensorsHeader& header);

/// Reads the JSON alone. Throws std::invalid_argument, saying what is wrong.
SafetensorsHeader decode_header(std::string_view json);

}  // namespace lanner
