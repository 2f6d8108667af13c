#pragma once

#include <string>
#include <string_view>

// A camera's password may be anywhere in its address: before the host, in the path or in the query.
namespace lanner {

/// In lower case; empty where the text does not start with one and "://".
std::string scheme_of(std::string_view text);

/// Whether it has a scheme, or looks like an address whose scheme was forgotten.
bool is_an_address(std::string_view text);

/// All that may be written of an address: its scheme, host and port, as far as those are beyond doubt. Any other text
/// stays as it is.
std::string safe_name(std::string_view text);

}  // namespace lanner
