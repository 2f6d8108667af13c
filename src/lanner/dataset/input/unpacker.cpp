#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <clocale>
#include <fstream>
#include <optional>

#include "lanner/base/cache.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/tar_stream.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/input/unpack.h"

namespace lanner {
namespace {

class Unpacker {
 public:
  Unpacker(const fs::path& file, const fs::path& folder, const Observer& observer)
      : file_(file),
        folder_(folder),
        observer_(observer),
        file_bytes_(static_cast<int64_t>(fs::file_size(file))),
        most_bytes_(std::clamp(limits::unpacked_ratio * file_bytes_, gibibyte, limits::unpacked_bytes)) {}
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() {
    ::archive_read_free(reader_);
    ::uselocale(callers_locale_);
    if (utf8_ != nullptr) ::freelocale(utf8_);
  }

  void run() {
    if (!open_tar() && !open_zip()) refuse_damage("");
    make_folder(folder_);
    archive_entry* entry = nullptr;
    for (int64_t count = 1, status = 0; (status = ::archive_read_next_header(reader_, &entry)) != ARCHIVE_EOF;
         ++count) {
      if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY || ::archive_entry_pathname(entry) == nullptr)
        refuse_damage("");
      limits::require_within(count, limits::archive_entries, "files", file_);
      take(entry);
      if (count % 100 == 0) report_progress();
    }
    if (tar_) tar_->expect_end_at(::archive_read_header_position(reader_));
    if (tar_ && !tar_->error().empty()) refuse_damage("");
    for (const Link& link : links_) make(link);
    // Only now is it known where a link through other links ends.
    for (const Link& link : links_) require_inside(link.path, link.name);
    observer_.progress({.task = "unpacking", .fraction = 1});
  }

 private:
  struct Link {
    std::string name;
    fs::path path;
    fs::path target;
    bool is_hard;
  };

  bool open_tar() {
    const auto read = [](archive* /*reader*/, void* source, const void** start) -> la_ssize_t {
      auto& tar = *static_cast<TarStream*>(source);
      const std::string_view piece = tar.next();
      *start = piece.data();
      return tar.error().empty() ? std::ssize(piece) : ARCHIVE_FATAL;
    };
    ::archive_read_support_format_tar(reader_);
    return ::archive_read_open(reader_, &tar_.emplace(file_), nullptr, read, nullptr) == ARCHIVE_OK;
  }

  bool open_zip() {
    ::archive_read_free(std::exchange(reader_, ::archive_read_new()));
    ::archive_read_support_format_zip_seekable(reader_);
    if (::archive_read_open_filename(reader_, file_.c_str(), mebibyte) != ARCHIVE_OK) return false;
    tar_.reset();
    return true;
  }

  [[noreturn]] void refuse_damage(const std::string& name) const {
    const char* reason = tar_ && !tar_->error().empty() ? tar_->error().c_str() : ::archive_error_string(reader_);
    fail(
        Failure::refused, "bad-archive", fmt::format("cannot unpack {}", file_.string()),
        "download it again; or unpack it yourself, as a password or another kind of archive needs, and name the folder",
        {.file = file_,
         .record = excerpt_of(name),
         .excerpt = excerpt_of(reason != nullptr ? reason : "it is damaged")});
  }

  [[noreturn]] void refuse_escape(const std::string& name) const {
    fail(Failure::refused, "unsafe-archive",
         fmt::format("{} has a path that leads out of its own folder", file_.string()),
         "pack it again from inside the dataset's folder, with files in place of links",
         {.file = file_, .excerpt = excerpt_of(name)});
  }

  fs::path path_for(const std::string& name) const {
    const auto names = split_fields(name, "/\\");
    if (name.starts_with('/') || name.starts_with('\\') || std::ranges::count(names, "..") > 0) refuse_escape(name);
    limits::require_within(std::ssize(names), limits::nesting, "levels of folders", file_);
    fs::path path = folder_;
    for (const std::string_view one : names) {
      if (one != ".") path /= one;
    }
    return path;
  }

  void require_inside(const fs::path& path, const std::string& name) const {
    std::error_code error;
    if (!is_inside(fs::weakly_canonical(path, error), folder_)) refuse_escape(name);
  }

  void take(archive_entry* entry) {
    const std::string name = ::archive_entry_pathname(entry);
    const fs::path path = path_for(name);
    // Links come last, so that no file is written through one.
    if (const char* first = ::archive_entry_hardlink(entry)) {
      links_.push_back({name, path, path_for(first), true});
    } else if (const char* target = ::archive_entry_symlink(entry)) {
      links_.push_back({name, path, target, false});
    } else if (::archive_entry_filetype(entry) == AE_IFREG && !name.ends_with('\\')) {
      require_room(bytes_ + std::clamp<int64_t>(::archive_entry_size(entry), 0, most_bytes_ + 1));
      write(name, path);
    }
  }

  void require_room(int64_t bytes) const { limits::require_within(bytes, most_bytes_, "bytes when unpacked", file_); }

  void write(const std::string& name, const fs::path& path) {
    make_folder(path.parent_path());
    std::ofstream output(path, std::ios::binary);
    for (int64_t count = 0; output && (count = ::archive_read_data(reader_, buffer_.data(), buffer_.size())) != 0;) {
      if (count < 0) refuse_damage(name);
      require_room(bytes_ += count);
      output.write(buffer_.data(), count);
    }
    if (!output.flush()) fail_to_write(path, errno);
  }

  void make(const Link& link) const {
    require_inside(link.path.parent_path(), link.name);
    require_inside(link.path.parent_path() / link.target, link.name);
    make_folder(link.path.parent_path());
    std::error_code error;
    link.is_hard ? fs::create_hard_link(link.target, link.path, error)
                 : fs::create_symlink(link.target, link.path, error);
    if (error && link.target != link.path) refuse_damage(link.name);
  }

  void report_progress() const {
    stop_if_asked(observer_);
    const int64_t done = tar_ ? tar_->file_bytes_read() : ::archive_filter_bytes(reader_, -1);
    const double share = static_cast<double>(done) / static_cast<double>(file_bytes_);
    observer_.progress({.task = "unpacking", .fraction = std::min(share, 0.99), .detail = format_bytes(bytes_)});
  }

  const fs::path& file_;
  const fs::path& folder_;
  const Observer& observer_;
  int64_t file_bytes_;
  int64_t most_bytes_;
  int64_t bytes_ = 0;
  // libarchive gives names in the thread's locale.
  locale_t utf8_ = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t callers_locale_ = ::uselocale(utf8_);
  std::optional<TarStream> tar_;  ///< unless it is a zip file
  archive* reader_ = ::archive_read_new();
  std::string buffer_ = std::string(256 * kibibyte, '\0');
  std::vector<Link> links_;
};

}  // namespace

void unpack_into(const fs::path& archive, const fs::path& folder, const Observer& observer) {
  Unpacker(archive, folder, observer).run();
}

}  // namespace lanner
