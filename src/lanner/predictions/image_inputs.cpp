#include "lanner/predictions/image_inputs.h"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "lanner/base/ownership.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/video/file_kind.h"
#include "lanner/video/stream.h"

namespace lanner {
namespace {

bool is_moving(InputKind kind) { return kind == InputKind::video || kind == InputKind::pages; }

/// False for a file that cannot be read, whose error is told when its turn comes.
bool is_of_kind(const fs::path& file, bool (*test)(InputKind)) {
  try {
    return test(kind_of(file));
  } catch (const Error& error) {
    if (error.failure() == Failure::machine && !is_image_name(file)) throw;
    return false;
  }
}

/// Lists folders, and keeps count of what it does not take.
class FolderSearch {
 public:
  FolderSearch(fs::path out, bool with_videos) : out_(std::move(out)), with_videos_(with_videos) {}

  std::vector<Input> inputs_below(const fs::path& folder) {
    std::vector<Input> found;
    entered_.clear();
    search(folder, "", found);
    return found;
  }

  /// Notes are for what no one would expect to be looked at.
  void tell(const Observer& observer) const {
    for (Diagnostic one : {surprising_, expected_}) {
      one.code = "passed-over";
      one.message =
          fmt::format("passed over {} {}", count_of(one.count, "file or folder", "files or folders"), one.message);
      if (one.count > 0) observer.diagnostic(one);
    }
  }

 private:
  static void pass_over(Diagnostic& kind, const fs::path& file, std::string reason) {
    if (kind.count++ < 20) kind.examples.push_back({.file = file, .excerpt = std::move(reason)});
  }

  void search(const fs::path& folder, const fs::path& name, std::vector<Input>& found) {
    std::error_code error;
    if (!entered_.insert(fs::canonical(folder, error)).second) return;
    std::vector<Input> entries;
    for (const fs::path& entry : fs::directory_iterator(folder, error))
      entries.push_back({entry, name / entry.filename()});
    if (error) pass_over(surprising_, folder, error.message());
    std::ranges::sort(entries, comes_before);
    const bool is_out = fs::equivalent(folder, out_, error);
    for (const Input& entry : entries) {
      if (entry.file.filename() == ledger_name) continue;
      if (is_out && (is_drafts_folder(entry.file) || lanner_wrote(entry.file))) continue;
      if (entry.file.filename().native().starts_with('.')) {
        pass_over(expected_, entry.file, "hidden");
      } else if (fs::is_directory(entry.file, error)) {
        search(entry.file, entry.name, found);
      } else {
        consider(entry, found);
      }
    }
  }

  void consider(Input entry, std::vector<Input>& found) {
    if (lanner_wrote(entry.file)) return pass_over(expected_, entry.file, "written by Lanner");
    InputKind kind = InputKind::image;
    try {
      kind = kind_of(entry.file);
    } catch (const Error& error) {
      // An image that cannot be read is an error, which is told when its turn comes.
      if (!is_image_name(entry.file)) return pass_over(surprising_, entry.file, error.what());
    }
    entry.has_frames = is_moving(kind);
    if (kind == InputKind::text) return pass_over(expected_, entry.file, "text");
    if (kind == InputKind::unknown) return pass_over(surprising_, entry.file, "neither a picture nor a video");
    if (entry.has_frames && !with_videos_)
      return pass_over(surprising_, entry.file, "has frames, and only still pictures are taken");
    found.push_back(std::move(entry));
  }

  fs::path out_;
  bool with_videos_;
  std::set<fs::path> entered_;  ///< since links may lead in a circle
  Diagnostic surprising_{.severity = Severity::warning,
                         .count = 0,
                         .message = "that cannot be looked at",
                         .help = "if one is a picture or a video, give it by its own name to learn more"};
  Diagnostic expected_{.severity = Severity::note, .count = 0, .message = "of text, hidden or Lanner's own"};
};

}  // namespace

bool has_frames(const fs::path& source) { return is_stream_name(source) || is_of_kind(source, is_moving); }

bool comes_before(const Input& a, const Input& b) { return ::strverscmp(a.file.c_str(), b.file.c_str()) < 0; }

std::vector<Input> images_among(const std::vector<fs::path>& inputs, const fs::path& out, const Observer& observer,
                                bool with_videos) {
  std::vector<Input> files;
  FolderSearch search(out, with_videos);
  for (const fs::path& input : inputs) {
    if (std::error_code absent; is_stream_name(input) || !fs::is_directory(input, absent)) {
      // What is no picture goes to ffmpeg, which can say what is wrong with it.
      const auto is_no_picture = [](InputKind kind) { return kind != InputKind::image; };
      files.push_back(
          {input, input.filename(), with_videos && (is_stream_name(input) || is_of_kind(input, is_no_picture))});
      continue;
    }
    const std::vector<Input> below = search.inputs_below(input);
    if (below.empty()) {
      search.tell(observer);
      fail(Failure::refused, "no-images", fmt::format("there are no images in {}", input.string()),
           "give images, or folders of them", {.file = input});
    }
    files.insert(files.end(), below.begin(), below.end());
  }
  search.tell(observer);
  return files;
}

}  // namespace lanner
