#pragma once

namespace lanner {

/// This process's place in a job, as mpirun or srun has told it.
struct Launch {
  int rank = 0;
  int size = 1;
  bool by_open_mpi = false;
};

/// Call it before the process forks.
Launch this_launch();

}  // namespace lanner
