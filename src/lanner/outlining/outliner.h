#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/geometry/instance.h"
#include "lanner/imaging/decode.h"
#include "lanner/inference/plan.h"

namespace lanner {

struct Click {
  Point place;
  bool is_inside = true;  ///< false for a place that is no part of the object
};

/// Which object is meant, in the picture's pixels: a box, clicks, or both.
struct Prompt {
  std::optional<Box> box;
  std::vector<Click> clicks;
};

/// The part of an image to embed for an object, or nothing where the whole shows it well enough at this side. Windows
/// lie on a grid, so that objects near each other share one.
std::optional<Box> window_for(const Box& object, Size image, int side);

/// SAM runs on one rank, and in fp32 on any device.
Resources alone_in_fp32(Resources resources);

/// What the image encoder has made of one picture, or of a window in it.
struct Embedding;

/// SAM 2.1: it embeds a picture once, and then gives a mask for each prompt.
/// One thread may call `embed` while another calls `mask`.
class Outliner {
 public:
  /// `side` is that of the square which a picture is stretched to: 512 or 1,024. Fetches the weights if need be.
  /// It keeps a copy of the observer, to tell of a device's fallbacks.
  Outliner(int side, const Resources& resources, const Observer& observer);
  ~Outliner();

  /// `picture` is 8-bit RGB, and shows an image of `size`, perhaps reduced. `window` is in that image's pixels.
  std::shared_ptr<const Embedding> embed(const cv::Mat& picture, Size size, std::optional<Box> window = {}) const;

  /// Of the image's size, and cut to the prompt's box. It may be empty. It works on the calling thread alone, so that
  /// it waits for no other on a busy machine.
  Rle mask(const Embedding& embedding, const Prompt& prompt) const;
  /// The same for many, on all threads.
  std::vector<Rle> masks(const Embedding& embedding, std::span<const Prompt> prompts) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace lanner
