#include "lanner/base/file_digest.h"

#include <sys/stat.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <mutex>

#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr int64_t least_remembered_bytes = 8 * mebibyte;

std::mutex digests_mutex;
std::map<std::string, std::pair<FileStamp, std::string>> known_digests;

void remember(const fs::path& file, const FileStamp& stamp, const std::string& digest) {
  const std::scoped_lock lock(digests_mutex);
  if (stamp[0] >= least_remembered_bytes) known_digests[file] = {stamp, digest};
}

}  // namespace

FileStamp stamp_of(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {};
  return {status.st_size, static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino),
          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

std::string file_digest(const fs::path& file) {
  const FileStamp stamp = stamp_of(file);
  if (const std::scoped_lock lock(digests_mutex); known_digests.contains(file) && known_digests[file].first == stamp)
    return known_digests[file].second;
  std::ifstream stream(file, std::ios::binary);
  std::string piece(64 * kibibyte, '\0');
  Sha256 hash;
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hash.add(std::string_view(piece).substr(0, stream.gcount()));
  if (!stream.eof()) fail_to_read(file, errno);
  std::string digest = hash.finish();
  remember(file, stamp, digest);
  return digest;
}

void remember_digest(const fs::path& file, const std::string& digest) { remember(file, stamp_of(file), digest); }

}  // namespace lanner
