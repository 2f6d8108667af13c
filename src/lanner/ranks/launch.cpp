#include "lanner/ranks/launch.h"

#include <unistd.h>

#include "lanner/base/files.h"
#include "lanner/machine/probe.h"

namespace lanner {
namespace {

int number_in(const char* name) {
  return static_cast<int>(std::strtol(environment_variable(name).c_str(), nullptr, 10));
}

/// `srun --pty` gives the first task a terminal, in which a person starts commands that no other task runs. The tasks
/// of an srun from that shell inherit SLURM_PTY_PORT, but not the terminal.
bool is_typed_in_a_slurm_shell() {
  static const pid_t first_process = ::getpid();
  const int task = number_in("SLURM_TASK_PID");
  if (number_in("SLURM_PTY_PORT") == 0 || number_in("SLURM_PROCID") != 0 || task == first_process) return false;
  const ProcessFacts facts = facts_of_process(std::to_string(task));
  return facts.terminal != 0 || facts_of_process(std::to_string(facts.parent)).name != "slurmstepd";
}

}  // namespace

Launch this_launch() {
  if (const int size = number_in("OMPI_COMM_WORLD_SIZE"); size > 0)
    return {number_in("OMPI_COMM_WORLD_RANK"), size, true};
  // Slurm can set PMI_SIZE too, but only mpiexec sets this one.
  if (is_typed_in_a_slurm_shell() && number_in("MPI_LOCALNRANKS") == 0) return {};
  if (const int size = number_in("PMI_SIZE"); size > 0) return {number_in("PMI_RANK"), size};
  // Not SLURM_NTASKS, which a batch script has too.
  if (const int size = number_in("SLURM_STEP_NUM_TASKS"); size > 0) return {number_in("SLURM_PROCID"), size};
  return {};
}

}  // namespace lanner
