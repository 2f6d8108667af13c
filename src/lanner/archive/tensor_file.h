#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// A dense, row-major, little-endian tensor, without its data.
struct TensorEntry {
  std::string name;
  std::string dtype;  ///< as safetensors spells it: "F32", "F16", "BF16", "I64", "U8", "BOOL", ...
  std::vector<int64_t> shape;

  bool operator==(const TensorEntry&) const = default;
};

using Metadata = std::map<std::string, std::string>;

/// The plain numbers among a pickled module's attributes, such as `transform.image_mean`, with nested lists flattened.
/// Those of a checkpoint's `args` and `model_config` are under those names.
using ModuleSettings = std::map<std::string, std::vector<double>>;

/// The size of the entry's data; -1 for an unknown dtype, a negative extent or a size past 2^62.
int64_t byte_size(const TensorEntry& entry);

/// Named tensors in a file, read one at a time.
class TensorFile {
 public:
  virtual ~TensorFile() = default;

  const fs::path& file() const { return file_; }
  /// In the order they were written in.
  const std::vector<TensorEntry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }
  const ModuleSettings& settings() const { return settings_; }
  /// Null where there is no such tensor.
  const TensorEntry* find(std::string_view name) const;

  /// Fills `buffer`, whose size must be the entry's byte_size.
  virtual void read(const TensorEntry& entry, std::span<char> buffer) const = 0;

 protected:
  explicit TensorFile(fs::path file) : file_(std::move(file)) {}
  TensorFile(TensorFile&&) = default;

  void add(TensorEntry entry);
  size_t index_of(const TensorEntry& entry) const { return index_of_.at(entry.name); }
  [[noreturn]] void fail_damaged(std::string_view cause) const;

  Metadata metadata_;
  ModuleSettings settings_;

 private:
  fs::path file_;
  std::vector<TensorEntry> entries_;
  std::map<std::string, size_t, std::less<>> index_of_;
};

/// Opens safetensors, whose checksum it verifies, or a pickle, whichever the file holds.
std::unique_ptr<TensorFile> open_tensor_file(const fs::path& file);

}  // namespace lanner
