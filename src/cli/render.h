#pragma once

#include <string>
#include <string_view>

#include "lanner/base/diagnostic.h"

namespace lanner::cli {

/// Text that cannot steer a terminal or forge a line: control characters are spelled out, as in \x1b.
std::string printable(std::string_view text);
/// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

/// The columns that UTF-8 text takes on a terminal.
size_t display_width(std::string_view text);

/// The message, its first few places and its help, as whole lines.
std::string render(const Diagnostic& diagnostic, bool colour);

}  // namespace lanner::cli
