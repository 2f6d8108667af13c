#pragma once

#include "lanner/video/frames.h"

namespace lanner {

/// "-" for standard input, an address, /dev/videoN, or that N where no file has the name.
bool is_stream_name(const fs::path& source);

/// It holds one frame while it reads the next, so memory does not grow with a slow consumer. With a step of 0, a live
/// stream's frame is dropped when a newer one comes. A stream is live unless it states its length or is a file.
/// Its `next` also ends when the observer asks to stop, and throws `no-stream` if no frame has come. No message has
/// more of an address than its `safe_name`.
std::unique_ptr<FrameSource> open_stream(const std::string& source, const FrameOptions& options);

}  // namespace lanner
