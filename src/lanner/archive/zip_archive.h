#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace lanner {

/// A zip archive in memory. Throws std::invalid_argument with the cause.
class ZipArchive {
 public:
  /// The bytes must outlive it.
  explicit ZipArchive(std::string_view bytes);

  std::vector<std::string> names() const;
  /// Checked against its CRC. Refuses a member that is many times the size of the whole archive.
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  uint64_t largest_member_bytes_;
};

}  // namespace lanner
