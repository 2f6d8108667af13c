#pragma once

#include <string>
#include <vector>

namespace lanner {

/// This process's place in a job, as mpirun or srun has told it.
struct Launch {
  int rank = 0;
  int size = 1;
  bool by_open_mpi = false;
};

Launch this_launch();

std::string host_name();

constexpr const char* rank_lost_help =
    "run the same command again, on any number of ranks, to go on from the last checkpoint";

/// "cuda:0,1" -> "cuda:0" and "cuda:1"; "cpu,cpu" -> "cpu" twice.
std::vector<std::string> devices_in(const std::string& list);

}  // namespace lanner
