#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// A dense, row-major, little-endian tensor, without its data.
struct TensorEntry {
  std::string name;
  std::string dtype;  ///< as the format spells it: "F32", "F16", "BF16", "I64", "U8", "BOOL", ...
  std::vector<int64_t> shape;

  bool operator==(const TensorEntry&) const = default;
};

using Metadata = std::map<std::string, std::string>;

/// The size of the entry's data; -1 for an unknown dtype, a negative extent or a size past 2^62.
int64_t byte_size(const TensorEntry& entry);

/// Writes an AtomicFile, with a checksum of the header and the data under the metadata key "lanner_sha256".
/// `bytes_of(i)` is called once for each entry, in order, and its result need live only until the next call.
/// The same input gives the same file.
void write_safetensors(const fs::path& file, const std::vector<TensorEntry>& entries, const Metadata& metadata,
                       const std::function<std::string_view(size_t index)>& bytes_of);

/// Holds a file open and reads one tensor at a time, from any thread.
/// Throws `unreadable-file`, `not-safetensors` or `damaged-weights`, all as Failure::refused.
class SafetensorsReader {
 public:
  static constexpr int64_t largest_header_bytes = 16 << 20;

  /// Checks that the header is sound and that its tensors fill the rest of the file exactly. Reads no data.
  explicit SafetensorsReader(fs::path file);

  const fs::path& file() const { return file_; }
  /// In the order of their data, which is the order they were written in.
  const std::vector<TensorEntry>& entries() const { return entries_; }
  /// Without the checksum.
  const Metadata& metadata() const { return metadata_; }
  /// Null where there is no such tensor.
  const TensorEntry* find(std::string_view name) const;

  /// Fills `buffer`, whose size must be the entry's byte_size.
  void read(const TensorEntry& entry, std::span<char> buffer) const;

  /// Reads the whole file in pieces, and throws if it differs from its checksum. False if it has none.
  bool verify() const;

 private:
  struct Descriptor {
    explicit Descriptor(const fs::path& file);
    Descriptor(Descriptor&& other) noexcept;
    ~Descriptor();

    int number;
  };

  void read_at(int64_t offset, std::span<char> buffer) const;

  fs::path file_;
  Descriptor descriptor_;
  std::vector<TensorEntry> entries_;
  std::vector<int64_t> offsets_;  ///< in the file: of each entry's data, then of the end
  std::map<std::string, size_t, std::less<>> index_of_;
  Metadata metadata_;
  std::string checksum_;
};

}  // namespace lanner
