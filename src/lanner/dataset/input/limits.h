#pragma once

#include <string>

#include "lanner/base/files.h"
#include "lanner/base/units.h"

/// What Lanner refuses to read, all far above real data. docs/datasets.md states them.
namespace lanner::limits {

constexpr int64_t label_file_bytes = 64 * mebibyte;  ///< one image's XML or text file
constexpr int64_t list_file_bytes = 512 * mebibyte;  ///< a list of image paths, or XML for many images
constexpr int64_t settings_file_bytes = 4 * mebibyte;
constexpr int64_t json_file_bytes = 16 * gibibyte;  ///< or CSV
constexpr int64_t json_record_bytes = 256 * mebibyte;
constexpr int64_t nesting = 64;
constexpr int64_t yaml_values = 1'000'000;  ///< with every alias expanded
constexpr int64_t vertices = 250'000;       ///< of one object
constexpr int64_t keypoints = 10'000;       ///< of one class
constexpr int64_t classes = 100'000;
constexpr int64_t side_pixels = 1'000'000;
constexpr int64_t mask_pixels = 400'000'000;
constexpr int64_t archive_entries = 2'000'000;
constexpr int64_t unpacked_bytes = 512 * gibibyte;
constexpr int64_t unpacked_ratio = 200;  ///< to the archive's own size, once it unpacks to more than a gibibyte

/// Throws `over-limit` where `value` is above `limit`. `what` follows the number, as in "levels of nesting".
void require_within(int64_t value, int64_t limit, std::string_view what, const fs::path& file);

}  // namespace lanner::limits
