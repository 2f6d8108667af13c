#include "lanner/geometry/canvas.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace lanner {
namespace {

Size padded(Size size, SizeRule rule) { return {rule.rounded_up(size.width), rule.rounded_up(size.height)}; }

std::optional<int> parse_side(std::string_view text) {
  int side = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), side);
  if (end != text.data() + text.size() || side < SizeRule::smallest_side || side > SizeRule::largest_side) return {};
  return side;
}

}  // namespace

std::optional<SizeRule> parse_size_rule(std::string_view text) {
  const size_t cross = text.find('x');
  const auto first = parse_side(text.substr(0, cross));
  const auto second = cross == std::string_view::npos ? first : parse_side(text.substr(cross + 1));
  if (!first || !second) return {};
  return SizeRule{std::min(*first, *second), std::max(*first, *second)};
}

std::string to_string(SizeRule rule) {
  return rule.short_side == rule.long_side ? fmt::format("{}", rule.long_side)
                                           : fmt::format("{}x{}", rule.short_side, rule.long_side);
}

Size resized(Size image, SizeRule rule) {
  if (rule.resize == Resize::stretch) return padded({rule.long_side, rule.short_side}, rule);
  const double scale = std::min(static_cast<double>(rule.short_side) / std::min(image.width, image.height),
                                static_cast<double>(rule.long_side) / std::max(image.width, image.height));
  const double rounding = rule.sizing == Sizing::truncated ? 0 : 0.5;
  const auto side = [&](int pixels) { return std::max(1, static_cast<int>(pixels * scale + rounding)); };
  return {side(image.width), side(image.height)};
}

std::vector<Size> shared_canvases(SizeRule rule) {
  if (rule.resize == Resize::stretch) return {resized({}, rule)};
  rule.sizing = Sizing::shared;
  std::vector<Size> canvases;
  for (const Size aspect :
       {Size{rule.long_side, rule.short_side}, Size{1, 1}, Size{4, 3}, Size{3, 2}, Size{16, 9}, Size{3, 1}}) {
    const Size canvas = padded(resized(aspect, rule), rule);
    for (const Size turned : {canvas, Size{canvas.height, canvas.width}}) {
      if (std::ranges::find(canvases, turned) == canvases.end()) canvases.push_back(turned);
    }
  }
  std::ranges::stable_sort(canvases, {}, pixel_count);
  return canvases;
}

Size canvas_for(Size image, SizeRule rule) {
  const Size needed = resized(image, rule);
  if (rule.sizing != Sizing::shared) return padded(needed, rule);
  const std::vector<Size> canvases = shared_canvases(rule);
  return *std::ranges::find_if(
      canvases, [&](Size canvas) { return canvas.width >= needed.width && canvas.height >= needed.height; });
}

}  // namespace lanner
