#pragma once

#include <opencv2/core/mat.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "lanner/base/file_digest.h"
#include "lanner/train/composition.h"

namespace lanner {

/// A picture and its features, or the same part of both.
struct Encoded {
  cv::Mat pixels;    ///< 8-bit RGB
  cv::Mat features;  ///< 16-bit [rows of tokens, columns x channels]
};

inline int64_t encoded_bytes(Size canvas, int64_t channels) {
  return pixel_count(canvas) * 3 + pixel_count(canvas) / FrozenEncoder::stride / FrozenEncoder::stride * channels * 2;
}

/// A digest of all that decides a view's pixels. Empty where an image's content is not known.
std::string view_key(const Composition& view, PixelRange range);

/// Features on disk, a file for each view, which any number of runs may use at once. A name is ENCODER/VIEW, both
/// digests. Nothing here throws for a file that is missing, damaged or cannot be written.
class FeatureCache {
 public:
  /// In the user's cache, and within $LANNER_FEATURE_CACHE_LIMIT. Throws `bad-value` if that is no size.
  FeatureCache();
  FeatureCache(fs::path folder, int64_t limit_bytes) : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  int64_t limit_bytes() const { return limit_bytes_; }
  /// An encoder's digest needs its weights, so it also goes by aliases that a recipe alone gives.
  void add_alias(const std::string& encoder, const std::string& alias) const;
  std::vector<std::string> encoders_called(const std::string& alias) const;
  bool has(const std::string& name) const;

  /// Reads the whole file, checks it, and marks it as used now. Thread-safe.
  bool is_sound(const std::string& name, Size canvas, int64_t channels) const;
  /// `part` is whole tokens within the canvas. It checks a file that has changed since it was last
  /// checked. Thread-safe.
  std::optional<Encoded> read(const std::string& name, Size canvas, int64_t channels, cv::Rect part) const;

  /// This object never removes that file to make room.
  void keep(const std::string& name) { kept_.insert(file_of(name)); }
  /// Removes the files that were used longest ago, if it must. Gives the reason where it cannot store this one.
  std::optional<std::string> write(const std::string& name, const Encoded& view);

 private:
  std::vector<std::string> encoders() const;
  fs::path file_of(const std::string& name) const;
  bool passes_check(const std::string& name, Size canvas, int64_t channels) const;
  /// Looks at what all runs have stored, and sets `room_bytes_`.
  void make_room(int64_t bytes);

  fs::path folder_;
  int64_t limit_bytes_;
  int64_t room_bytes_ = 0;  ///< that may be written before the next look
  std::set<fs::path> kept_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, FileStamp> checked_;
};

}  // namespace lanner
