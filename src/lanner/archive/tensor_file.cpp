#include "lanner/archive/tensor_file.h"

#include <fmt/format.h>

#include "lanner/archive/pickle_reader.h"
#include "lanner/archive/safetensors.h"
#include "lanner/base/diagnostic.h"

namespace lanner {

int64_t byte_size(const TensorEntry& entry) {
  static const std::map<std::string, int64_t> element_bytes = {
      {"BOOL", 1}, {"U8", 1},  {"I8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"U16", 2}, {"I16", 2}, {"F16", 2},
      {"BF16", 2}, {"U32", 4}, {"I32", 4}, {"F32", 4},     {"U64", 8},     {"I64", 8}, {"F64", 8}};
  const auto found = element_bytes.find(entry.dtype);
  if (found == element_bytes.end()) return -1;
  int64_t size = found->second;
  for (const int64_t extent : entry.shape) {
    if (extent < 0 || __builtin_mul_overflow(size, extent, &size) || size > int64_t{1} << 62) return -1;
  }
  return size;
}

const TensorEntry* TensorFile::find(std::string_view name) const {
  const auto found = index_of_.find(name);
  return found == index_of_.end() ? nullptr : &entries_[found->second];
}

void TensorFile::add(TensorEntry entry) {
  index_of_[entry.name] = entries_.size();
  entries_.push_back(std::move(entry));
}

void TensorFile::fail_damaged(std::string_view cause) const {
  fail(Failure::refused, "damaged-weights", fmt::format("{} is damaged: {}", file_.string(), cause),
       "copy or download it again", {.file = file_});
}

std::unique_ptr<TensorFile> open_tensor_file(const fs::path& file) {
  if (MappedFile mapped(file); PickleReader::recognises(mapped.bytes())) {
    return std::make_unique<PickleReader>(file, std::move(mapped));
  }
  auto reader = std::make_unique<SafetensorsReader>(file);
  reader->verify();
  return reader;
}

}  // namespace lanner
