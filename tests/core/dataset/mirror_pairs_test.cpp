#include "lanner/dataset/checks/mirror_pairs.h"

#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <numbers>
#include <numeric>

#include "lanner/base/random.h"
#include "lanner/dataset/checks/postures.h"
#include "lanner/dataset/side_names.h"

namespace lanner {
namespace {

using namespace std::complex_literals;
using Spot = std::complex<double>;
using Twins = std::vector<int>;

struct Sketch {
  std::vector<Spot> spots;
  std::vector<int> hidden;
  bool faces_back = false;  ///< mirrored, with no points exchanged
};

struct Herd {
  std::function<Sketch(Random&)> sketch;
  int count = 48;
  double turn = 0.15;  ///< radians, either way
  double absent = 0;
  int frames = 1;  ///< near copies of each
  Twins flip_idx;
  std::vector<std::string> names;
};

Twins unpaired_points(size_t count) {
  Twins twins(count);
  std::iota(twins.begin(), twins.end(), 0);
  return twins;
}

Dataset dataset_of(const Herd& herd) {
  Random random(1, 0, "herd");
  auto skeleton = std::make_shared<Skeleton>(Skeleton{.names = herd.names, .mirror = herd.flip_idx});
  Dataset dataset{.format = "yolo", .classes = {{"thing", 0, skeleton}}, .splits = {{"train"}, {"val"}}};
  const auto jitter = [&](double reach) { return Spot{random.uniform(-reach, reach), random.uniform(-reach, reach)}; };
  for (int i = 0; i < herd.count; ++i) {
    const Sketch sketch = herd.sketch(random);
    while (skeleton->size() < sketch.spots.size()) skeleton->names.push_back(std::to_string(skeleton->size()));
    const Spot centre = Spot{500, 500} + jitter(300);
    const Spot factor = std::polar(60 + 60 * random.uniform(), random.uniform(-herd.turn, herd.turn));
    for (int frame = 0; frame < herd.frames; ++frame) {
      Pose pose{skeleton};
      for (const Spot spot : sketch.spots) {
        const Spot place = centre + factor * (sketch.faces_back ? -std::conj(spot) : spot) + jitter(1.5);
        pose.points.push_back({static_cast<float>(place.real()), static_cast<float>(place.imag()), 2});
      }
      for (const int point : sketch.hidden) pose.points[point].score = 1;
      for (Keypoint& point : pose.points) point.score *= random.chance(herd.absent) ? 0 : 1;
      const Instance object{.box = bounds_of(pose), .pose = std::make_shared<Pose>(pose)};
      dataset.splits[0].images.push_back({.objects = {object}});
    }
  }
  dataset.splits[1].images = {dataset.splits[0].images[0]};
  return dataset;
}

struct Settled {
  Twins mirror;
  std::string code;

  bool operator==(const Settled&) const = default;
  friend void PrintTo(const Settled& own, std::ostream* out) { *out << testing::PrintToString(own.mirror) << own.code; }
};

Settled settled(const Herd& herd) {
  Dataset dataset = dataset_of(herd);
  Diagnostics diagnostics;
  settle_mirror_pairs(dataset, diagnostics);
  EXPECT_LE(diagnostics.size(), 1);
  return {dataset.classes[0].skeleton->mirror, diagnostics.empty() ? "" : diagnostics[0].code};
}

/// Head, neck, then the elbows, hands and feet.
Sketch frontal_person(Random& random) {
  Sketch sketch{{-1.0i, -0.7i}};
  sketch.spots.resize(8);
  for (const int side : {0, 1}) {
    const auto placed = [&](Spot spot) { return side == 0 ? spot : -std::conj(spot); };
    const Spot elbow = -0.7i + std::polar(0.5, random.uniform(0.3, 1.1));
    sketch.spots[2 + side] = placed(elbow);
    sketch.spots[4 + side] = placed(elbow + std::polar(0.35, random.uniform(0, 2)));
    sketch.spots[6 + side] = placed({random.uniform(0.1, 0.4), 1});
  }
  return sketch;
}
const Twins person_twins{0, 1, 3, 2, 5, 4, 7, 6};

/// Nose, neck, tail, then the knee and foot of four legs. The far ones may be higher, and hidden at the knee.
auto walking_animal(double share_facing_back, bool shows_far_side = true) {
  return [=](Random& random) {
    Sketch sketch{
        {{-1.4, random.uniform(-0.5, -0.1)}, {-0.7, -0.6}, {0.8, -0.5}}, {}, random.chance(share_facing_back)};
    for (const double hip : {-0.5, 0.7}) {
      const double swing = random.uniform(-0.5, 0.5);
      for (const bool is_left : {true, false}) {
        const bool is_far = shows_far_side && is_left == sketch.faces_back;
        if (is_far && random.chance(0.7)) sketch.hidden.push_back(static_cast<int>(sketch.spots.size()));
        for (const double length : {0.35, 0.8})
          sketch.spots.push_back(Spot{hip, is_far ? -0.06 : 0} + 1.0i * std::polar(length, is_left ? swing : -swing));
      }
    }
    return sketch;
  };
}
const Twins animal_twins{0, 1, 2, 5, 6, 3, 4, 9, 10, 7, 8};

auto rigid_thing(const std::vector<Spot>& spots, double share_facing_back = 0) {
  return [=](Random& random) { return Sketch{spots, {}, random.chance(share_facing_back)}; };
}
const std::vector<Spot> fish_profile{-1, {-0.75, -0.1}, {-0.1, -0.4}, {1, -0.25}, {1, 0.25}, {0.3, 0.3}};
const std::vector<Spot> page_corners{{-0.7, -1}, {0.7, -1}, {0.7, 1}, {-0.7, 1}};
constexpr double any_turn = std::numbers::pi;

TEST(MirrorPairs, AnExportersIdentityIsReplacedInTheClassAndEveryPose) {
  Dataset dataset = dataset_of({.sketch = walking_animal(0.4), .flip_idx = unpaired_points(11)});
  Diagnostics diagnostics;
  settle_mirror_pairs(dataset, diagnostics);
  EXPECT_EQ(dataset.classes[0].skeleton->mirror, animal_twins);
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images)
      EXPECT_EQ(image.objects[0].pose->skeleton, dataset.classes[0].skeleton);
  }
  ASSERT_EQ(diagnostics.size(), 1);
  EXPECT_EQ(diagnostics[0].severity, Severity::warning);
  EXPECT_EQ(diagnostics[0].help, "correct it in data.yaml: flip_idx: [0, 1, 2, 5, 6, 3, 4, 9, 10, 7, 8]");
}

