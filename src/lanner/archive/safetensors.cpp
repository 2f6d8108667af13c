#include "lanner/archive/safetensors.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/base/ownership.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

/// The JSON at the start of a safetensors file. Offsets are implied, since the tensors follow each other without gaps.
struct SafetensorsHeader {
  std::vector<TensorEntry> entries;
  Metadata metadata;
};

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

/// The first bytes of the file: the JSON's length, then the JSON, padded to a multiple of 8 bytes.
/// Throws std::invalid_argument for a repeated name or an entry with no size.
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

/// Reads the JSON alone. Throws std::invalid_argument, saying what is wrong.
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

// The checksum is the SHA-256 of the whole file, with zeros in place of its own digits.
constexpr const char* checksum_key = "lanner_sha256";
constexpr size_t checksum_digits = 64;
constexpr int64_t length_bytes = 8;

/// Where `digits` stand in a header that we wrote. A quote inside a JSON string is escaped, so no text can pose as it.
size_t checksum_position(std::string_view header, std::string_view digits) {
  const std::string key = fmt::format("\"{}\":\"", checksum_key);
  const size_t position = header.find(key + std::string(digits));
  return position == std::string_view::npos ? position : position + key.size();
}

[[noreturn]] void fail_foreign(const fs::path& file, std::string_view cause) {
  fail(Failure::refused, "not-safetensors", fmt::format("{} is not a safetensors file: {}", file.string(), cause),
       "give a .safetensors, .pth, .pt or .pkl file, such as best.safetensors from a run folder", {.file = file});
}

std::string_view describe_foreign(std::string_view start) {
  if (start.starts_with("version h")) return "it is a Git LFS pointer, whose content was never fetched";
  if (start.starts_with("PK") || start.starts_with("\x80")) return "it looks like a PyTorch pickle or a zip archive";
  if (start.starts_with('<')) return "it looks like a web page";
  return "it does not start with a header";
}

}  // namespace

void write_safetensors(const fs::path& file, const std::vector<TensorEntry>& entries, const Metadata& metadata,
                       const std::function<std::string_view(size_t index)>& bytes_of) {
  const std::string zeros(checksum_digits, '0');
  SafetensorsHeader header{entries, metadata};
  header.metadata[checksum_key] = zeros;
  const std::string start = encode_header(header);
  if (std::ssize(start) - length_bytes > SafetensorsReader::largest_header_bytes) {
    throw std::invalid_argument("the safetensors header is too large to be read back");
  }

  OutputFile output(file);
  Sha256 hash;
  output.write(start);
  hash.add(start);
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string_view bytes = bytes_of(i);
    if (std::ssize(bytes) != byte_size(entries[i])) throw std::invalid_argument("wrong size for " + entries[i].name);
    output.write(bytes);
    hash.add(bytes);
  }
  output.overwrite(static_cast<int64_t>(checksum_position(start, zeros)), hash.finish());
  output.commit();
}

SafetensorsReader::SafetensorsReader(fs::path path) : TensorFile(std::move(path)), descriptor_(open_to_read(file())) {
  struct stat status{};
  if (::fstat(descriptor_.get(), &status) != 0) fail_to_read(file(), errno);
  const int64_t file_bytes = status.st_size;
  if (file_bytes <= length_bytes) fail_damaged(fmt::format("it holds only {}", count_of(file_bytes, "byte")));

  std::array<char, length_bytes> length{};
  char first = 0;
  read_at(0, length);
  read_at(length_bytes, {&first, 1});
  if (first != '{') fail_foreign(file(), describe_foreign(std::string(length.begin(), length.end()) + first));
  const auto json_bytes = std::bit_cast<uint64_t>(length);
  if (json_bytes > largest_header_bytes) {
    fail_foreign(file(), fmt::format("its header would be over the limit of {}", format_bytes(largest_header_bytes)));
  }
  std::string json(json_bytes, '\0');
  read_at(length_bytes, json);

  try {
    auto header = decode_header(json);
    for (TensorEntry& entry : header.entries) add(std::move(entry));
    metadata_ = std::move(header.metadata);
  } catch (const std::invalid_argument& error) {
    fail_damaged(error.what());
  }
  if (auto checksum = metadata_.extract(checksum_key)) checksum_ = std::move(checksum.mapped());

  offsets_.push_back(length_bytes + std::ssize(json));
  for (const TensorEntry& entry : entries()) {
    if (byte_size(entry) > file_bytes - offsets_.back()) {
      fail_damaged(fmt::format("it is cut short, in the tensor {:.100}", entry.name));
    }
    offsets_.push_back(offsets_.back() + byte_size(entry));
  }
  if (offsets_.back() < file_bytes) {
    fail_damaged(fmt::format("it has {} after the last tensor", format_bytes(file_bytes - offsets_.back())));
  }
}

void SafetensorsReader::read(const TensorEntry& entry, std::span<char> buffer) const {
  const size_t index = index_of(entry);
  if (std::ssize(buffer) != offsets_[index + 1] - offsets_[index]) {
    throw std::invalid_argument("wrong buffer size for " + entry.name);
  }
  read_at(offsets_[index], buffer);
}

bool SafetensorsReader::verify() const {
  if (checksum_.empty()) return false;
  std::string buffer(offsets_.front(), '\0');
  read_at(0, buffer);
  const size_t position = checksum_position(buffer, checksum_);
  if (position != std::string::npos) buffer.replace(position, checksum_.size(), checksum_digits, '0');
  Sha256 hash;
  hash.add(buffer);
  for (int64_t offset = offsets_.front(); offset < offsets_.back(); offset += std::ssize(buffer)) {
    buffer.resize(std::min(mebibyte, offsets_.back() - offset));
    read_at(offset, buffer);
    hash.add(buffer);
  }
  if (hash.finish() != checksum_) {
    fail(Failure::refused, "damaged-weights",
         fmt::format("{} is damaged: it does not match its checksum", file().string()),
         fmt::format("copy it again; if you edited it on purpose, remove {} from its metadata", checksum_key),
         {.file = file()});
  }
  return true;
}

void SafetensorsReader::read_at(int64_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const ssize_t count = ::pread(descriptor_.get(), buffer.data(), buffer.size(), offset);
    if (count == 0) fail_damaged("it is cut short");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(file(), errno);
    buffer = buffer.subspan(count);
    offset += count;
  }
}

}  // namespace lanner
