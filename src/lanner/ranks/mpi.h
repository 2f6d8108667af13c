#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>

#include "lanner/base/files.h"
#include "lanner/machine/library.h"

namespace lanner {

struct MpiError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The few calls that a team makes, over all ranks. The library is loaded only when it is needed, so a single device
/// needs none, and a cluster's own can be used: LANNER_MPI_LIBRARY, else Open MPI's under its launcher, else MPICH's.
/// It is for one thread at a time. Buffers must outlive their request.
class Mpi {
 public:
  /// A pointer in Open MPI, and an int in MPICH and its kin.
  using Handle = intptr_t;

  /// Throws `no-mpi`.
  Mpi();

  /// The mpiexec that goes with the library.
  fs::path launcher() const;

  /// Gives this rank and the number of ranks.
  std::pair<int, int> start();
  void finish();

  Handle begin_gather(std::span<const char> own, char* all, std::span<const int> counts, std::span<const int> offsets);
  Handle begin_sum(std::span<float> values);
  bool is_done(Handle& request);

  /// These two do not wait.
  void post(const uint64_t& note, int rank);
  std::optional<uint64_t> collect(int rank);

 private:
  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const;

  Library library_;
  Handle world_;
  Handle bytes_;
  Handle floats_;
  Handle sum_;
  Handle errors_return_;
  Handle in_place_;
  Handle no_status_;
};

}  // namespace lanner
