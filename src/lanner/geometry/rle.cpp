#include "lanner/geometry/rle.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "lanner/geometry/polygon.h"

namespace lanner {
namespace {

// A compressed count is a signed number in groups of five bits, lowest first, one character each.
constexpr int first_character = '0';
constexpr int group_bits = 5;
constexpr int group_mask = 0x1f;
constexpr int sign_bit = 0x10;
constexpr int more_bit = 0x20;

/// From the fourth run on, the text holds the difference from the last run of the same colour.
int64_t predicted(const std::vector<uint32_t>& runs, size_t index) { return index > 2 ? runs[index - 2] : 0; }

/// Walks a mask's spans, with no list of them.
struct SpanCursor {
  explicit SpanCursor(const Rle& rle) : runs(rle.runs) {}

  bool advance() {
    if (runs.size() < 2) return false;
    begin = end + runs[0];
    end = begin + runs[1];
    runs = runs.subspan(2);
    return true;
  }

  std::span<const uint32_t> runs;
  int64_t begin = 0;
  int64_t end = 0;
};

}  // namespace

Rle rle_from_spans(std::vector<PixelSpan> spans, Size size) {
  std::ranges::sort(spans, {}, &PixelSpan::begin);
  Rle rle{.size = size};
  rle.runs.reserve(2 * spans.size() + 1);
  int64_t covered = 0;
  for (const PixelSpan& span : spans) {
    if (span.end <= std::max(span.begin, covered)) continue;
    if (span.begin > covered || rle.runs.empty()) {
      rle.runs.insert(rle.runs.end(), {static_cast<uint32_t>(span.begin - covered), 0});
      covered = span.begin;
    }
    rle.runs.back() += static_cast<uint32_t>(span.end - covered);
    covered = span.end;
  }
  if (const int64_t rest = pixel_count(size) - covered; rest > 0) rle.runs.push_back(static_cast<uint32_t>(rest));
  return rle;
}

std::vector<PixelSpan> rle_spans(const Rle& rle) {
  std::vector<PixelSpan> spans;
  int64_t position = 0;
  for (size_t i = 0; i < rle.runs.size(); position += rle.runs[i++]) {
    if (i % 2 == 1 && rle.runs[i] > 0) spans.push_back({position, position + rle.runs[i]});
  }
  return spans;
}

bool rle_is_whole(const Rle& rle) {
  return rle.size.width > 0 && rle.size.height > 0 &&
         std::accumulate(rle.runs.begin(), rle.runs.end(), int64_t{0}) == pixel_count(rle.size);
}

int64_t rle_area(const Rle& rle) {
  int64_t area = 0;
  for (size_t i = 1; i < rle.runs.size(); i += 2) area += rle.runs[i];
  return area;
}

int64_t rle_intersection(const Rle& a, const Rle& b) {
  SpanCursor first(a), second(b);
  int64_t shared = 0;
  for (bool more = first.advance() && second.advance(); more;
       more = (first.end < second.end ? first : second).advance()) {
    shared += std::max<int64_t>(0, std::min(first.end, second.end) - std::max(first.begin, second.begin));
  }
  return shared;
}

Point rle_centroid(const Rle& rle) {
  const int64_t height = rle.size.height;
  int64_t columns = 0;
  int64_t rows = 0;
  for (PixelSpan span : rle_spans(rle)) {
    while (span.begin < span.end) {
      const int64_t top = span.begin % height;
      const int64_t count = std::min(span.end - span.begin, height - top);
      columns += span.begin / height * count;
      rows += (2 * top + count - 1) * count / 2;
      span.begin += count;
    }
  }
  const auto area = static_cast<double>(rle_area(rle));
  return {static_cast<double>(columns) / area, static_cast<double>(rows) / area};
}

Box rle_bounds(const Rle& rle) {
  const std::vector<PixelSpan> spans = rle_spans(rle);
  if (spans.empty()) return {};
  const int64_t height = rle.size.height;
  int64_t top = height;
  int64_t bottom = 0;
  for (const PixelSpan& span : spans) {
    const bool wraps = span.begin / height != (span.end - 1) / height;
    top = std::min(top, wraps ? 0 : span.begin % height);
    bottom = std::max(bottom, wraps ? height : (span.end - 1) % height + 1);
  }
  const int64_t left = spans.front().begin / height;
  const int64_t right = (spans.back().end - 1) / height + 1;
  return {static_cast<float>(left), static_cast<float>(top), static_cast<float>(right), static_cast<float>(bottom)};
}

std::optional<std::vector<uint32_t>> parse_rle_counts(std::string_view text) {
  const auto is_last = [](char character) { return character < first_character + more_bit; };
  std::vector<uint32_t> runs(std::ranges::count_if(text, is_last));
  if (!text.empty() && !is_last(text.back())) return std::nullopt;
  const char* next = text.data();
  for (size_t index = 0; index < runs.size(); ++index) {
    int64_t value = 0;
    int shift = 0;
    for (int group = more_bit; (group & more_bit) != 0; shift += group_bits) {
      group = *next++ - first_character;
      if (group < 0 || group > (more_bit | group_mask) || shift > 32) return std::nullopt;
      value |= int64_t{group & group_mask} << shift;
    }
    value += predicted(runs, index) - 2 * (value & int64_t{1} << (shift - 1));
    if (value < 0 || value > std::numeric_limits<uint32_t>::max()) return std::nullopt;
    runs[index] = static_cast<uint32_t>(value);
  }
  return runs;
}

std::string format_rle_counts(const std::vector<uint32_t>& runs) {
  std::string text;
  for (size_t i = 0; i < runs.size(); ++i) {
    int64_t value = runs[i] - predicted(runs, i);
    for (; value < -sign_bit || value >= sign_bit; value >>= group_bits) {
      text += static_cast<char>(first_character + more_bit + (value & group_mask));
    }
    text += static_cast<char>(first_character + (value & group_mask));
  }
  return text;
}

Rle rle_placed(const Rle& rle, int x, int y, Size size) {
  const int64_t height = rle.size.height;
  std::vector<PixelSpan> spans;
  for (auto [begin, end] : rle_spans(rle)) {
    while (begin < end) {
      const int64_t column = begin / height;
      const int64_t stop = std::min(end, (column + 1) * height);
      const int64_t shift = (column + x) * size.height + y - column * height;
      spans.push_back({std::exchange(begin, stop) + shift, stop + shift});
    }
  }
  return rle_from_spans(std::move(spans), size);
}

Rle rle_union(const Rle& a, const Rle& b) {
  std::vector<PixelSpan> spans = rle_spans(a);
  std::ranges::copy(rle_spans(b), std::back_inserter(spans));
  return rle_from_spans(std::move(spans), a.size);
}

Rle to_rle(const Mask& mask, Size size) {
  if (const auto* rle = std::get_if<Rle>(&mask)) return *rle;
  if (const auto* parts = std::get_if<Polygons>(&mask)) return rasterise(*parts, size);
  return rle_from_spans({}, size);
}

Json rle_json(const Rle& rle) {
  return {{"size", {rle.size.height, rle.size.width}}, {"counts", format_rle_counts(rle.runs)}};
}

}  // namespace lanner
