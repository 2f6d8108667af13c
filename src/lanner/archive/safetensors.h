#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/archive/tensor_file.h"

namespace lanner {

/// Writes an OutputFile, with a checksum of the header and the data under the metadata key "lanner_sha256".
/// `bytes_of(i)` is called once for each entry, in order, and its result need live only until the next call.
/// The same input gives the same file.
void write_safetensors(const fs::path& file, const std::vector<TensorEntry>& entries, const Metadata& metadata,
                       const std::function<std::string_view(size_t index)>& bytes_of);

/// Holds a file open and reads one tensor at a time, from any thread. The metadata is without the checksum.
/// Throws `unreadable-file`, `not-safetensors` or `damaged-weights`, all as Failure::refused.
class SafetensorsReader final : public TensorFile {
 public:
  static constexpr int64_t largest_header_bytes = 100'000'000;  // the format's own

  /// Checks that the header is sound and that its tensors fill the rest of the file exactly. Reads no data.
  explicit SafetensorsReader(fs::path path);

  void read(const TensorEntry& entry, std::span<char> buffer) const override;

  /// Reads the whole file in pieces, and throws if it differs from its checksum. False if it has none.
  bool verify() const;

 private:
  void read_at(int64_t offset, std::span<char> buffer) const;

  Descriptor descriptor_;
  std::vector<int64_t> offsets_;  ///< in the file: of each entry's data, then of the end
  std::string checksum_;
};

}  // namespace lanner
