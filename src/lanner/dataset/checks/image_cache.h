#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "lanner/imaging/decode.h"

namespace lanner {

/// Remembers which images decoded, by the hash of their bytes, so that no edit can ever be missed. One file in the
/// user's cache serves one dataset. A cache that cannot be read or written is as good as empty. Thread-safe.
class ImageCache {
 public:
  /// `settings` is whatever else the facts depend on.
  ImageCache(const fs::path& dataset, std::string_view settings);

  std::optional<PixelFacts> find(const std::string& digest);
  void store(const std::string& digest, const PixelFacts& facts);
  /// Keeps what was found or stored in this pass, and forgets the rest.
  void save() const;

 private:
  fs::path file_;
  std::mutex mutex_;
  std::unordered_map<std::string, PixelFacts> saved_;
  std::unordered_map<std::string, PixelFacts> current_;
  bool changed_ = false;
};

}  // namespace lanner
