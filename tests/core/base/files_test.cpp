#include "lanner/base/files.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>

#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

using support::ScratchFolder;
using support::thrown_by;

auto file_count(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST(Files, WritesAnyBytesAndMakesFolders) {
  const ScratchFolder folder;
  const std::string bytes("a\0\r\n\xff", 5);
  write_file(folder / "new/deep/file", bytes);
  EXPECT_EQ(read_file(folder / "new/deep/file"), bytes);
}

TEST(Files, FailuresNameTheFile) {
  const ScratchFolder folder;
  const Diagnostic missing = thrown_by([&] { read_file(folder / "absent"); });
  EXPECT_EQ(missing.code, "unreadable-file");
  EXPECT_EQ(missing.examples.at(0).file, folder / "absent");
  EXPECT_EQ(thrown_by([&] { read_file(folder.path()); }).code, "unreadable-file");
  write_file(folder / "plain", "");
  EXPECT_EQ(thrown_by([&] { write_file(folder / "plain/below", ""); }).code, "cannot-write");
}

TEST(AtomicFile, WithoutCommitTheOldFileStays) {
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  AtomicFile(folder / "file").write("new");
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(file_count(folder.path()), 1);
}

TEST(AtomicFile, WritingGoesOnAtTheEndAfterAnOverwrite) {
  const ScratchFolder folder;
  AtomicFile file(folder / "file");
  file.write("abcd");
  file.overwrite(1, "XY");
  file.write("e");
  file.commit();
  EXPECT_EQ(read_file(folder / "file"), "aXYde");
}

TEST(AtomicFile, AFullDiskKeepsTheOldFile) {
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const Diagnostic full = thrown_by([&] { write_file(folder / "file", std::string(1000, 'x')); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_EQ(full.code, "disk-full");
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(file_count(folder.path()), 1);
}

TEST(AtomicFile, OnlyLeftoversAreSweptUp) {
  const ScratchFolder folder;
  write_file(folder / "notes.partial", "the user's");
  const AtomicFile abandoned(folder / "file");
  remove_partial_files(folder.path());
  EXPECT_FALSE(fs::exists(abandoned.partial_file()));
  EXPECT_TRUE(fs::exists(folder / "notes.partial"));
}

}  // namespace
}  // namespace lanner
