#pragma once

#include <array>
#include <span>

#include "lanner/base/json.h"
#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

// audit.json, and the same document with someone's decisions.
namespace lanner {

/// A label that is probably wrong, or an object that probably lacks one.
struct Suspect {
  enum class Kind : uint8_t { missing, wrong_class, misplaced, spurious };
  static constexpr std::array<std::string_view, 4> kind_names{"missing", "wrong-class", "misplaced", "spurious"};

  const LabelledImage* image = nullptr;
  Kind kind = Kind::missing;
  double score = 0;  ///< from 0 to 1
  Box box;           ///< these two are the label's, and for `missing` the suggestion's
  int class_index = 0;
  Box suggested_box;  ///< these two mean nothing for `spurious`
  int suggested_class = 0;
};

Json audit_json(const Dataset& dataset, std::span<const Suspect> suspects);

/// The list in such a file. Throws `bad-decisions` or `newer-format`.
Json suspects_in(const fs::path& file);
/// The `content_hash` of a suspect's picture, where that can be told.
std::optional<uint64_t> content_of_suspect(const Json& suspect);

/// Makes the changes that are accepted in the file, and gives their number. Throws `bad-decisions` if the file cannot
/// be read, or if an accepted suspect's picture, class or label is not in the dataset. A picture is its content.
int64_t apply_decisions(Dataset& dataset, const fs::path& file, const Observer& observer);

}  // namespace lanner
