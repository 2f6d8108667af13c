#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// What a run remembers of its data, in dataset.json: enough to tell a change, and to find its validation images.
struct DatasetRecord {
  std::vector<std::string> classes;
  /// For `train` and `val`: each image's path from the dataset's root -> a digest of its bytes and labels.
  /// A path in the second DATA starts from that one's root, after "2:", and so on.
  std::map<std::string, std::map<std::string, std::string>> splits;
  fs::path root;                     ///< where the data was; it may move
  std::vector<std::string> sources;  ///< its DATA, as absolute paths; none in a run of the first release
  /// For each split, its images' content hashes, sorted. They tell an image wherever it lies and however it is
  /// labelled.
  std::map<std::string, std::vector<uint64_t>> contents;
  Edition edition = Edition::latest;

  static DatasetRecord of(const Dataset& dataset, Task task = Task::boxes);
  static DatasetRecord read(const fs::path& file);
  void write(const fs::path& file) const;

  /// `load`, for reading the run's data by the rules that the run began under. It notes those that are not today's.
  LoadOptions in_its_edition(LoadOptions load, const Observer& observer) const;

  /// Throws `dataset-changed`, with the differences, unless `now` is the same data.
  void require_same(const DatasetRecord& now, const fs::path& run_folder) const;

  /// Whether `dataset` has every image of the run, with the same bytes and labels.
  bool is_of(const Dataset& dataset) const;
  /// Where `dataset` has a val split and divides the run's images in another way, it gets the run's, with a note.
  /// False if nothing changed.
  bool restore_split(Dataset& dataset, const Observer& observer) const;

  /// The images of `dataset` that the run validated on, whatever they are called there.
  Split validation_in(const Dataset& dataset) const;
  /// Tells the images of any dataset that were in one of the run's splits. Both must outlive it.
  std::function<bool(const LabelledImage&)> members_of(const std::string& split, const Dataset& dataset) const;
  /// "train" or "val" for each image of any dataset that the run used so.
  std::map<const LabelledImage*, std::string> roles_in(const Dataset& dataset) const;
  /// Whether the run validated on this image of `dataset`, and did not train on it.
  bool has_set_aside(const LabelledImage& image, const Dataset& dataset) const;
};

/// The remedy for a run whose data has changed.
std::string help_for_changed_data(const fs::path& run_folder);

}  // namespace lanner
