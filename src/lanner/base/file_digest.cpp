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

class KnownDigests {
 public:
  /// Empty where it is not known.
  std::string find(const fs::path& file, const FileStamp& stamp) {
    const std::scoped_lock lock(mutex_);
    const auto found = digests_.find(file);
    return found != digests_.end() && found->second.first == stamp ? found->second.second : "";
  }

  void add(const fs::path& file, const FileStamp& stamp, const std::string& digest) {
    const std::scoped_lock lock(mutex_);
    if (stamp[0] >= least_remembered_bytes) digests_[file] = {stamp, digest};
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<FileStamp, std::string>> digests_;
};

KnownDigests& known_digests() {
  static KnownDigests all;
  return all;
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
  if (std::string known = known_digests().find(file, stamp); !known.empty()) return known;
  std::ifstream stream(file, std::ios::binary);
  std::string piece(64 * kibibyte, '\0');
  Sha256 hash;
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hash.add(std::string_view(piece).substr(0, stream.gcount()));
  if (!stream.eof()) fail_to_read(file, errno);
  std::string digest = hash.finish();
  known_digests().add(file, stamp, digest);
  return digest;
}

void remember_digest(const fs::path& file, const std::string& digest) {
  known_digests().add(file, stamp_of(file), digest);
}

}  // namespace lanner
