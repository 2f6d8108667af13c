#include "lanner/archive/safetensors.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <utility>

#include "lanner/archive/safetensors_header.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/hash.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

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

  AtomicFile output(file);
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

// O_NONBLOCK keeps a named pipe from hanging the call, and means nothing for a plain file.
SafetensorsReader::Descriptor::Descriptor(const fs::path& file)
    : number(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (number < 0) fail_to_read(file, errno);
}

SafetensorsReader::Descriptor::Descriptor(Descriptor&& other) noexcept : number(std::exchange(other.number, -1)) {}

SafetensorsReader::Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

SafetensorsReader::SafetensorsReader(fs::path path) : TensorFile(std::move(path)), descriptor_(file()) {
  struct stat status{};
  if (::fstat(descriptor_.number, &status) != 0) fail_to_read(file(), errno);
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
    const ssize_t count = ::pread(descriptor_.number, buffer.data(), buffer.size(), offset);
    if (count == 0) fail_damaged("it is cut short");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(file(), errno);
    buffer = buffer.subspan(count);
    offset += count;
  }
}

}  // namespace lanner
