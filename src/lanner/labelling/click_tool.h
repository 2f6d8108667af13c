#pragma once

#include <deque>
#include <mutex>

#include "lanner/base/json.h"
#include "lanner/outlining/outliner.h"

namespace lanner {

/// Outlines for the page's clicks and boxes. It loads SAM when it is first asked, and keeps the latest embeddings.
/// Thread-safe.
class ClickTool {
 public:
  /// Both must outlive it.
  ClickTool(const Resources& resources, const Observer& observer) : resources_(resources), observer_(observer) {}

  /// With few corners; none where nothing was found. An empty prompt only embeds the picture.
  Polygons outline(uint64_t id, const ImageFile& image, PixelRange range, const Prompt& prompt);
  /// What the page's state has under `outliner`.
  Json state_json() const;

 private:
  struct Embedded {
    uint64_t id = 0;
    std::optional<Box> window;
    std::shared_ptr<const Embedding> embedding;
  };

  std::shared_ptr<const Embedding> embedding_of(uint64_t id, const ImageFile& image, PixelRange range,
                                                std::optional<Box> window);
  void set_state(std::string state, std::string message);

  const Resources& resources_;
  const Observer& observer_;
  std::mutex embedding_mutex_;
  std::mutex mask_mutex_;
  std::optional<Outliner> outliner_;

  mutable std::mutex mutex_;  ///< of the rest
  std::deque<Embedded> latest_;
  std::string state_ = "off";
  std::string message_;
};

}  // namespace lanner