TEST(MirrorPairs, AreFoundFromTheFrontAndFromAbove) {
  const Settled found{person_twins, "mirror-pairs-found"};
  EXPECT_EQ(settled({.sketch = frontal_person}), found);
  EXPECT_EQ(settled({.sketch = frontal_person, .turn = any_turn}), found);
  EXPECT_EQ(settled({.sketch = frontal_person, .count = 80, .absent = 0.3}), found);
  EXPECT_EQ(settled({.sketch = frontal_person, .count = 16, .frames = 10}), found);
  EXPECT_EQ(settled({.sketch = rigid_thing(page_corners)}).mirror, (Twins{1, 0, 3, 2}));
}

TEST(MirrorPairs, AnIdentityIsKeptWhereTheLabelsSupportIt) {
  const Settled fish{unpaired_points(6)}, arrow{unpaired_points(2)};
  EXPECT_EQ(settled({.sketch = rigid_thing(fish_profile, 0.3), .flip_idx = fish.mirror}), fish);
  EXPECT_EQ(settled({.sketch = rigid_thing({-1, 1}), .turn = any_turn, .flip_idx = arrow.mirror}), arrow);
  EXPECT_EQ(settled({.sketch = rigid_thing({-1, 1}, 0.3)}), arrow);
  EXPECT_EQ(settled({.sketch = rigid_thing({0}), .count = 1}), Settled{{0}});
}

TEST(MirrorPairs, NothingIsTrustedWhereTheLabelsCannotTell) {
  const Settled unknown{{}, "mirror-pairs-unknown"};
  const Twins identity = unpaired_points(11);
  EXPECT_EQ(settled({.sketch = walking_animal(0), .flip_idx = identity}), unknown);
  EXPECT_EQ(settled({.sketch = walking_animal(0.5, false), .flip_idx = identity}), unknown);
  EXPECT_EQ(settled({.sketch = walking_animal(0.5, false), .count = 4, .frames = 30, .flip_idx = identity}), unknown);
  EXPECT_EQ(settled({.sketch = rigid_thing(fish_profile), .flip_idx = unpaired_points(6)}), unknown);
  EXPECT_EQ(settled({.sketch = rigid_thing({-1, 1}), .flip_idx = {0, 1}}), unknown);
  EXPECT_EQ(settled({.sketch = rigid_thing({-1, 1, 0.6i})}), unknown);
  EXPECT_EQ(settled({.sketch = rigid_thing(page_corners), .turn = any_turn}), unknown);
  EXPECT_EQ(settled({.sketch = frontal_person, .absent = 1}), unknown);
}

TEST(MirrorPairs, StatedPairsStandUnlessTheLabelsContradictThem) {
  EXPECT_EQ(settled({.sketch = walking_animal(0.5), .flip_idx = animal_twins}), Settled{animal_twins});
  EXPECT_EQ(settled({.sketch = walking_animal(0), .flip_idx = animal_twins}), Settled{animal_twins});
  EXPECT_EQ(settled({.sketch = frontal_person, .count = 2, .flip_idx = person_twins}), Settled{person_twins});

  const Settled mended{person_twins, "wrong-mirror-pairs"}, dropped{{}, "wrong-mirror-pairs"};
  EXPECT_EQ(settled({.sketch = frontal_person, .flip_idx = {0, 1, 3, 2, 5, 4, 6, 7}}), mended);
  EXPECT_EQ(settled({.sketch = frontal_person, .count = 2, .flip_idx = {1, 2, 0, 3, 4, 5, 6, 9}}), dropped);
  EXPECT_EQ(settled({.sketch = rigid_thing(page_corners), .flip_idx = {3, 2, 1, 0}}), dropped);
  // Front legs for hind legs, and feet without their knees.
  EXPECT_EQ(settled({.sketch = walking_animal(0), .flip_idx = {0, 1, 2, 7, 8, 9, 10, 3, 4, 5, 6}}), dropped);
  EXPECT_EQ(settled({.sketch = walking_animal(0), .flip_idx = {0, 1, 2, 3, 6, 5, 4, 7, 10, 9, 8}}), dropped);
}

