#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <unordered_map>

#include "lanner/base/cache.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/imaging/decode.h"

namespace lanner {
namespace {

/// Raise this when examine_pixels changes its verdicts.
constexpr int cache_version = 4;

/// Remembers which images decoded, by the hash of their bytes, so that no edit can ever be missed. One file in the
/// user's cache serves one dataset. A cache that cannot be read or written is as good as empty. Thread-safe.
class ImageCache {
 public:
  /// `settings` is whatever else the facts depend on.
  ImageCache(const fs::path& dataset, std::string_view settings)
      : file_(cache_folder() / "checked-images" /
              sha256(fmt::format("{} {} {}", cache_version, settings, dataset.string()))) {
    std::istringstream input(read_sealed(file_).value_or(""));
    input.imbue(std::locale::classic());
    std::string digest;
    // The thumbnail follows as it is, after one space.
    for (PixelFacts facts;
         (input >> digest >> facts.values.low >> facts.values.high >> facts.varying_alpha >> facts.stray_bytes >>
          facts.spans.valid.low >> facts.spans.valid.high >> facts.spans.scene.low >> facts.spans.scene.high)
             .ignore()
             .read(reinterpret_cast<char*>(facts.thumbnail.data()), std::ssize(facts.thumbnail));) {
      saved_[digest] = facts;
    }
  }

  std::optional<PixelFacts> find(const std::string& digest) {
    const std::scoped_lock lock(mutex_);
    const auto entry = saved_.find(digest);
    if (const auto seen = current_.find(digest); seen != current_.end()) return seen->second;
    if (entry == saved_.end()) return std::nullopt;
    return current_.insert(saved_.extract(entry)).position->second;
  }

  void store(const std::string& digest, const PixelFacts& facts) {
    const std::scoped_lock lock(mutex_);
    current_[digest] = facts;
    changed_ = true;
  }

  /// Keeps what was found or stored in this pass, and forgets the rest.
  void save() const {
    if (!changed_) return;
    std::string text;
    for (const auto& [digest, facts] : current_) {
      const auto& [valid, scene] = facts.spans;
      text += fmt::format("{} {} {} {:d} {:d} {} {} {} {} ", digest, facts.values.low, facts.values.high,
                          facts.varying_alpha, facts.stray_bytes, valid.low, valid.high, scene.low, scene.high);
      text.append(facts.thumbnail.begin(), facts.thumbnail.end()) += '\n';
    }
    try {
      write_sealed(file_, text);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next check decodes again, and nothing else is lost
    }
  }

 private:
  fs::path file_;
  std::mutex mutex_;
  std::unordered_map<std::string, PixelFacts> saved_;
  std::unordered_map<std::string, PixelFacts> current_;
  bool changed_ = false;
};

/// Lets work begin only while the bytes in use stay within a budget. Work larger than the budget runs alone.
class ByteBudget {
 public:
  explicit ByteBudget(int64_t bytes) : total_(bytes), free_(bytes) {}

  class Share {
   public:
    Share(ByteBudget& budget, int64_t bytes) : budget_(budget), bytes_(std::min(bytes, budget.total_)) {
      const std::scoped_lock place_in_line(budget.line_);
      std::unique_lock lock(budget.mutex_);
      budget.freed_.wait(lock, [&] { return budget.free_ >= bytes_; });
      budget.free_ -= bytes_;
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() {
      const std::scoped_lock lock(budget_.mutex_);
      budget_.free_ += bytes_;
      budget_.freed_.notify_all();
    }

   private:
    ByteBudget& budget_;
    int64_t bytes_;
  };

 private:
  int64_t total_;
  int64_t free_;
  std::mutex line_;
  std::mutex mutex_;
  std::condition_variable freed_;
};

void decode_one(DecodedImage& image, bool headers_only, const LoadOptions& options, ByteBudget& budget,
                ImageCache& cache) {
  image.file = inspect_image(image.file.path);
  image.file.encoding.bands = options.bands;
  const int64_t needed = decode_bytes(image.file, 0);
  if (needed > options.image_memory_bytes) {
    fail(Failure::refused, "image-too-large",
         fmt::format("an image needs {} to decode, and the limit is {}", format_bytes(needed),
                     format_bytes(options.image_memory_bytes)),
         "cut it into tiles, reduce it, or save it as a baseline JPEG, which is reduced while it is decoded",
         {.file = image.file.path, .excerpt = size_text(image.file.size)});
  }
  if (headers_only) return;
  const ByteBudget::Share share(budget, needed);
  const std::string bytes = read_file(image.file.path);
  const std::string digest = sha256(bytes).substr(0, 32);
  image.content_hash = content_hash_of(digest);
  image.file.encoding.checksum = std::hash<std::string_view>()(bytes);
  if (const auto known = cache.find(digest)) {
    image.facts = *known;
  } else {
    cache.store(digest, image.facts = examine_pixels(image.file, bytes));
  }
}

}  // namespace

void decode_all(std::span<DecodedImage> images, const fs::path& dataset, bool headers_only, const LoadOptions& options,
                const Observer& observer) {
  if (images.empty()) return;
  ByteBudget budget(options.memory_bytes);
  ImageCache cache(dataset, fmt::format("{}", options.bands));
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  const auto work = [&] {
    for (size_t i = next++; i < images.size(); i = next++, ++done) {
      try {
        decode_one(images[i], headers_only, options, budget, cache);
      } catch (const ReadError& error) {
        images[i].fault = {.code = "damaged-image", .examples = {{.excerpt = error.cause.message()}}};
      } catch (const Error& error) {
        images[i].fault = error.diagnostics().front();
      }
    }
  };
  const size_t threads =
      options.threads > 0 ? options.threads : std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  std::vector<std::future<void>> workers(std::min(threads, images.size()));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);

  const auto report = [&](size_t count) {
    observer.progress({.task = "checking images",
                       .fraction = static_cast<double>(count) / static_cast<double>(images.size()),
                       .detail = fmt::format("{}/{}", count, images.size())});
  };
  for (auto& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      if (observer.stop_requested()) next = images.size();
      report(std::min(done.load(), images.size() - 1));
    }
    worker.get();
  }
  cache.save();
  if (done < images.size())
    fail(Failure::stopped, "check-interrupted", "stopped while checking images", "run the same command again");
  report(images.size());
}

}  // namespace lanner
