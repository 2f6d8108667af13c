#include "lanner/dataset/checks/image_cache.h"

#include <fmt/format.h>

#include <fstream>

#include "lanner/base/diagnostic.h"
#include "lanner/base/hash.h"

namespace lanner {
namespace {

/// Raise this when examine_pixels changes its verdicts.
constexpr int cache_version = 1;

}  // namespace

ImageCache::ImageCache(const fs::path& dataset, std::string_view settings)
    : file_(cache_folder() / "checked-images" /
            sha256(fmt::format("{} {} {}", cache_version, settings, dataset.string()))) {
  std::ifstream input(file_);
  input.imbue(std::locale::classic());
  std::string digest;
  for (PixelFacts facts;
       input >> digest >> facts.values.low >> facts.values.high >> facts.varying_alpha >> facts.stray_bytes;) {
    saved_[digest] = facts;
  }
}

std::optional<PixelFacts> ImageCache::find(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  const auto entry = saved_.find(digest);
  if (entry == saved_.end()) return std::nullopt;
  return current_[digest] = entry->second;
}

void ImageCache::store(const std::string& digest, const PixelFacts& facts) {
  const std::scoped_lock lock(mutex_);
  current_[digest] = facts;
  changed_ = true;
}

void ImageCache::save() const {
  if (!changed_) return;
  std::string text;
  for (const auto& [digest, facts] : current_) {
    text += fmt::format("{} {} {} {:d} {:d}\n", digest, facts.values.low, facts.values.high, facts.varying_alpha,
                        facts.stray_bytes);
  }
  try {
    write_file(file_, text);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next check decodes again, and nothing else is lost
  }
}

}  // namespace lanner
