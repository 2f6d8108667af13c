#include "lanner/archive/safetensors.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

using support::thrown_by;

class Safetensors : public testing::Test {
 protected:
  void write_sample() {
    write_safetensors(file_, {{"w", "F32", {2}}, {"b", "U8", {3}}}, {{"model", "tiny"}},
                      [](size_t index) { return index == 0 ? "12345678" : "abc"; });
  }

  /// The complaint about a file with these bytes, on opening or verifying it.
  Diagnostic complaint(std::string_view bytes) {
    write_file(file_, bytes);
    return thrown_by([&] { SafetensorsReader(file_).verify(); });
  }

  static std::string with_header(std::string_view json, std::string_view data = "") {
    const uint64_t length = json.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof(length)).append(json).append(data);
  }

  support::ScratchFolder folder_;
  fs::path file_ = folder_ / "weights.safetensors";
};

TEST_F(Safetensors, RandomTensorsComeBackInOrderAndTheFileIsAlwaysTheSame) {
  const Metadata metadata = {{"a", "\"lanner_sha256\":\"" + std::string(64, '0')}, {"classes", "猫\n\"dog\""}};
  const std::vector<std::string> dtypes = {"F32", "I64", "U8", "BF16"};
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed, 0, "tensors");
    std::vector<TensorEntry> entries;
    std::vector<std::string> data;
    for (int64_t i = random.below(6); i > 0; --i) {
      TensorEntry& entry = entries.emplace_back("layer." + std::to_string(i), dtypes[random.below(4)]);
      for (int64_t axis = random.below(4); axis > 0; --axis) entry.shape.push_back(1 + random.below(5));
      for (char& byte : data.emplace_back(byte_size(entry), 0)) byte = static_cast<char>(random.next());
    }
    const auto bytes_of = [&](size_t index) { return std::string_view(data[index]); };
    write_safetensors(file_, entries, metadata, bytes_of);
    write_safetensors(folder_ / "again", entries, metadata, bytes_of);
    EXPECT_EQ(read_file(file_), read_file(folder_ / "again"));

    const SafetensorsReader reader(file_);
    EXPECT_TRUE(reader.verify());
    EXPECT_EQ(reader.metadata(), metadata);
    ASSERT_EQ(reader.entries(), entries);
    EXPECT_EQ(reader.find("absent"), nullptr);
    for (size_t i = 0; i < entries.size(); ++i) {
      std::string buffer(data[i].size(), 0);
      reader.read(*reader.find(entries[i].name), buffer);
      EXPECT_EQ(buffer, data[i]);
    }
  }
}

TEST_F(Safetensors, EveryTruncationIsRefusedOnOpening) {
  write_sample();
  for (auto size = fs::file_size(file_); size-- > 0;) {
    fs::resize_file(file_, size);
    EXPECT_EQ(thrown_by([&] { const SafetensorsReader reader(file_); }).code, "damaged-weights") << size;
  }
}

TEST_F(Safetensors, NoChangedByteVerifies) {
  write_sample();
  const std::string sound = read_file(file_);
  for (size_t i = 0; i < sound.size(); ++i) {
    std::string changed = sound;
    changed[i] ^= 1;
    write_file(file_, changed);
    bool verified = false;
    thrown_by([&] { verified = SafetensorsReader(file_).verify(); });
    EXPECT_FALSE(verified) << i;
  }
}

TEST_F(Safetensors, UnsoundHeadersAreRefused) {
  const auto tensor = [](const std::string& dtype, const std::string& shape, const std::string& offsets) {
    return with_header(R"({"w":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}",
                       "1234");
  };
  ASSERT_EQ(complaint(tensor("F32", "[1]", "[0,4]")).code, "");
  for (const std::string& bytes :
       {tensor("F31", "[1]", "[0,4]"), tensor("F32", "[2]", "[0,4]"), tensor("F32", "[-1]", "[0,4]"),
        tensor("F32", "[1.5]", "[0,4]"), tensor("F32", "[1]", "[4,8]"), tensor("F32", "[1]", "[0]"),
        tensor("U8", "[1]", "[0,1]"), tensor("F32", "[4294967296,4294967296]", "[0,0]"), with_header("{"),
        with_header(R"({"w":3})"), with_header(R"({"__metadata__":{"a":1}})"),
        with_header("{\"w\":" + std::string(100'000, '['))}) {
    EXPECT_EQ(complaint(bytes).code, "damaged-weights") << bytes.substr(8, 80);
  }
}

TEST_F(Safetensors, OtherKindsOfFileAreNamed) {
  EXPECT_NE(complaint("version https://git-lfs").message.find("Git LFS"), std::string::npos);
  EXPECT_NE(complaint("PK\3\4 archive/data.pkl").message.find("pickle"), std::string::npos);
  EXPECT_NE(complaint("\1\1\1\1\1\1\1\1{}").message.find("limit"), std::string::npos);
  EXPECT_EQ(complaint("<!DOCTYPE html>").code, "not-safetensors");
  EXPECT_EQ(thrown_by([&] { const SafetensorsReader reader(folder_ / "absent"); }).code, "unreadable-file");
}

TEST_F(Safetensors, AFailedWriteKeepsTheOldFile) {
  write_sample();
  const std::string old = read_file(file_);
  const auto one_byte = [](size_t) { return "x"; };
  EXPECT_THROW(write_safetensors(file_, {{"w", "F32", {2}}}, {}, one_byte), std::invalid_argument);
  EXPECT_THROW(write_safetensors(file_, {{"w", "U8", {}}, {"w", "U8", {}}}, {}, one_byte), std::invalid_argument);
  EXPECT_EQ(read_file(file_), old);
}

}  // namespace
}  // namespace lanner
