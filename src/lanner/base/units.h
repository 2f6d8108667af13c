#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lanner {

constexpr int64_t kibibyte = 1024;
constexpr int64_t mebibyte = 1024 * kibibyte;
constexpr int64_t gibibyte = 1024 * mebibyte;

/// "3GiB", "1.5 GB", "512m", "1000". KB, MB and GB are decimal; KiB, MiB, GiB and a lone letter are binary.
std::optional<int64_t> parse_bytes(std::string_view text);
/// "90s", "10m", "1.5h", "1h30m", "2d", in seconds. A bare number is not a duration.
std::optional<double> parse_seconds(std::string_view text);

std::string format_bytes(int64_t bytes);     ///< "2.6 GiB", "340 MiB"
std::string format_seconds(double seconds);  ///< "0.4 s", "12 s", "4 min 10 s", "2 h 05 min"
std::string format_count(int64_t count);     ///< "1,630"
/// "1 image", "1,630 images". `plural` defaults to the noun and an s.
std::string count_of(int64_t count, std::string_view noun, std::string_view plural = {});

/// With its first letter, if that is ASCII, as a capital.
std::string capitalised(std::string_view words);

}  // namespace lanner
