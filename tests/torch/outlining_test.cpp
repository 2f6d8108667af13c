// SAM on a device, and what lies between a box and its label's mask.

#include <ATen/ops/full.h>
#include <ATen/ops/randint.h>
#include <fmt/ranges.h>

#include <set>

#include "device_operators.h"
#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/outlining/box_masks.h"
#include "lanner/outlining/mask_choice.h"
#include "lanner/outlining/sam.h"
#include "simulated_device.h"
#include "support.h"

namespace lanner {
namespace {

TEST(Sam, ADeviceGivesTheHostsMasksWithListedOperators) {
  const Tensor pixels = at::randint(256, {128, 128, 3}, at::kByte);
  const std::array prompt{PromptPoint{{0.2, 0.3}, PromptPoint::Kind::top_left},
                          PromptPoint{{0.7, 0.9}, PromptPoint::Kind::bottom_right}};
  Parameters on_host, on_device;
  const Sam host(on_host), device(on_device);
  on_host.allocate(at::kCPU, Kernels::tuned);
  on_device.allocate(Device("sim:0"), Kernels::tuned);
  for (const Parameter& parameter : on_host.all()) Parameters::initialise(parameter, 0);
  on_device.values().copy_(on_host.values());
  const MaskCandidates expected = host.decode(host.encode(pixels, {}), prompt, {});
  MaskCandidates actual;
  const auto launches = simulated::launches_in([&] {
    actual = device.decode(device.encode(to_device(pixels, on_device.device()), {}), prompt, {});
    chosen_mask(actual, {.box = Box{1, 1, 9, 9}}, {0, 0, 10, 10}, {10, 10});
  });
  EXPECT_LT(relative_error(actual.logits, expected.logits), 1e-4);
  EXPECT_LT(relative_error(actual.qualities, expected.qualities), 1e-4);
  std::set<std::string> unlisted;
  for (const simulated::Launch& launch : launches) {
    if (!is_listed_for_devices(launch.name)) unlisted.insert(launch.name);
  }
  EXPECT_TRUE(unlisted.empty()) << fmt::format("not in device_operators.h: {}", fmt::join(unlisted, " "));
}

TEST(Outlining, AWindowHoldsItsObjectAndEnlargesIt) {
  Random random(0, 0, "windows");
  for (int trial = 0; trial < 2000; ++trial) {
    const auto draw = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
    const Size image{static_cast<int>(draw(300, 9000)), static_cast<int>(draw(300, 9000))};
    const float side = draw(2, 290);
    const float x = draw(0, image.width - double{side}), y = draw(0, image.height - double{side});
    const Box object{x, y, x + side, y + side};
    const Box window = window_for(object, image, 512).value_or(clip(Box{0, 0, 1e9, 1e9}, image));
    ASSERT_NEAR(intersection_area(window, object), object.area(), 1e-3 * object.area());
    ASSERT_EQ(clip(window, image), window);
    const float reach = std::max(window.width(), window.height());
    ASSERT_TRUE(reach < 512 || side * 512 / reach > 31.9F);
  }
  EXPECT_FALSE(window_for({100, 100, 900, 900}, {4000, 3000}, 512));
  EXPECT_EQ(window_for({1000, 1000, 1020, 1020}, {4000, 3000}, 512),
            window_for({1030, 990, 1050, 1010}, {4000, 3000}, 512));
}

TEST(Outlining, ABoxCountsWhatIsInDoubtAndAClickTakesTheBestOfThree) {
  const Tensor logits = at::full({4, 10, 10}, -30.0F);
  logits[0].slice(0, 2, 8).slice(1, 2, 8).fill_(-2);
  logits[0].slice(0, 4, 6).slice(1, 4, 6).fill_(10);
  logits[2].slice(1, 0, 5).fill_(30);
  const MaskCandidates candidates{logits, upload(std::vector{0.9F, 0.1F, 0.8F, 0.2F}, at::kCPU)};
  const auto bounds_for = [&](const Prompt& prompt) {
    return rle_bounds(chosen_mask(candidates, prompt, {100, 0, 110, 10}, {200, 10}));
  };
  EXPECT_EQ(bounds_for({.box = Box{102, 2, 108, 8}}), (Box{102, 2, 108, 8}));
  EXPECT_EQ(bounds_for({.box = Box{102, 2, 108, 8}, .clicks = {{{105, 5}}}}), (Box{104, 4, 106, 6}));
  EXPECT_EQ(bounds_for({.clicks = {{{103, 5}}}}), (Box{100, 0, 105, 10}));
}

TEST(Outlining, ALabelKeepsAHoleIsNeverEmptyAndStaysInATurnedBox) {
  const Size image{200, 200};
  Instance object{.box = {50, 50, 150, 150}};
  const Rle square = rasterise({box_outline(object.box)}, image);
  EXPECT_EQ(polygons_bounds(std::get<Polygons>(as_label(square, object))), object.box);
  const Rle ring = rasterise({box_outline({50, 50, 150, 60}), box_outline({50, 140, 150, 150}),
                              box_outline({50, 50, 60, 150}), box_outline({140, 50, 150, 150})},
                             image);
  EXPECT_EQ(as_label(ring, object), Mask(ring));
  EXPECT_NEAR(polygons_area(std::get<Polygons>(as_label(rle_from_spans({}, image), object))), 7700, 200);
  object.oriented = OrientedBox{100, 100, 100, 20, 0.7F};
  EXPECT_NEAR(polygons_area(std::get<Polygons>(as_label(square, object))), 2000, 150);
}

}  // namespace
}  // namespace lanner
