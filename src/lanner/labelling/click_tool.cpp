#include "lanner/labelling/click_tool.h"

#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

constexpr int sam_side = 512;
constexpr size_t most_embeddings = 6;

}  // namespace

void ClickTool::set_state(std::string state, std::string message) {
  const std::scoped_lock lock(mutex_);
  state_ = std::move(state);
  message_ = std::move(message);
}

Json ClickTool::state_json() const {
  const std::scoped_lock lock(mutex_);
  return {{"state", state_}, {"message", message_}};
}

std::shared_ptr<const Embedding> ClickTool::embedding_of(uint64_t id, const ImageFile& image, PixelRange range,
                                                         std::optional<Box> window) {
  const auto known = [&]() -> std::shared_ptr<const Embedding> {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(latest_, [&](const Embedded& one) { return one.id == id && one.window == window; });
    if (found == latest_.end()) return nullptr;
    std::rotate(latest_.begin(), found, found + 1);
    return latest_.front().embedding;
  };
  if (auto embedding = known()) return embedding;
  const std::scoped_lock turn(embedding_mutex_);
  if (auto embedding = known()) return embedding;
  if (!outliner_) {
    set_state("loading", "The model that outlines objects is loading. The first time, it is downloaded.");
    try {
      outliner_.emplace(sam_side, resources_, observer_);
    } catch (const std::exception& error) {
      set_state("failed", error.what());
      throw;
    }
    set_state("ready", "");
  }
  const Box part = window.value_or(clip(Box{0, 0, INFINITY, INFINITY}, image.size));
  const double scale = std::min(1.0, 1.0 * sam_side / std::min(part.width(), part.height()));
  auto embedding = outliner_->embed(decode_image(image, range, scale), image.size, window);
  const std::scoped_lock lock(mutex_);
  latest_.push_front({id, window, embedding});
  latest_.resize(std::min(latest_.size(), most_embeddings));
  return embedding;
}

Polygons ClickTool::outline(uint64_t id, const ImageFile& image, PixelRange range, const Prompt& prompt) {
  const auto mask_in = [&](std::optional<Box> window) {
    const auto embedding = embedding_of(id, image, range, window);
    const std::scoped_lock turn(mask_mutex_);
    return outliner_->mask(*embedding, prompt);
  };
  if (prompt.box) return rough_outlines(mask_in(window_for(*prompt.box, image.size, sam_side)));
  if (prompt.clicks.empty()) {
    embedding_of(id, image, range, std::nullopt);
    return {};
  }
  const Rle mask = mask_in(std::nullopt);
  // A crop takes far longer than a click, so it is only for an object that is a few of the mask's cells across.
  constexpr float least_share = 1.0F / 40;
  Box around = rle_area(mask) > 0 ? rle_bounds(mask) : Box{INFINITY, INFINITY, 0, 0};
  for (const Click& click : prompt.clicks) {
    const auto x = static_cast<float>(click.place.x), y = static_cast<float>(click.place.y);
    around = {std::min(around.x1, x), std::min(around.y1, y), std::max(around.x2, x + 1), std::max(around.y2, y + 1)};
  }
  const bool is_tiny = around.width() < least_share * static_cast<float>(image.size.width) &&
                       around.height() < least_share * static_cast<float>(image.size.height);
  const std::optional<Box> window = is_tiny ? window_for(around, image.size, sam_side) : std::nullopt;
  return rough_outlines(window ? mask_in(window) : mask);
}

}  // namespace lanner
