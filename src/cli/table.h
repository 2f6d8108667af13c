#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanner::cli {

using Row = std::vector<std::string>;

/// Lines of aligned columns, two spaces apart; a heading is just the first row. `alignment` has an l or an r for each
/// column, and its last letter serves for the rest.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment = "lr");

}  // namespace lanner::cli
