#include "lanner/archive/tensor_file.h"

#include <fmt/format.h>

#include "lanner/archive/pickle_reader.h"
#include "lanner/archive/safetensors.h"
#include "lanner/base/diagnostic.h"

namespace lanner {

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
