#include "lanner/ranks/mpi.h"

#include <fmt/format.h>
#include <mpi.h>

#include "lanner/base/diagnostic.h"
#include "lanner/ranks/team.h"

namespace lanner {
namespace {

std::string mpi_library_name() {
  const std::string chosen = environment_variable("LANNER_MPI_LIBRARY");
  return !chosen.empty() ? chosen : this_launch().by_open_mpi ? "libmpi.so.40" : "libmpi.so.12";
}

}  // namespace

template <typename... Arguments>
void Mpi::call(const char* name, Arguments... arguments) const {
  if (const int status = library_.call(name, arguments...); status != 0) {
    throw MpiError(fmt::format("{} failed with code {}", name, status));
  }
}

// MPICH's handles are constants in its header, which its kin share. Open MPI's are addresses in its library.
Mpi::Mpi()
    : library_(mpi_library_name(), RTLD_GLOBAL),
      world_(MPI_COMM_WORLD),
      bytes_(MPI_BYTE),
      floats_(MPI_FLOAT),
      sum_(MPI_SUM),
      errors_return_(MPI_ERRORS_RETURN),
      in_place_(reinterpret_cast<Handle>(MPI_IN_PLACE)),  // NOLINT(performance-no-int-to-ptr)
      no_status_(reinterpret_cast<Handle>(MPI_STATUS_IGNORE)) {
  if (!library_) {
    fail(Failure::machine, "no-mpi", fmt::format("several ranks need MPI: {}", ::dlerror()),
         "set LANNER_MPI_LIBRARY to the libmpi.so that goes with your launcher");
  }
  const auto address = [&](const char* name) { return reinterpret_cast<Handle>(library_.symbol(name)); };
  if (address("ompi_mpi_comm_world") == 0) return;
  world_ = address("ompi_mpi_comm_world");
  bytes_ = address("ompi_mpi_byte");
  floats_ = address("ompi_mpi_float");
  sum_ = address("ompi_mpi_op_sum");
  errors_return_ = address("ompi_mpi_errors_return");
  // These two have no symbol, and its header cannot be included beside MPICH's.
  in_place_ = 1;
  no_status_ = 0;
}

fs::path Mpi::launcher() const { return program_beside(library_.symbol("MPI_Init_thread"), "mpiexec"); }

std::pair<int, int> Mpi::start() {
  int provided = 0, rank = 0, size = 0;
  call("MPI_Init_thread", Handle{0}, Handle{0}, int{MPI_THREAD_SERIALIZED}, &provided);
  call("MPI_Comm_set_errhandler", world_, errors_return_);
  call("MPI_Comm_rank", world_, &rank);
  call("MPI_Comm_size", world_, &size);
  return {rank, size};
}

/// MPICH tells its launcher only in an exit handler, which a process that ends by _exit never runs. The launcher would
/// then take the first rank that leaves for dead, and kill the others.
void Mpi::finish() {
  library_.call("MPI_Finalize");
  library_.close();
}

Mpi::Handle Mpi::begin_gather(std::span<const char> own, char* all, std::span<const int> counts,
                              std::span<const int> offsets) {
  Handle request = 0;
  call("MPI_Iallgatherv", own.data(), static_cast<int>(own.size()), bytes_, all, counts.data(), offsets.data(), bytes_,
       world_, &request);
  return request;
}

Mpi::Handle Mpi::begin_sum(std::span<float> values) {
  Handle request = 0;
  call("MPI_Iallreduce", in_place_, values.data(), static_cast<int>(values.size()), floats_, sum_, world_, &request);
  return request;
}

bool Mpi::is_done(Handle& request) {
  int done = 0;
  call("MPI_Test", &request, &done, no_status_);
  return done != 0;
}

void Mpi::post(const uint64_t& note, int rank) {
  Handle request = 0;
  call("MPI_Isend", &note, int{sizeof note}, bytes_, rank, 0, world_, &request);
  call("MPI_Request_free", &request);
}

std::optional<uint64_t> Mpi::collect(int rank) {
  int arrived = 0;
  call("MPI_Iprobe", rank, 0, world_, &arrived, no_status_);
  if (arrived == 0) return std::nullopt;
  uint64_t note = 0;
  call("MPI_Recv", &note, int{sizeof note}, bytes_, rank, 0, world_, no_status_);
  return note;
}

}  // namespace lanner
