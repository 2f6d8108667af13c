#include "lanner/dataset/writers/writers.h"

#include <fmt/format.h>
#include <unistd.h>

#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/writers/output.h"

namespace lanner {
namespace {

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path) / "", error);
  if (error)
    fail(Failure::refused, "cannot-write", fmt::format("cannot write {}: {}", path.string(), error.message()),
         "choose another folder", {.file = path});
  return real.has_filename() ? real : real.parent_path();
}

/// Removes what was written unless it is kept.
class Staging {
 public:
  explicit Staging(fs::path target)
      : target_(std::move(target)),
        existed_(fs::exists(target_)),
        folder(target_ / fmt::format(".partial-{}", ::getpid())) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    if (!existed_) fs::remove(target_, ignored);  // only if it is still empty
  }

  void keep() const {
    for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder), {}))
      fs::rename(entry, target_ / entry.filename());
  }

 private:
  fs::path target_;
  bool existed_;

 public:
  const fs::path folder;
};

}  // namespace

void require_outside(const fs::path& folder, const fs::path& dataset) {
  if (!is_inside(real_path(folder), real_path(dataset))) return;
  fail(Failure::refused, "output-in-dataset",
       fmt::format("{} is inside the dataset, which Lanner never writes to", folder.string()),
       fmt::format("choose a folder outside {}", dataset.string()), {.file = folder});
}

void require_writable(std::string_view format, const fs::path& folder) {
  if (format != "coco" && format != "yolo" && format != "voc" && format != "labelme") {
    fail(Failure::usage, "bad-data-option", fmt::format("cannot write the format \"{}\"", format),
         "give one of coco, yolo, voc, labelme");
  }
  const fs::path real = real_path(folder);
  if (!fs::exists(real)) return;
  std::error_code error;
  bool is_empty = fs::is_directory(real);
  for (const auto& entry : fs::directory_iterator(real, error))
    is_empty &= entry.path().filename().native().starts_with(".partial-");
  if (is_empty) return;
  fail(Failure::refused, "output-not-empty",
       fmt::format("{} is there already, and is not an empty folder", folder.string()),
       "choose a new folder, or empty that one yourself", {.file = folder});
}

void write_dataset(const Dataset& dataset, std::string_view format, const fs::path& folder, const Observer& observer) {
  require_writable(format, folder);
  const Staging staging(real_path(folder));
  Output output(dataset, staging.folder, observer);
  (format == "coco" ? write_coco : format == "yolo" ? write_yolo : format == "voc" ? write_voc : write_labelme)(output);
  staging.keep();
  for (const Diagnostic& diagnostic : output.findings.diagnostics()) observer.diagnostic(diagnostic);
}

}  // namespace lanner
