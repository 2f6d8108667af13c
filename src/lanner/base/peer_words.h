#pragma once

#include <string_view>

// What to do in place of the words that people know from other trainers. Both give nothing for any other word.
namespace lanner {

/// For an option that `command` lacks, such as --imgsz, or imgsz=640 as Ultralytics writes it.
std::string_view advice_on_peer_option(std::string_view command, std::string_view word);

/// For a command such as val or track.
std::string_view advice_on_peer_command(std::string_view word);

}  // namespace lanner
