#include "lanner/base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "lanner/base/cache.h"

namespace lanner {
namespace {

constexpr std::string_view partial_extension = ".partial";

std::string reason(int error) { return std::generic_category().message(error); }

/// For a large file, page faults take longer than reading does.
void ask_for_huge_pages(std::string& bytes) {
  constexpr size_t huge_page = size_t{2} << 20;
  void* start = bytes.data();
  size_t room = bytes.capacity();
  if (std::align(huge_page, 4 * huge_page, start, room) != nullptr)
    ::madvise(start, room / huge_page * huge_page, MADV_HUGEPAGE);
}

}  // namespace

void fail_to_read(const fs::path& file, int error) {
  const Diagnostic diagnostic{.code = "unreadable-file",
                              .message = fmt::format("cannot read {}: {}", file.string(), reason(error)),
                              .help = "check the path and its permissions",
                              .examples = {{.file = file}}};
  throw ReadError(diagnostic, {error, std::generic_category()});
}

void Descriptor::reset(int number) {
  if (const int old = std::exchange(number_, number); old >= 0) ::close(old);
}

Descriptor open_to_read(const fs::path& file) {
  // O_NONBLOCK keeps a named pipe from hanging the call, and means nothing for a plain file.
  if (const int number = ::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); number >= 0)
    return Descriptor(number);
  fail_to_read(file, errno);
}

Descriptor open_to_write(const fs::path& file, int flags) {
  if (const int number = ::open(file.c_str(), flags | O_CREAT | O_CLOEXEC, 0666); number >= 0)
    return Descriptor(number);
  fail_to_write(file, errno);
}

std::string read_file(const fs::path& file) {
  std::error_code error;
  const auto is_there = [&] { return fs::exists(fs::symlink_status(file, error)); };
  if (!is_there()) remake_cached(file, is_there);
  std::string bytes;
  if (const auto size = fs::file_size(file, error); !error) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"), std::fclose);
    bytes.reserve(size + 64);  // a JSON parser reads a little past the end, and would copy it all for that
    ask_for_huge_pages(bytes);
    bytes.resize(size);
    if (stream) bytes.resize(std::fread(bytes.data(), 1, size, stream.get()));
    if (!stream || std::ferror(stream.get()) != 0) error.assign(errno, std::generic_category());
  }
  if (error) fail_to_read(file, error.value());
  return bytes;
}

AtomicFile::AtomicFile(fs::path target)
    : target_(std::move(target)),
      partial_(target_.parent_path() / fmt::format(".{}.{}{}", ::syscall(SYS_gettid),
                                                   target_.filename().string().substr(0, 200), partial_extension)) {
  make_folder(target_.parent_path(), target_);
  descriptor_.reset(::open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (descriptor_.get() < 0) fail_to_write(target_, errno);
}

AtomicFile::~AtomicFile() {
  if (descriptor_.get() >= 0) ::unlink(partial_.c_str());
}

void write_all(int descriptor, std::string_view bytes, const fs::path& file) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to_write(file, errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::write(std::string_view bytes) { write_all(descriptor_.get(), bytes, target_); }

void AtomicFile::overwrite(int64_t offset, std::string_view bytes) {
  if (::lseek(descriptor_.get(), offset, SEEK_SET) < 0) fail_to_write(target_, errno);
  write(bytes);
  if (::lseek(descriptor_.get(), 0, SEEK_END) < 0) fail_to_write(target_, errno);
}

void AtomicFile::commit() {
  if (::fsync(descriptor_.get()) != 0 || ::rename(partial_.c_str(), target_.c_str()) != 0)
    fail_to_write(target_, errno);
  descriptor_.reset();
}

MappedFile::MappedFile(const fs::path& file) {
  const Descriptor descriptor = open_to_read(file);
  std::error_code error;
  const size_t size = fs::file_size(file, error);
  void* start = error || size == 0 ? nullptr : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (error || start == MAP_FAILED) fail_to_read(file, error ? error.value() : errno);
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const { ::madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED); }

void fail_to_write(const fs::path& file, int error) {
  const std::string message = fmt::format("cannot write {}: {}", file.string(), reason(error));
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
    fail(Failure::machine, "disk-full", message, "free some space there, then run the same command again",
         {.file = file});
  }
  fail(Failure::refused, "cannot-write", message, "choose a folder that you may write to", {.file = file});
}

void write_file(const fs::path& file, std::string_view bytes) {
  AtomicFile output(file);
  output.write(bytes);
  output.commit();
}

std::string fitting_name(std::string stem, std::string_view ending) {
  size_t end = NAME_MAX - ending.size();
  while (end > 0 && end < stem.size() && (stem[end] & 0xc0) == 0x80) --end;  // within a character of UTF-8
  return stem.erase(std::min(end, stem.size())).append(ending);
}

void require_known_format(const fs::path& file, std::string_view version, int newest) {
  for (int known = 1; known <= newest; ++known) {
    if (version == std::to_string(known)) return;
  }
  fail(Failure::refused, "newer-format",
       fmt::format("{} has format version {:.20}, and this Lanner reads up to version {}", file.string(), version,
                   newest),
       "update Lanner", {.file = file});
}

void remove_partial_files(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& file = entry.path();
    const std::string name = file.stem();
    const size_t end = name.find_first_not_of("0123456789", 1);
    if (file.extension() == partial_extension && name.starts_with('.') && end > 1 && end < name.size() &&
        name[end] == '.')
      fs::remove(file, ignored);
  }
}

std::string environment_variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr);
}

void Sha256::add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Sha256::finish() {
  std::array<unsigned char, 32> digest{};
  const Sha256 copy;
  EVP_MD_CTX_copy_ex(copy.context_.get(), context_.get());
  EVP_DigestFinal_ex(copy.context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

}  // namespace lanner
