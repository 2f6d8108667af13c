#pragma once

#include "lanner/dataset/dataset.h"

namespace lanner {

/// It follows from the picture's source alone, and a JavaScript number holds it.
using PictureId = uint64_t;

PictureId id_of_source(const fs::path& source);

/// A place where an audit doubts the labels.
struct Remark {
  Box box;
  std::string reason;
  std::optional<int> class_index;  ///< of the label, or of the one that may be missing
};

/// A picture to label. What follows `split` is known once someone has touched it.
struct Picture {
  enum class Status : uint8_t { untouched, draft, confirmed };

  PictureId id = 0;
  fs::path source;
  std::string name;  ///< for people
  std::string split;

  Status status = Status::untouched;
  int64_t revision = 0;
  int64_t saved_at = 0;   ///< later saves have greater numbers
  std::string copy_name;  ///< of its file in the folder
  Size size;
  uint64_t source_hash = 0;
  uint64_t copy_hash = 0;  ///< another one where the copy was turned upright
  Thumbnail thumbnail{};
  std::vector<Instance> objects;
  std::string reviewed_audit;  ///< the digest of the last audit whose remarks were seen to

  std::vector<Remark> remarks;  ///< these are not stored

  bool is_touched() const { return status != Status::untouched; }
  bool is_confirmed() const { return status == Status::confirmed; }
  /// "new", "draft", "confirmed" or "suspect".
  std::string_view status_name() const;
};

/// A touched picture's record. Reading throws std::invalid_argument or a Json::exception.
Json record_json(const Picture& picture);
Picture picture_from(const Json& record, const std::vector<Class>& classes);

/// What decoding an untouched picture shows.
struct Examined {
  LabelledImage image;  ///< with no objects
  Thumbnail thumbnail{};
};

/// Throws for a file that is no readable image.
Examined examine(const fs::path& file);

}  // namespace lanner
