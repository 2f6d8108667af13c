#pragma once

#include <deque>

#include "lanner/dataset/formats/yolo_layout.h"

namespace lanner {

/// The names of a YOLO dataset's class ids: those of its settings, or else of the list nearest each label file, since
/// lists may differ in order.
class YoloNames {
 public:
  YoloNames(Reader& reader, const YoloSettings& settings);

  /// The entry in the reader's classes, which is made for an id that nothing declares.
  int class_entry(const ImageRecord& record, int64_t id);

  /// Refuses labels that have a list of their own, by which they mean something else than by the settings.
  void refuse_other_lists();

 private:
  using Names = std::map<int64_t, std::string>;

  struct Table {
    fs::path file;  ///< empty where nothing names the classes
    std::map<int64_t, int> entry_by_id;
  };

  void add_table(const fs::path& file, const Names& names);
  Table& table_for(const fs::path& label_folder);
  void compare(const fs::path& list, const std::set<int>& used_entries, bool is_beside_settings);

  Reader& reader_;
  const YoloSettings& settings_;
  bool settings_have_names_ = false;
  std::deque<Table> tables_;
  std::map<fs::path, Table*> table_of_folder_;
};

}  // namespace lanner
