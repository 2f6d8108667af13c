#include "lanner/base/ownership.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

using support::ScratchFolder;
using support::thrown_by;

/// In place, as an editor may.
void change_first_byte(const fs::path& file) {
  const auto time = fs::last_write_time(file);
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary) << '!';
  fs::last_write_time(file, time);
}

pid_t start_child(const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  work();
  ::_exit(0);
}

int status_at_end(pid_t child) {
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

TEST(Ownership, AnOutputIsItsUsersOnceItIsEditedWhateverItsName) {
  const ScratchFolder folder;
  for (const char* name : {"a.json", "no suffix", "two\nlines", "latin-\xe9"}) {
    write_output(folder / name, "first");
    write_output(folder / name, "again");
    EXPECT_TRUE(lanner_wrote(folder / name));
    change_first_byte(folder / name);
    EXPECT_EQ(thrown_by([&] { write_output(folder / name, "third"); }).code, "not-lanners-file");
    remove_output(folder / name);
    EXPECT_EQ(read_file(folder / name), "!gain");
  }
}

TEST(Ownership, AnEditWhileTheNextVersionIsWrittenStays) {
  const ScratchFolder folder;
  write_output(folder / "a", "first");
  OutputFile next(folder / "a");
  next.write("again");
  change_first_byte(folder / "a");
  EXPECT_EQ(thrown_by([&] { next.commit(); }).code, "not-lanners-file");
  EXPECT_EQ(read_file(folder / "a"), "!irst");
}

TEST(Ownership, ItGoesWithTheFolderAndNotWithOneFile) {
  const ScratchFolder folder;
  write_output(folder / "out/a", "first");
  fs::copy(folder / "out", folder / "copied");
  fs::copy(folder / "out", folder / "linked", fs::copy_options::recursive | fs::copy_options::create_hard_links);
  for (const char* name : {"copied/a", "linked/a"}) write_output(folder / name, "again");
  EXPECT_TRUE(lanner_wrote(folder / "out/a"));
  fs::copy(folder / "out/a", folder / "out/kept");
  EXPECT_FALSE(lanner_wrote(folder / "out/kept"));
}

TEST(Ownership, ALedgerThatIsCutShortOrMadeAnewIsReadRightly) {
  const ScratchFolder folder;
  write_output(folder / "a", "first");
  std::ofstream(folder.path() / ledger_name, std::ios::app) << R"({"format_version":1,"file":"a","wri)";
  write_output(folder / "b", "first");
  EXPECT_TRUE(lanner_wrote(folder / "a") && lanner_wrote(folder / "b"));
  fs::remove(folder.path() / ledger_name);
  for (const char* name : {"c", "d", "e"}) write_output(folder / name, "first");
  EXPECT_FALSE(lanner_wrote(folder / "a"));
  EXPECT_TRUE(lanner_wrote(folder / "c"));
}

TEST(Ownership, ProcessesShareALedgerThatStaysShort) {
  const ScratchFolder folder;
  std::vector<pid_t> children;
  for (int child = 0; child < 3; ++child) {
    children.push_back(start_child([&] {
      GrowingOutput lines(folder / fmt::format("{}.lines", child));
      for (int i = 0; i < 1000; ++i) {
        lines.append("a line\n");
        if (i % 50 == 0) write_output(folder / fmt::format("{}-{}", child, i), "picture");
      }
    }));
  }
  for (const pid_t child : children) EXPECT_EQ(status_at_end(child), 0);
  EXPECT_EQ(std::count_if(fs::directory_iterator(folder.path()), {}, lanner_wrote), 3 * 21);
  EXPECT_LT(std::ranges::count(read_file(folder.path() / ledger_name), '\n'), 600);
}

TEST(Ownership, NoKillLeavesAFileThatIsNotLanners) {
  const ScratchFolder folder;
  for (int kill = 0; kill < 40; ++kill) {
    const pid_t child = start_child([&] {
      GrowingOutput lines(folder / "lines");
      for (int i = 0;; ++i) {
        write_output(folder / "whole", fmt::format("{} {}", kill, i));
        lines.append("8 bytes\n");
      }
    });
    ::usleep(2000 + 531 * kill);
    ::kill(child, SIGKILL);
    ASSERT_EQ(WTERMSIG(status_at_end(child)), SIGKILL);
    ASSERT_TRUE(may_replace(folder / "whole") && may_replace(folder / "lines"));
  }
}

TEST(Ownership, AFullDiskLeavesAGrowingFileAsItWas) {
  const ScratchFolder folder;
  GrowingOutput lines(folder / "lines");
  lines.append("a line\n");
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{2000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const Diagnostic full = thrown_by([&] { lines.append(std::string(3000, 'x')); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_EQ(full.code, "disk-full");
  EXPECT_EQ(read_file(folder / "lines"), "a line\n");
  EXPECT_TRUE(lanner_wrote(folder / "lines"));
}

TEST(Ownership, AGrowingFileThatIsEditedMeanwhileIsItsUsers) {
  const ScratchFolder folder;
  {
    GrowingOutput lines(folder / "lines");
    lines.append("one\n");
    change_first_byte(folder / "lines");
    lines.append("two\n");
  }
  EXPECT_EQ(thrown_by([&] { const GrowingOutput again(folder / "lines"); }).code, "not-lanners-file");
  EXPECT_EQ(read_file(folder / "lines"), "!ne\ntwo\n");
}

}  // namespace
}  // namespace lanner
