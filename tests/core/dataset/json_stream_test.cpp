#include "lanner/dataset/input/json_stream.h"

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>

#include "lanner/base/json.h"
#include "lanner/base/random.h"
#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

Json random_value(Random& random, int depth) {
  static const std::array<Json, 8> plain{nullptr, true, -12, 0.25, "", "]}\"\\", "NaN \n é", "\\\\\""};
  if (depth == 0 || random.chance(0.3)) return plain.at(random.below(plain.size()));
  Json value = random.chance(0.5) ? Json::array() : Json::object();
  for (int64_t i = random.below(4); i > 0; --i) {
    if (value.is_array()) value.push_back(random_value(random, depth - 1));
    if (value.is_object()) value["I\"" + std::to_string(i)] = random_value(random, depth - 1);
  }
  return value;
}

Json streamed(const std::string& text, int64_t chunk_bytes) {
  Json whole = Json::object();
  const support::ScratchFolder folder;
  std::ofstream(folder / "a.json") << text;
  const auto visit = [&](std::string_view member, int64_t index, JsonValue value) {
    (index < 0 ? whole[member] : whole[member][index]) = Json::parse(value.json());
  };
  stream_json(folder / "a.json", visit, {.chunk_bytes = chunk_bytes});
  return whole;
}

TEST(JsonStream, AgreesWithAPlainParserWhereverChunksEnd) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed, 0, "json");
    Json document = Json::object();
    for (const char* member : {"a", "b\"", "c"}) {
      if (Json value = random_value(random, 4); value != Json::array()) document[member] = value;
    }
    const std::string text = (seed % 3 == 0 ? "\xef\xbb\xbf" : "") + document.dump(seed % 2 == 0 ? -1 : 2);
    for (const int64_t chunk_bytes : {1, 2, 7, 4096}) ASSERT_EQ(streamed(text, chunk_bytes), document) << text;
    ASSERT_EQ(support::thrown_by([&] { streamed(text.substr(0, 3 + random.below(std::ssize(text) - 3)), 5); }).code,
              "bad-json")
        << text;
  }
}

TEST(JsonStream, ManyObjectsAtOnceAreWhatTheyAreOneByOne) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed, 0, "objects");
    Json document;
    for (int i = 0; i < 60; ++i) {
      // What looks like a gap between two items also stands in a string, and in an inner list.
      const Json decoy = random.chance(0.2) ? Json("}, {") : Json::array({Json::object(), Json::object()});
      document[i < 40 ? "a" : "b"].push_back(
          {{"v", random_value(random, 2)}, {"w", random.chance(0.3) ? decoy : Json(i)}});
    }
    const std::string text = document.dump(seed % 2 == 0 ? -1 : 1);
    for (const int64_t chunk_bytes : {1, 300, 1000, 100'000}) ASSERT_EQ(streamed(text, chunk_bytes), document) << text;
  }
}

TEST(JsonStream, ReadsPythonsWordsForNumbersThatAreNotFinite) {
  EXPECT_EQ(streamed(R"({"a": [[NaN, -Infinity], Infinity], "b": -Infinity})", 3).dump(),
            R"({"a":[["NaN","-Infinity"],"Infinity"],"b":"-Infinity"})");
}

TEST(JsonStream, NamesTheLineOfAFault) {
  for (const char* text :
       {"{\n\"a\": [1,\n]}", "{\n\"a\": [1\n2]}", "{\n\"a\":\n{\"b\": None}}", "{}\n\n{}", "{\n\n'a': 1}"}) {
    const Diagnostic fault = support::thrown_by([&] { streamed(text, 4); });
    ASSERT_EQ(fault.code, "bad-json") << text;
    EXPECT_EQ(fault.examples.at(0).line, 3) << text;
  }
}

}  // namespace
}  // namespace lanner
