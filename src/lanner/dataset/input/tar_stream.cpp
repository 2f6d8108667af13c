#include "lanner/dataset/input/tar_stream.h"

#include <archive.h>
#include <zlib.h>

#include <fstream>

#include "lanner/base/units.h"

namespace lanner {
namespace {

bool starts_like_gzip(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return stream.get() == 0x1f && stream.get() == 0x8b;
}

std::string reason_in(archive* reader) {
  const char* reason = ::archive_error_string(reader);
  return reason != nullptr ? reason : "it is damaged";
}

}  // namespace

TarStream::TarStream(const fs::path& file) : buffer_(256 * kibibyte, '\0') {
  if (starts_like_gzip(file)) {
    gzip_ = ::gzopen(file.c_str(), "rbe");
    if (gzip_ == nullptr) error_ = "it cannot be opened";
    return;
  }
  other_ = ::archive_read_new();
  for (const auto support : {::archive_read_support_format_raw, ::archive_read_support_filter_bzip2,
                             ::archive_read_support_filter_xz, ::archive_read_support_filter_zstd})
    support(other_);
  archive_entry* whole = nullptr;
  if (::archive_read_open_filename(other_, file.c_str(), mebibyte) != ARCHIVE_OK ||
      ::archive_read_next_header(other_, &whole) != ARCHIVE_OK)
    error_ = reason_in(other_);
}

TarStream::~TarStream() {
  if (gzip_ != nullptr) ::gzclose(gzip_);
  ::archive_read_free(other_);
}

std::string_view TarStream::next() {
  if (!error_.empty()) return {};
  int64_t count = 0;
  if (gzip_ != nullptr) {
    count = ::gzread(gzip_, buffer_.data(), static_cast<unsigned>(buffer_.size()));
    int code = 0;
    const std::string_view reason = ::gzerror(gzip_, &code);  // after the file's name and a colon
    if (code != 0) error_ = "gzip:" + std::string(reason.substr(reason.rfind(':') + 1));
  } else if (count = ::archive_read_data(other_, buffer_.data(), buffer_.size()); count < 0) {
    error_ = reason_in(other_);
  }
  if (!error_.empty()) return {};
  const std::string_view piece(buffer_.data(), count);
  if (const size_t last = piece.find_last_not_of('\0'); last != std::string_view::npos)
    end_of_data_ = bytes_ + static_cast<int64_t>(last) + 1;
  bytes_ += count;
  return piece;
}

int64_t TarStream::file_bytes_read() const {
  return gzip_ != nullptr ? ::gzoffset(gzip_) : ::archive_filter_bytes(other_, -1);
}

void TarStream::expect_end_at(int64_t offset) {
  constexpr int64_t block_bytes = 512;
  constexpr int64_t most_padding = 256 * mebibyte;
  while (bytes_ <= offset + most_padding && !next().empty()) {
  }
  if (!error_.empty()) return;
  if (bytes_ < offset + block_bytes) error_ = "it is cut short: the tar has no end marker";
  if (end_of_data_ > offset || bytes_ > offset + most_padding)
    error_ = "it goes on after an end marker: a part is blank, or several were joined";
}

}  // namespace lanner
