#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

using CsvRow = std::vector<std::string>;

/// The first row that `is_header` holds for, among the first few of a table's text, so that titles may come before it.
/// Empty where there is none. Fields are divided by commas, semicolons or tabs, or as Excel's `sep=` line says.
CsvRow csv_header(std::string_view text, const std::function<bool(const CsvRow&)>& is_header);

/// Visits each row that is not blank, with its fields trimmed. Memory does not grow with the file.
/// Throws `bad-csv`, `not-utf8`, `unreadable-file` or `over-limit`.
void stream_csv(const fs::path& file, const std::function<void(int line, const CsvRow&)>& visit);

/// The place in `header` of the first of `names` that it has, in any letter case and with or without _, - and spaces;
/// or -1.
int column_in(const CsvRow& header, std::initializer_list<std::string_view> names);

/// Empty where the row has no such column.
std::string_view field_of(const CsvRow& row, int column);

}  // namespace lanner
