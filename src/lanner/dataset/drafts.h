#pragma once

#include "lanner/dataset/checks/checks.h"

// Labels that a model drafted, and whether anyone has corrected them. Labelling tools keep a score or drop it as they
// please, and YOLO and VOC have no place for one, so what was drafted is listed in a file beside the labels.
namespace lanner {

constexpr std::string_view drafts_suffix = ".lanner-drafts";
/// What the LabelMe files that Lanner writes say.
constexpr std::string_view written_labelme_version = "5.0.0";
/// What Label Studio's tasks call the model of the predictions that Lanner writes.
constexpr std::string_view drafts_model_version = "lanner";

/// Each list has a name of its own, so that folders of drafts can be merged.
void write_drafts(const fs::path& folder, const Drafts& drafts);

/// Throws `bad-drafts` or `newer-format`.
Drafts read_drafts(const fs::path& file);

class DraftJudge {
 public:
  DraftJudge(const Labels& labels, const ClassTable& table);

  /// Whether `image`, which was made of `record`, has the objects that were drafted for it. Without a list of those,
  /// whether each label has a score.
  bool is_uncorrected(const ImageRecord& record, const LabelledImage& image) const;

 private:
  bool is_as_drafted(const Draft& draft, const LabelledImage& image) const;

  const Drafts& drafts_;
  std::map<std::string, int> index_of_name_;
};

}  // namespace lanner
