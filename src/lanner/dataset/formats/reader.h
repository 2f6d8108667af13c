#pragma once

#include <unordered_set>

#include "lanner/dataset/findings.h"
#include "lanner/dataset/formats/source.h"
#include "lanner/dataset/input/json_stream.h"
#include "lanner/dataset/labels.h"

namespace lanner {

/// One format's reading of a source. Whatever a file says is used or reported, so a format passes on each field that
/// it does not read itself, and lists each file that it has accounted for.
struct Reader {
  Source& source;
  const Notation* notation;
  Labels labels;
  Findings findings;
  std::unordered_set<std::string> used_files;  ///< besides the records' own label files
  bool splits_are_final = false;               ///< no list of images may change them

  ImageRecord record_in(const fs::path& label_file) const { return {.label_file = label_file, .notation = notation}; }

  /// Records `bad-record`, or another problem, at a label's place.
  void report(const ImageRecord& record, int position, std::string_view excerpt,
              const Problem& problem = problems::bad_record);
  /// Records `bad-record` for a part of a file that gives no image.
  void refuse(const fs::path& file, std::string record, std::string_view reason);
  void leave_out(const fs::path& file, std::string reason);

  /// Reports a field that is not used, once for each name, unless it is bookkeeping or says nothing.
  /// `position` is that of its label, or -1.
  void note_field(const ImageRecord& record, int position, std::string_view name, std::string_view value);
  /// Gives a label, whose box and mask are set, its rotation or its mark to be ignored. Notes any other field.
  void take_field(const ImageRecord& record, Label& label, std::string_view name, std::string_view value);
  /// Those two for a member of a JSON object, which may hold others. What is noted is of the file itself.
  void note_member(const ImageRecord& record, std::string_view name, JsonValue value);
  void take_member(const ImageRecord& record, Label& label, std::string_view name, JsonValue value);
  /// The same for every member of a JSON object but those that were `read`.
  void note_fields(const ImageRecord& record, JsonValue object, std::initializer_list<std::string_view> read);
  void take_fields(const ImageRecord& record, Label& label, JsonValue object,
                   std::initializer_list<std::string_view> read);

  /// Whether keypoints and oriented boxes are read.
  bool reads_finer_shapes() const { return source.options.edition >= Edition::third; }
  /// Whether faults in keypoints matter.
  bool keeps_points() const {
    return reads_finer_shapes() && source.options.task.value_or(Task::keypoints) == Task::keypoints;
  }

  /// Turns a label's box clockwise about its centre.
  void turn(const ImageRecord& record, Label& label, double radians);
  /// Makes an oriented box of a label whose numbers are the bounds of these corners.
  void orient(const ImageRecord& record, Label& label, Polygon corners);

  void report_progress(size_t done, size_t total) const;

  std::set<std::string, std::less<>> noted_fields;
};

/// Gives a record the split that a field such as `subset` names. False for any other field.
bool take_split(ImageRecord& record, std::string_view name, std::string_view value);

/// Whether a field is of those, such as ids, dates and authors, that say nothing of an object.
bool is_bookkeeping(std::string_view name);

/// Calls `visit` with the name and text of a field, or of each one inside it if it is an object.
void flatten_field(std::string_view name, JsonValue value,
                   const std::function<void(std::string_view, std::string_view)>& visit);

/// Names some files in a message.
std::string list_of_files(const std::vector<fs::path>& files, const fs::path& root);

}  // namespace lanner
