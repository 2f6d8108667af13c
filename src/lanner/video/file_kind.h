#pragma once

#include <string>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

enum class InputKind : uint8_t {
  image,  ///< one picture, or a file that is named as one and may be damaged
  pages,  ///< see imaging/pages.h
  video,  ///< in ffmpeg's judgement; it may be damaged
  text,
  unknown
};

/// By its content. Throws `unreadable-file`, and `no-ffmpeg` for a file that only ffmpeg could tell.
InputKind kind_of(const fs::path& file);

/// What ffprobe says of a file's first video stream.
struct VideoFacts {
  bool has_video = false;
  bool has_several_frames = false;
  bool is_damaged = false;  ///< it begins as a video does, but cannot be opened
  std::string complaint;
  std::string pixel_format;
  double seconds = 0;
};

VideoFacts probe_video(const fs::path& file);

/// The words that open a file in ffmpeg, so that no name is taken for an option or an address, and no playlist leads
/// off the machine.
std::vector<std::string> file_input(const fs::path& file);

}  // namespace lanner
