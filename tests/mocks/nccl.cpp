// Stands in for libnccl.so.2. It checks what it is given, and sums as if every rank had the same values.

#include <array>
#include <cstddef>

namespace {

struct UniqueId {
  std::array<char, 128> bytes;
};

int rank_count = 0;
constexpr int invalid_argument = 4;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* ncclGetErrorString(int /*status*/) { return "invalid argument"; }

int ncclGetUniqueId(UniqueId* id) {
  id->bytes.fill('x');
  return 0;
}

int ncclCommInitRank(int** communicator, int ranks, UniqueId id, int rank) {
  *communicator = &(rank_count = ranks);
  return id.bytes.front() == 'x' && id.bytes.back() == 'x' && rank < ranks ? 0 : invalid_argument;
}

int ncclAllReduce(const float* from, float* to, size_t count, int type, int operation, const int* communicator,
                  void* stream) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i] * static_cast<float>(*communicator);
  return type == 7 && operation == 0 && stream == nullptr ? 0 : invalid_argument;
}
}

// NOLINTEND(readability-identifier-naming)
