#include "lanner/base/ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <fstream>
#include <map>
#include <mutex>

#include "lanner/base/diagnostic.h"
#include "lanner/base/json.h"

// A ledger has a line of JSON for each change, and a name's last line counts. A line that a kill or a full disk has cut
// short is no JSON, and is passed over.

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fingerprint, bytes, sha256)

namespace {

constexpr int ledger_version = 1;

fs::path ledger_beside(const fs::path& file) { return file.parent_path() / ledger_name; }

/// JSON holds only UTF-8, so any other name is known by its digest, after a slash.
std::string ledger_key(const fs::path& file) {
  const std::string name = file.filename();
  return Json::parse(json_text(name)) == name ? name : "/" + sha256(name);
}

std::string ledger_line(const std::string& key, const std::vector<Fingerprint>& entry) {
  return json_text({{"format_version", ledger_version}, {"file", key}, {"written", entry}}, -1) + "\n";
}

/// A ledger as far as this process has read it.
struct LedgerIndex {
  std::map<std::string, std::vector<Fingerprint>> entries;
  size_t lines = 0;
  ino_t inode = 0;
  std::string last_line;
  int64_t last_line_offset = 0;
  bool ends_within_a_line = false;

  /// Reads what has been added. A file that is not the one read so far is read from its start.
  void catch_up(const fs::path& ledger) {
    struct stat status{};
    std::ifstream stream;
    if (::stat(ledger.c_str(), &status) == 0 && S_ISREG(status.st_mode)) stream.open(ledger, std::ios::binary);
    std::string line;
    if (lines == 0 || status.st_ino != inode || !std::getline(stream.seekg(last_line_offset), line) || stream.eof() ||
        line != last_line) {
      *this = {.inode = status.st_ino};
      stream.clear();
      stream.seekg(0);
    }
    for (line.clear(); std::getline(stream, line) && !stream.eof(); line.clear()) take(line);
    ends_within_a_line = !line.empty();
  }

  void take(const std::string& line) {
    if (lines++ > 0) last_line_offset += std::ssize(last_line) + 1;
    last_line = line;
    try {
      const Json json = Json::parse(line);
      if (json.at("format_version") == ledger_version)
        entries[json.at("file").get<std::string>()] = json.at("written").get<std::vector<Fingerprint>>();
    } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): its file counts as the user's
    }
  }
};

/// A ledger as it is now, for one thread at a time.
class CurrentIndex {
  static inline std::mutex mutex_;
  static inline std::map<fs::path, LedgerIndex> indices_;
  std::scoped_lock<std::mutex> lock_{mutex_};

 public:
  explicit CurrentIndex(const fs::path& ledger) : index(indices_[ledger]) { index.catch_up(ledger); }

  LedgerIndex& index;
};

/// A ledger that is open to be added to, which nobody else changes meanwhile.
class LockedLedger {
 public:
  explicit LockedLedger(fs::path ledger) : ledger_(std::move(ledger)) {
    // One that is read-only, or linked to another folder's as `cp -l` leaves it, gives way to a copy.
    if (!open_own() && replace_with_copy()) open_own();
  }
  ~LockedLedger() { close(); }

  bool is_open() const { return descriptor_.get() >= 0; }
  void append(std::string_view text) const { write_all(descriptor_.get(), text, ledger_); }

  void unlock_and_sync() const {
    ::flock(descriptor_.get(), LOCK_UN);
    if (::fdatasync(descriptor_.get()) != 0) fail_to_write(ledger_, errno);
  }

 private:
  bool open_own() {
    for (int tries = 0; tries < 100; ++tries, close()) {
      descriptor_.reset(
          ::open(ledger_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666));
      if (!is_open() && errno != EACCES && errno != ELOOP) fail_to_write(ledger_, errno);
      if (!is_open()) return false;
      while (::flock(descriptor_.get(), LOCK_EX) != 0 && errno == EINTR) {
      }
      struct stat opened{};
      struct stat named{};
      if (::fstat(descriptor_.get(), &opened) != 0 || ::stat(ledger_.c_str(), &named) != 0 ||
          named.st_ino != opened.st_ino)
        continue;  // it was compacted while this waited
      if (opened.st_nlink > 1) close();
      return is_open();
    }
    return false;
  }

  bool replace_with_copy() const {
    try {
      write_file(ledger_, read_file(ledger_));
      return true;
    } catch (const Error& error) {
      if (error.failure() == Failure::machine) throw;
      return false;
    }
  }

  void close() {
    if (is_open()) ::flock(descriptor_.get(), LOCK_UN);  // since a forked child may have the descriptor too
    descriptor_.reset();
  }

  fs::path ledger_;
  Descriptor descriptor_;
};

/// Each time that a ledger has doubled, it is written anew if most of it is of earlier versions and deleted files.
/// `line` is the change that is being made. Gives whether it was written.
bool compact(const fs::path& ledger, const LedgerIndex& index, std::string_view line) {
  if (index.lines < 256 || !std::has_single_bit(index.lines)) return false;
  std::string text;
  size_t kept = 0;
  for (const auto& [key, entry] : index.entries) {
    std::error_code error;
    if (!key.starts_with('/') && !fs::exists(ledger.parent_path() / key, error) && !error) continue;
    if (++kept > index.lines / 2) return false;
    text += ledger_line(key, entry);
  }
  write_file(ledger, text.append(line));
  return true;
}

}  // namespace

std::vector<Fingerprint> ledger_entry(const fs::path& file) {
  const fs::path ledger = ledger_beside(file);
  if (std::error_code absent; !fs::exists(ledger, absent)) return {};
  const CurrentIndex current(ledger);
  const auto found = current.index.entries.find(ledger_key(file));
  return found != current.index.entries.end() ? found->second : std::vector<Fingerprint>();
}

void enter_in_ledger(const fs::path& file, const std::vector<Fingerprint>& entry, Outlasts outlasts) {
  const fs::path ledger = ledger_beside(file);
  const LockedLedger locked(ledger);
  if (!locked.is_open()) return;
  const std::string key = ledger_key(file);
  const std::string line = ledger_line(key, entry);
  {
    const CurrentIndex current(ledger);
    const LedgerIndex& index = current.index;
    const auto found = index.entries.find(key);
    if ((found == index.entries.end() || found->second != entry) && !compact(ledger, index, line))
      locked.append((index.ends_within_a_line ? "\n" : "") + line);
  }
  if (outlasts == Outlasts::power_cut) locked.unlock_and_sync();
}

}  // namespace lanner
