#pragma once

#include <string>

#include "lanner/base/files.h"

struct archive;
struct gzFile_s;

namespace lanner {

/// A tar file's bytes, decompressed and checked. By itself, libarchive never compares gzip's CRC, stops before the
/// checksums that end the other kinds, and takes a tar file that is cut between two members for a whole one.
class TarStream {
 public:
  explicit TarStream(const fs::path& file);
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;
  ~TarStream();

  /// The next bytes, which last until the next call. None at the end, or after an error.
  std::string_view next();

  /// How far into the compressed file that is.
  int64_t file_bytes_read() const;

  /// Reads the rest, and expects nothing but the tar's end marker from this offset on.
  void expect_end_at(int64_t offset);

  /// What is wrong, if anything is.
  const std::string& error() const { return error_; }

 private:
  gzFile_s* gzip_ = nullptr;
  archive* other_ = nullptr;
  std::string buffer_;
  std::string error_;
  int64_t bytes_ = 0;
  int64_t end_of_data_ = 0;  ///< after which all has been zeros
};

}  // namespace lanner
