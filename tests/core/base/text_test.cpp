#include <gtest/gtest.h>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/base/typos.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

TEST(Units, ReadsSizes) {
  EXPECT_EQ(parse_bytes("3GiB"), 3 * gibibyte);
  EXPECT_EQ(parse_bytes("1.5 GB"), 1'500'000'000);
  EXPECT_EQ(parse_bytes("512m"), 512 * mebibyte);
  EXPECT_EQ(parse_bytes("1000"), 1000);
  for (const char* bad : {"", "GiB", "-1G", "1,5G", "3 apples", "1G1", "nan", "inf", "9999999999T"}) {
    EXPECT_EQ(parse_bytes(bad), std::nullopt) << bad;
  }
}

TEST(Units, ReadsDurations) {
  EXPECT_EQ(parse_seconds("90s"), 90);
  EXPECT_EQ(parse_seconds("1h30m"), 5400);
  EXPECT_EQ(parse_seconds("1.5 h"), 5400);
  for (const char* bad : {"", "10", "m", "-5m", "1h30", "5 weeks"}) EXPECT_EQ(parse_seconds(bad), std::nullopt) << bad;
}

TEST(Units, WritesForPeople) {
  EXPECT_EQ(format_bytes(1), "1 byte");
  EXPECT_EQ(format_bytes(340 * mebibyte), "340 MiB");
  EXPECT_EQ(format_bytes(5 * gibibyte / 2), "2.5 GiB");
  EXPECT_EQ(format_seconds(0.42), "0.4 s");
  EXPECT_EQ(format_seconds(59.7), "1 min 00 s");
  EXPECT_EQ(format_seconds(7500), "2 h 05 min");
  EXPECT_EQ(count_of(1630, "image"), "1,630 images");
  EXPECT_EQ(count_of(2, "turned box"), "2 turned boxes");
  EXPECT_EQ(count_of(2, "class"), "2 classes");
  EXPECT_EQ(count_of(2, "batch"), "2 batches");
  EXPECT_EQ(count_of(2, "epoch"), "2 epochs");
  EXPECT_EQ(count_of(2, "recovery", "recoveries"), "2 recoveries");
}

TEST(Units, AWrittenSizeReadsBackClosely) {
  for (int64_t bytes = 20 * mebibyte; bytes < 100 * gibibyte; bytes += bytes / 7) {
    const auto exact = static_cast<double>(bytes);
    EXPECT_NEAR(static_cast<double>(parse_bytes(format_bytes(bytes)).value()), exact, exact / 30);
  }
}

TEST(NearestName, ForgivesSlipsCaseAndAbbreviation) {
  const std::vector<std::string> names = {"model", "memory", "epochs", "lr", "checkpoint-every", "seed"};
  EXPECT_EQ(nearest_name("modle", names), "model");
  EXPECT_EQ(nearest_name("MEMORY", names), "memory");
  EXPECT_EQ(nearest_name("epoch", names), "epochs");
  EXPECT_EQ(nearest_name("check", names), "checkpoint-every");
  EXPECT_EQ(nearest_name("checkpoint_every", names), "checkpoint-every");
  for (const std::string& name : names) EXPECT_EQ(nearest_name(name, names), name);
  EXPECT_EQ(nearest_name("model", {}), "");
}

TEST(LikelyName, IsOnlyOfASlipOrABeginning) {
  const std::vector<std::string> names = {"--out", "--iou", "--lr", "--lr-steps", "--no-pictures", "--threshold"};
  EXPECT_EQ(likely_name("--otu", names), "--out");
  EXPECT_EQ(likely_name("-treshhold", names), "--threshold");
  EXPECT_EQ(likely_name("thresh", names), "--threshold");
  EXPECT_EQ(likely_name("LR_STEP", names), "--lr-steps");
  for (const char* other : {"--show", "--format", "--agnostic-nms", "--no", "-o", "--ls", "--", ""})
    EXPECT_EQ(likely_name(other, names), "") << other;
}

TEST(Sha256, GivesThePublishedDigestInAnyPieces) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  Sha256 hash;
  for (const char* piece : {"a", "", "bc"}) hash.add(piece);
  EXPECT_EQ(hash.finish(), sha256("abc"));
}

}  // namespace
}  // namespace lanner
