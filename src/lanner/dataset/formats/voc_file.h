#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"

namespace lanner {

/// Reads the text of `record.label_file` into the record, and returns the image name written in it.
/// Nothing where it is XML of another kind. Throws Error where it is not XML.
std::optional<std::string> parse_voc(std::string_view text, ImageRecord& record, Labels& labels, Findings& findings);

}  // namespace lanner
