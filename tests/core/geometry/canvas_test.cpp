#include "lanner/geometry/canvas.h"

#include <gtest/gtest.h>

#include <set>

#include "lanner/base/random.h"

namespace lanner {
namespace {

TEST(Canvas, SizeRulesReadBack) {
  for (const char* text : {"640", "800x1333"}) EXPECT_EQ(to_string(parse_size_rule(text).value()), text);
  for (const char* text : {"", "x", "8", "640x", "-640", "640.5", "99999", "1x2x3"})
    EXPECT_FALSE(parse_size_rule(text)) << text;
}

TEST(Canvas, UsualPhotosGetTheUsualSizes) {
  EXPECT_EQ(resized({640, 480}, {800, 1333}), (Size{1067, 800}));
  EXPECT_EQ(canvas_for({640, 480}, {800, 1333}), (Size{1088, 800}));
  EXPECT_EQ(canvas_for({1333, 800}, {800, 1333}), (Size{1344, 800}));
  EXPECT_EQ(canvas_for({3000, 4000}, {512, 512}), (Size{384, 512}));
}

TEST(Canvas, FewShapesHoldEveryImage) {
  Random random(0, 0, "canvas");
  for (const SizeRule rule : {SizeRule{512, 512}, SizeRule{800, 1333}, SizeRule{32, 32}}) {
    std::set<Size> shapes;
    for (int i = 0; i < 3000; ++i) {
      const Size image{static_cast<int>(std::exp2(random.uniform(0, 14))),
                       static_cast<int>(std::exp2(random.uniform(0, 14)))};
      const Size size = resized(image, rule);
      const Size canvas = canvas_for(image, rule);
      ASSERT_TRUE(size.width >= 1 && size.width <= canvas.width && size.height >= 1 && size.height <= canvas.height);
      ASSERT_TRUE(canvas.width % 32 == 0 && canvas.height % 32 == 0);
      shapes.insert(canvas);
    }
    EXPECT_LE(shapes.size(), 12U);
  }
}

}  // namespace
}  // namespace lanner
