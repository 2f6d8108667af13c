#include "lanner/base/cache.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <mutex>

namespace lanner {
namespace {

/// All that Lanner keeps at the top of its cache.
constexpr std::array<std::string_view, 9> cache_parts{"checked-images", "embedded", "features", "fonts",  "labelling",
                                                      "masks",          "tiles",    "unpacked", "weights"};
constexpr fs::perms others_rights = fs::perms::group_all | fs::perms::others_all;

fs::path named_cache_folder() {
  if (auto own = environment_variable("LANNER_CACHE"); !own.empty()) return own;
  if (const auto xdg = environment_variable("XDG_CACHE_HOME"); !xdg.empty()) return fs::path(xdg) / "lanner";
  return fs::path(environment_variable("HOME")) / ".cache" / "lanner";
}

bool is_open_to_others(const fs::path& folder) {
  std::error_code absent;
  const fs::file_status status = fs::status(folder, absent);
  return fs::is_directory(status) && (status.permissions() & others_rights) != fs::perms::none;
}

void close_to_others(const fs::path& folder) {
  if (std::error_code not_its_owner; is_open_to_others(folder))
    fs::permissions(folder, others_rights, fs::perm_options::remove, not_its_owner);
}

/// $LANNER_CACHE may name a folder that has other uses, such as /tmp.
bool has_other_uses(const fs::path& folder) {
  if (environment_variable("LANNER_CACHE").empty()) return false;
  std::error_code error;
  return (fs::status(folder, error).permissions() & fs::perms::sticky_bit) != fs::perms::none ||
         std::any_of(fs::directory_iterator(folder, error), {}, [](const fs::path& entry) {
           return std::ranges::count(cache_parts, entry.filename().native()) == 0;
         });
}

/// Absolute, through its links, and with no slash at its end.
fs::path real_folder(const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(folder, error), error);
  return real.has_filename() ? real : real.parent_path();
}

/// The top of the cache and the part of it that `folder` is in, if it is in one.
void make_private_levels(const fs::path& folder) {
  const fs::path top = real_folder(named_cache_folder());
  const fs::path below = real_folder(folder).lexically_relative(top);
  if (below.empty() || std::ranges::count(cache_parts, below.begin()->native()) == 0) return;
  std::error_code the_caller_reports_it;
  fs::create_directories(top.parent_path(), the_caller_reports_it);
  for (const fs::path& level : {top, top / *below.begin()}) ::mkdir(level.c_str(), 0700);
}

std::string seal_of(std::string_view bytes) { return fmt::format("\nLanner seal 1 {:.16}\n", sha256(bytes)); }

std::recursive_mutex remakers_mutex;  ///< a tile's picture may be of an archive, and so have to be made again first
std::map<std::string, std::function<void()>> remakers;

}  // namespace

fs::path cache_folder() {
  fs::path folder = named_cache_folder();
  if (!is_open_to_others(folder)) return folder;
  if (!has_other_uses(folder)) close_to_others(folder);
  for (const std::string_view part : cache_parts) close_to_others(folder / part);
  return folder;
}

void make_folder(const fs::path& folder, const fs::path& file) {
  std::error_code error;
  if (folder.empty() || fs::is_directory(folder, error)) return;
  make_private_levels(folder);
  if (fs::create_directories(folder, error); error) fail_to_write(file.empty() ? folder : file, error.value());
}

void write_sealed(const fs::path& file, std::string_view bytes) {
  write_file(file, std::string(bytes) + seal_of(bytes));
}

std::optional<std::string> read_sealed(const fs::path& file) {
  std::error_code error;
  const size_t size = fs::file_size(file, error);
  const size_t seal_bytes = seal_of("").size();
  if (error || size < seal_bytes) return std::nullopt;
  std::string bytes(size, '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  if (!bytes.ends_with(seal_of(std::string_view(bytes).substr(0, size - seal_bytes)))) return std::nullopt;
  bytes.resize(size - seal_bytes);
  return bytes;
}

void add_remaker(const fs::path& cached, std::function<void()> remake) {
  const std::scoped_lock lock(remakers_mutex);
  remakers[cached] = std::move(remake);
}

bool remake_cached(const fs::path& file, const std::function<bool()>& is_sound) {
  const std::scoped_lock lock(remakers_mutex);
  for (fs::path path = file; path.has_relative_path(); path = path.parent_path()) {
    const auto found = remakers.find(path);
    if (found == remakers.end()) continue;
    if (!is_sound()) found->second();
    return true;
  }
  return false;
}

}  // namespace lanner
