#include "lanner/models/weights/weights.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>

#include "lanner/archive/reclaim.h"

namespace lanner {
namespace {

StoredTensor stored(const Parameter& parameter, const std::string& name, const Tensor& value) {
  return {{name, "F32", parameter.stored_shape()}, value.detach()};
}

}  // namespace

std::vector<StoredTensor> stored_tensors(const Parameters& store, const Tensor& buffer, const std::string& prefix) {
  std::vector<StoredTensor> tensors;
  for (const Parameter& parameter : store.all()) {
    if (buffer.defined() && !parameter.trained()) continue;
    tensors.push_back(stored(parameter, prefix + parameter.name,
                             buffer.defined() ? store.view_in(buffer, parameter) : parameter.value));
  }
  return tensors;
}

void save_weights(const fs::path& file, const std::vector<StoredTensor>& tensors, const ModelDescription& description,
                  Metadata metadata) {
  for (auto& [key, value] : metadata_of(description)) metadata[key] = std::move(value);
  std::vector<TensorEntry> entries;
  entries.reserve(tensors.size());
  for (const StoredTensor& tensor : tensors) entries.push_back(tensor.entry);
  Tensor host;
  reclaim_weights(file);
  write_safetensors(file, entries, metadata, [&](size_t index) {
    host = download(tensors[index].value);
    return std::string_view(static_cast<const char*>(host.const_data_ptr()), host.nbytes());
  });
}

ModelDescription read_description(const SafetensorsReader& reader) {
  return description_from(reader.metadata(), reader.file());
}

void refuse_mismatch(const fs::path& file, const std::string& cause) {
  fail(Failure::refused, "weights-mismatch", fmt::format("{} does not fit this model: {}", file.string(), cause),
       "use weights made for this model, or choose their model with --model", {.file = file});
}

Tensor read_numbers(const TensorFile& file, const TensorEntry& entry) {
  static const std::map<std::string, at::ScalarType> types{{"F32", at::kFloat},     {"F16", at::kHalf},
                                                           {"BF16", at::kBFloat16}, {"F64", at::kDouble},
                                                           {"I64", at::kLong},      {"I32", at::kInt}};
  if (!types.contains(entry.dtype)) refuse_mismatch(file.file(), fmt::format("its {} is {}", entry.name, entry.dtype));
  const Tensor host = at::empty(entry.shape, types.at(entry.dtype));
  file.read(entry, {static_cast<char*>(host.data_ptr()), host.nbytes()});
  return host;
}

Tensor read_floats(const TensorFile& file, const std::string& name, const std::vector<int64_t>& shape) {
  const TensorEntry* entry = file.find(name);
  if (entry == nullptr) refuse_mismatch(file.file(), fmt::format("it has no {}", name));
  if (entry->shape != shape || entry->dtype.find('F') == std::string::npos) {
    refuse_mismatch(file.file(), fmt::format("its {} is {} {}, where floats {} are needed", name, entry->dtype,
                                             entry->shape, shape));
  }
  const Tensor host = read_numbers(file, *entry);
  if (!std::isfinite(host.sum(at::kFloat).item<float>())) {
    fail(Failure::refused, "damaged-weights", fmt::format("{} holds NaN or infinity in {}", file.file().string(), name),
         "use weights from before their run diverged", {.file = file.file()});
  }
  return host;
}

void load_tensors(const TensorFile& file, const std::vector<StoredTensor>& tensors) {
  for (const auto& [wanted, value] : tensors)
    value.copy_(read_floats(file, wanted.name, wanted.shape).view(value.sizes()));
}

}  // namespace lanner
