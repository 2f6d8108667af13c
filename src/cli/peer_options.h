#pragma once

#include <string>
#include <string_view>

namespace lanner::cli {

/// What to do in place of an option that other trainers have, such as --imgsz, or imgsz=640 as Ultralytics writes it.
/// Empty for any other word.
std::string_view advice_on_peer_option(std::string_view word);

}  // namespace lanner::cli
