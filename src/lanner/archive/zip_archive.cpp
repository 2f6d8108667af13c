#include "lanner/archive/zip_archive.h"

#include <fmt/format.h>
#include <zip.h>

#include <stdexcept>

namespace lanner {

ZipArchive::ZipArchive(std::string_view bytes)
    : archive_(nullptr, zip_discard), largest_member_bytes_(8 * bytes.size()) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  throw std::invalid_argument("it is cut short, or not a sound zip archive");
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> all;
  for (int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) all.emplace_back(name);
  }
  return all;
}

std::string ZipArchive::read(const std::string& name) const {
  zip_stat_t status;
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen(archive_.get(), name.c_str(), 0),
                                                                 zip_fclose);
  if (member && zip_stat(archive_.get(), name.c_str(), 0, &status) == 0 && status.size <= largest_member_bytes_) {
    std::string bytes(status.size, '\0');
    char past_end = 0;
    // The CRC is checked on reaching the end.
    if (zip_fread(member.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
        zip_fread(member.get(), &past_end, 1) == 0) {
      return bytes;
    }
  }
  throw std::invalid_argument(fmt::format("its member {:.100} is missing or unreadable", name));
}

}  // namespace lanner
