#include "lanner/archive/safetensors_header.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

namespace lanner {
namespace {

// Sorted keys: the ordered kind takes quadratic time over thousands of tensors.
using SortedJson = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";
constexpr int deepest_nesting = 3;

struct PlacedEntry {
  TensorEntry entry;
  std::pair<int64_t, int64_t> offsets;
};

PlacedEntry decode_entry(const std::string& name, const SortedJson& value) {
  const auto integers = [&](const char* key) {
    const SortedJson& list = value.at(key);
    if (list.is_array() &&
        std::all_of(list.begin(), list.end(), [](auto& item) { return item.is_number_unsigned(); })) {
      return list.get<std::vector<int64_t>>();
    }
    throw std::invalid_argument(fmt::format("\"{}\" of {:.100} is not a list of whole numbers", key, name));
  };
  TensorEntry entry{name, value.at("dtype").get<std::string>(), integers("shape")};
  const auto offsets = integers("data_offsets");
  const int64_t size = byte_size(entry);
  if (size < 0) {
    throw std::invalid_argument(
        fmt::format("{:.100} has an unknown type ({:.20}) or too large a shape", name, entry.dtype));
  }
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] || offsets[1] - offsets[0] != size) {
    throw std::invalid_argument(fmt::format("the offsets of {:.100} do not fit its shape", name));
  }
  return {std::move(entry), {offsets[0], offsets[1]}};
}

SortedJson parse_shallow(std::string_view json) {
  return SortedJson::parse(json, [](int depth, SortedJson::parse_event_t, SortedJson&) {
    if (depth > deepest_nesting) throw std::invalid_argument("its header is nested too deeply");
    return true;
  });
}

}  // namespace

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

std::string encode_header(const SafetensorsHeader& header) {
  SortedJson json = {{metadata_key, header.metadata}};
  int64_t offset = 0;
  for (const TensorEntry& entry : header.entries) {
    const int64_t size = byte_size(entry);
    if (size < 0 || json.contains(entry.name)) throw std::invalid_argument("cannot store the tensor " + entry.name);
    json[entry.name] = {{"dtype", entry.dtype}, {"shape", entry.shape}, {"data_offsets", {offset, offset + size}}};
    offset += size;
  }
  std::string text = json.dump(-1, ' ', false, SortedJson::error_handler_t::replace);
  text.append(-text.size() % 8, ' ');
  static_assert(std::endian::native == std::endian::little);
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  return std::string(length.begin(), length.end()) + text;
}

SafetensorsHeader decode_header(std::string_view json) {
  SafetensorsHeader header;
  std::vector<PlacedEntry> placed;
  try {
    const SortedJson document = parse_shallow(json);
    for (const auto& [name, value] : document.get_ref<const SortedJson::object_t&>()) {
      if (name != metadata_key) {
        placed.push_back(decode_entry(name, value));
      } else if (!value.is_null()) {
        header.metadata = value.get<Metadata>();
      }
    }
  } catch (const SortedJson::exception&) {
    throw std::invalid_argument("its header is not a list of tensors in JSON");
  }
  std::ranges::stable_sort(placed, {}, &PlacedEntry::offsets);
  int64_t end = 0;
  for (auto& [entry, offsets] : placed) {
    if (offsets.first != end) {
      throw std::invalid_argument(fmt::format("{:.100} does not start where the tensor before it ends", entry.name));
    }
    end = offsets.second;
    header.entries.push_back(std::move(entry));
  }
  return header;
}

}  // namespace lanner
