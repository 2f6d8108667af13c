#include "command.h"
#include "lanner/api/doctor.h"
#include "lanner/machine/gpu.h"
#include "program.h"
#include "supervisor.h"

int main(int argc, char** argv) {
  using namespace lanner;
  cli::leave(cli::run_program(cli::all_commands(), {argv + 1, argv + argc}, [] { return describe(libtorch_build()); }));
}
