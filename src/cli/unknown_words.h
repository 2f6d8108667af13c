#pragma once

#include <span>

#include "command.h"

// Usage errors for words that mean nothing to Lanner, each with what was probably meant.
namespace lanner::cli {

/// Such as imgsz=640 or epochs=5, as Ultralytics takes its settings, where no file has that name.
bool is_a_setting(const Command& command, const std::string& word);

/// For a word that `command` has no use for. `others` may have it as an option.
[[noreturn]] void refuse_word(const Command& command, const std::string& word, std::span<const Command> others = {});

[[noreturn]] void refuse_command(std::span<const Command> commands, const std::string& word);

}  // namespace lanner::cli