TEST(MirrorPairs, NamesGivePairsAndForbidOthers) {
  Herd herd{.sketch = frontal_person,
            .names = {"head", "neck", "LElbow", "RElbow", "LHand", "RHand", "LFoot", "RFoot"}};
  EXPECT_EQ(settled(herd), Settled{person_twins});
  herd.flip_idx = unpaired_points(8);
  EXPECT_EQ(settled(herd), (Settled{person_twins, "wrong-mirror-pairs"}));

  const auto gauge = [](Random& random) {
    return Sketch{{0, {-0.7, 0.7}, {0.7, 0.7}, -1.0i * std::polar(0.9, random.uniform(-2.3, 2.3))}};
  };
  EXPECT_EQ(settled({.sketch = gauge, .names = {"centre", "end1", "end2", "tip"}}).mirror, (Twins{0, 2, 1, 3}));
  EXPECT_EQ(settled({.sketch = gauge, .names = {"centre", "min", "max", "tip"}}).mirror, Twins{});
  EXPECT_EQ(settled({.sketch = rigid_thing({0}), .flip_idx = {0}, .names = {"left_eye"}}).mirror, Twins{});
}

TEST(MirrorPairs, TheSampleHasNoNearCopiesAndIgnoresTheImagesOrder) {
  const Dataset dataset = dataset_of({.sketch = walking_animal(0.5), .count = 12, .frames = 5});
  std::vector<const Instance*> objects;
  for (const LabelledImage& image : dataset.splits[0].images) objects.push_back(&image.objects[0]);
  const std::vector<Posture> sample = sample_postures(objects);
  Random(2, 0, "order").shuffle(objects);
  EXPECT_EQ(sample.size(), 12);
  EXPECT_TRUE(std::ranges::equal(sample, sample_postures(objects), {}, &Posture::places, &Posture::places));
}

TEST(MirrorPairs, FewPosesGiveTheRightPairsOrNone) {
  for (int count = 6; count < 30; count += 2) {
    const Twins mirror =
        settled({.sketch = walking_animal(0.3), .count = count, .absent = 0.2, .flip_idx = unpaired_points(11)}).mirror;
    EXPECT_TRUE(mirror.empty() || mirror == animal_twins) << count;
  }
}

TEST(MirrorPairs, EachClassIsJudgedAloneAndAKindOfOutcomeIsToldOnce) {
  Dataset dataset = dataset_of({.sketch = frontal_person});
  for (const int index : {1, 2}) {
    Dataset more = dataset_of({.sketch = rigid_thing(fish_profile), .count = 12});
    dataset.classes.push_back(more.classes[0]);
    for (LabelledImage& image : more.splits[0].images) {
      image.objects[0].class_index = index;
      dataset.splits[0].images.push_back(image);
    }
  }
  dataset.classes.push_back({"plain", 3});
  dataset.splits[0].images[0].objects.push_back({.class_index = 3});
  Diagnostics diagnostics;
  settle_mirror_pairs(dataset, diagnostics);
  EXPECT_EQ(dataset.classes[0].skeleton->mirror, person_twins);
  ASSERT_EQ(diagnostics.size(), 2);
  EXPECT_EQ(diagnostics[1].count, 2);
}

TEST(SideNames, PairTheUsualSpellingsAndNoOtherWords) {
  using Pairs = std::vector<std::pair<int, int>>;
  for (const auto& [right, left] :
       std::vector<std::pair<std::string, std::string>>{{"right_eye", "left_eye"},
                                                        {"Right Ear", "left-ear"},
                                                        {"r_hand", "l_hand"},
                                                        {"wing_R", "wing_L"},
                                                        {"earR", "earL"},
                                                        {"RShoulder", "LShoulder"},
                                                        {"RF_paw", "LF_paw"},
                                                        {"topright", "topleft"},
                                                        {"TR", "TL"},
                                                        {"R1", "L1"},
                                                        {"右眼", "左眼"},
                                                        {"right_eye_left_corner", "left_eye_right_corner"}})
    EXPECT_EQ(side_names({"nose", right, left}).pairs, (Pairs{{2, 1}})) << left;
  EXPECT_EQ(side_names({"lsho", "rsho", "lelb", "relb", "head"}).pairs.size(), 2);
  EXPECT_EQ(side_names({"lock", "rock"}).pairs, Pairs{});
  EXPECT_EQ(side_names({"k", "l", "r"}).pairs, Pairs{});
  EXPECT_FALSE(side_names({"cleft", "upright", "left_eye", "right_eye"}).has_lone_side);
  EXPECT_TRUE(side_names({"left_eye", "right_eye", "leftHand"}).has_lone_side);
}

}  // namespace
}  // namespace lanner
