#pragma once

#include <mutex>
#include <set>
#include <unordered_map>

#include "lanner/base/observer.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/labelling/picture.h"
#include "lanner/machine/process.h"

namespace lanner {

/// How good the quick model was after so many pictures.
struct CurvePoint {
  int64_t pictures = 0;
  double ap = 0;
};

/// The folder that is being labelled, and every picture that may go into it. Confirmed pictures are a LabelMe dataset
/// there, and all else is in a hidden folder. Each change is on disk when its call returns. One that throws, as with
/// `disk-full`, has changed nothing in memory, and can be made again.
/// Once other threads use it, callers hold `mutex`.
class Project {
 public:
  /// Makes the folder, or opens it and takes in what other programs have changed there.
  /// Throws `output-not-empty`, `folder-in-use`, `bad-label-folder` or `newer-format`.
  Project(const fs::path& folder, const Observer& observer);

  const fs::path& folder() const { return folder_; }
  static fs::path hidden_folder_of(const fs::path& folder) { return folder / labelling_name; }
  fs::path hidden_folder() const { return hidden_folder_of(folder_); }

  const std::vector<Class>& classes() const { return classes_; }
  /// Letter case aside.
  std::optional<int> class_called(std::string_view name) const;
  /// Replaces a class, or one past the last adds it. Throws `bad-class-name` if another has its name.
  void set_class(size_t index, Class own);
  /// The indices of another dataset's classes, which join the project's by name, as their points do.
  std::vector<int> join_classes(const std::vector<Class>& others);
  /// Another dataset's objects, with the project's classes and points.
  std::vector<Instance> adopted(std::vector<Instance> objects, std::span<const int> indices, Size image) const;

  PixelRange pixel_range() const { return pixel_range_; }
  void set_pixel_range(PixelRange range);
  const std::vector<CurvePoint>& curve() const { return curve_; }
  /// In place of those with as many pictures or more.
  void add_to_curve(CurvePoint point);

  /// None is ever removed or moved.
  const std::unordered_map<PictureId, Picture>& pictures() const { return pictures_; }
  /// Adds an untouched one, unless its id is known.
  void offer(Picture picture);
  /// The copy of a touched one, and else its source.
  fs::path file_of(const Picture& picture) const;
  /// An untouched picture is copied from `first`, which is what `examine` makes of it.
  void save(PictureId id, std::vector<Instance> objects, bool confirms, const Examined* first = nullptr);
  /// `audit` is the digest of the file that they come from. A picture that was confirmed with them keeps none.
  void set_remarks(PictureId id, std::vector<Remark> remarks, const std::string& audit);

  int64_t last_save() const { return last_save_; }
  /// How often the dataset has changed since the project was opened.
  int64_t changes() const { return changes_; }

  mutable std::mutex mutex;

 private:
  void read_settings();
  void write_settings(const std::vector<Class>& classes) const;
  void read_records();
  fs::path record_file(const Picture& picture) const;
  void write_record(const Picture& picture) const;
  void copy_in(Picture& picture, const Examined& first);
  fs::path label_file(const Picture& picture) const;
  /// Whether it has a label file that another program has changed.
  bool is_edited(const Picture& picture) const;
  /// Makes its label file say what its record does. There is one only for a confirmed picture.
  void publish(const Picture& picture) const;
  void reconcile(const Observer& observer);
  void take_edits(const std::map<fs::path, Picture*>& edited, const Observer& observer);

  fs::path folder_;
  std::optional<FolderLock> lock_;
  std::vector<Class> classes_;
  PixelRange pixel_range_;
  std::vector<CurvePoint> curve_;
  std::unordered_map<PictureId, Picture> pictures_;
  std::set<std::string> stems_;  ///< folded, of all files in the splits and of all copies
  std::string audit_;
  int64_t last_save_ = 0;
  int64_t changes_ = 0;
};

}  // namespace lanner
