#include "lanner/train/feature_cache.h"

#include <absl/crc/crc32c.h>
#include <fmt/ranges.h>

#include <fstream>

#include "lanner/base/units.h"
#include "lanner/machine/probe.h"

namespace lanner {
namespace {

/// Raise it with any change to how a view is drawn, or to what an encoder computes.
constexpr uint32_t feature_format = 1;
constexpr const char* feature_extension = ".features";
constexpr const char* alias_extension = ".alias";
constexpr const char* limit_variable = "LANNER_FEATURE_CACHE_LIMIT";
/// Of the disk, for checkpoints and for other programs.
constexpr int64_t spared_bytes = gibibyte;

/// The pixels follow it, and then the features.
struct FeatureHeader {
  std::array<char, 16> title{"lanner features"};
  uint32_t format_version = feature_format;
  int32_t width = 0;
  int32_t height = 0;
  int32_t channels = 0;

  FeatureHeader(Size canvas, int64_t depth)
      : width(canvas.width), height(canvas.height), channels(static_cast<int32_t>(depth)) {}

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  int64_t features_offset() const { return int64_t{sizeof *this} + int64_t{3} * width * height; }
  int64_t token_offset(int row, int column) const {
    return features_offset() + (int64_t{row} * (width / FrozenEncoder::stride) + column) * channels * 2;
  }
  /// A CRC-32C of all before it ends the file.
  int64_t checksum_offset() const { return token_offset(height / FrozenEncoder::stride, 0); }
};

int64_t cache_limit() {
  const std::string text = environment_variable(limit_variable);
  if (text.empty()) return 20 * gibibyte;
  if (text == "0") return 0;
  if (const auto bytes = parse_bytes(text)) return *bytes;
  fail(Failure::usage, "bad-value", fmt::format("{} cannot be {:?}", limit_variable, text),
       "give a size such as 5GiB, or 0 to store no features");
}

std::vector<fs::path> listing_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator(); entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

bool is_digest(const fs::path& name) {
  return name.native().size() == 32 && name.native().find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::ifstream unbuffered(const fs::path& file) {
  std::ifstream stream;
  stream.rdbuf()->pubsetbuf(nullptr, 0);
  stream.open(file, std::ios::binary);
  return stream;
}

}  // namespace

std::string view_key(const Composition& view, PixelRange range) {
  std::string text = fmt::format("{} {} {}", feature_format, range.low, range.high);
  if (view.augmentations.color || view.augmentations.hsv || view.augmentations.mixup)
    text += fmt::format(" {} {} {} {}", view.augmentations.color, view.augmentations.hsv, view.seed, view.position);
  for (const auto& [image, placement, blended] : view.pieces) {
    if (image->content_hash == 0) return "";
    const auto& [canvas, extent, map] = placement;
    text += fmt::format("; {} {} {} {} {} {}", image->content_hash, image->file.orientation, image->file.encoding.bands,
                        blended, std::array{canvas.width, canvas.height, extent.width, extent.height},
                        std::array{map.scale_x, map.scale_y, map.shift_x, map.shift_y, map.x_from_y, map.y_from_x});
    if (has_room_for_alpha(image->file.encoding)) text += " flattened";
    const bool shrinks_by_half = std::max(std::abs(map.scale_x), std::abs(map.scale_y)) <= 0.5;
    if (!image->file.may_be_reduced && shrinks_by_half) text += " whole";
  }
  return sha256(text).substr(0, 32);
}

FeatureCache::FeatureCache() : FeatureCache(cache_folder() / "features", cache_limit()) {}

fs::path FeatureCache::file_of(const std::string& name) const { return folder_ / (name + feature_extension); }

std::vector<std::string> FeatureCache::encoders() const {
  std::vector<std::string> names;
  for (const fs::path& folder : listing_of(folder_)) {
    if (is_digest(folder.filename())) names.push_back(folder.filename());
  }
  return names;
}

void FeatureCache::add_alias(const std::string& encoder, const std::string& alias) const {
  const std::ofstream empty(folder_ / encoder / (alias + alias_extension));
}

std::vector<std::string> FeatureCache::encoders_called(const std::string& alias) const {
  std::vector<std::string> names = encoders();
  std::error_code missing;
  std::erase_if(
      names, [&](const std::string& name) { return !fs::exists(folder_ / name / (alias + alias_extension), missing); });
  return names;
}

bool FeatureCache::has(const std::string& name) const {
  std::error_code missing;
  return fs::is_regular_file(file_of(name), missing);
}

bool FeatureCache::is_sound(const std::string& name, Size canvas, int64_t channels) const {
  std::error_code read_only;
  fs::last_write_time(file_of(name), fs::file_time_type::clock::now(), read_only);
  return passes_check(name, canvas, channels);
}

bool FeatureCache::passes_check(const std::string& name, Size canvas, int64_t channels) const {
  if (!has(name)) return false;
  const FileStamp stamp = stamp_of(file_of(name));
  const FeatureHeader header(canvas, channels);
  std::ifstream stream = unbuffered(file_of(name));
  std::string piece(128 * kibibyte, 0);
  absl::crc32c_t found{};
  for (int64_t done = 0; done < header.checksum_offset(); done += std::ssize(piece)) {
    piece.resize(std::min(std::ssize(piece), header.checksum_offset() - done));
    if (!stream.read(piece.data(), std::ssize(piece)) || (done == 0 && !piece.starts_with(header.bytes())))
      return false;
    found = absl::ExtendCrc32c(found, piece);
  }
  uint32_t stored = 0;
  if (!stream.read(reinterpret_cast<char*>(&stored), sizeof stored) || stored != static_cast<uint32_t>(found))
    return false;
  const std::scoped_lock lock(mutex_);
  checked_[name] = stamp;
  return true;
}

std::optional<Encoded> FeatureCache::read(const std::string& name, Size canvas, int64_t channels, cv::Rect part) const {
  constexpr int stride = FrozenEncoder::stride;
  const FeatureHeader header(canvas, channels);
  std::ifstream stream = unbuffered(file_of(name));
  const auto fill = [&](const cv::Mat& values, int64_t offset) {
    stream.seekg(offset).read(reinterpret_cast<char*>(values.data),
                              static_cast<int64_t>(values.total() * values.elemSize()));
  };
  const cv::Mat lines(part.height, canvas.width, CV_8UC3);
  fill(lines, int64_t{sizeof header} + int64_t{3} * canvas.width * part.y);
  const cv::Mat features(part.height / stride, static_cast<int>(part.width / stride * channels), CV_16U);
  for (int row = 0; row < features.rows; ++row)
    fill(features.row(row), header.token_offset(part.y / stride + row, part.x / stride));
  const FileStamp stamp = stamp_of(file_of(name));
  std::unique_lock lock(mutex_);
  const bool is_as_checked = checked_[name] == stamp;
  lock.unlock();
  if (!stream || !(is_as_checked || passes_check(name, canvas, channels))) return std::nullopt;
  return Encoded{lines.colRange(part.x, part.x + part.width), features};
}

void FeatureCache::make_room(int64_t bytes) {
  std::vector<std::tuple<fs::file_time_type, fs::path, int64_t>> others;
  int64_t used = 0;
  for (const std::string& encoder : encoders()) {
    remove_partial_files(folder_ / encoder);
    for (const fs::path& file : listing_of(folder_ / encoder)) {
      std::error_code gone;
      const auto size = static_cast<int64_t>(fs::file_size(file, gone));
      if (gone || file.extension() != feature_extension || !is_digest(file.stem())) continue;
      used += size;
      if (!kept_.contains(file)) others.emplace_back(fs::last_write_time(file, gone), file, size);
    }
  }
  // Other runs' files are seen only at the next look, so each look allows a small part of the limit.
  const int64_t wanted = std::max(bytes, limit_bytes_ / 64);
  int64_t room = std::min(limit_bytes_ - used, free_disk_bytes(folder_) - spared_bytes);
  std::ranges::sort(others);
  for (const auto& [time, file, size] : others) {
    if (room >= wanted) break;
    if (std::error_code error; fs::remove(file, error)) room += size;
  }
  room_bytes_ = std::min(room, wanted);
}

std::optional<std::string> FeatureCache::write(const std::string& name, const Encoded& view) {
  const Size canvas{view.pixels.cols, view.pixels.rows};
  const FeatureHeader header(canvas, view.features.cols / (canvas.width / FrozenEncoder::stride));
  const int64_t bytes = header.checksum_offset() + int64_t{sizeof(uint32_t)};
  if (bytes > room_bytes_ && bytes <= limit_bytes_) make_room(bytes);
  if (bytes > room_bytes_) {
    return free_disk_bytes(folder_) - spared_bytes < bytes
               ? fmt::format("the disk of {} is nearly full", folder_.string())
               : fmt::format("{} has reached its limit of {}", folder_.string(), format_bytes(limit_bytes_));
  }
  room_bytes_ -= bytes;
  const auto bytes_of = [](const cv::Mat& values) {
    return std::string_view(values.ptr<char>(), values.total() * values.elemSize());
  };
  // Another run may take the partial file for a dead one's, and remove it.
  for (int tries_left = 3;;) {
    try {
      AtomicFile file(file_of(name));
      absl::crc32c_t sum{};
      for (const std::string_view part : {header.bytes(), bytes_of(view.pixels), bytes_of(view.features)}) {
        file.write(part);
        sum = absl::ExtendCrc32c(sum, {part.data(), part.size()});
      }
      const auto stored = static_cast<uint32_t>(sum);
      file.write({reinterpret_cast<const char*>(&stored), sizeof stored});
      file.commit();
      const std::scoped_lock lock(mutex_);
      checked_[name] = stamp_of(file_of(name));
      return std::nullopt;
    } catch (const Error& error) {
      if (--tries_left == 0) return error.what();
    }
  }
}

}  // namespace lanner
