#include "program.h"

namespace lanner::cli {

// Each is defined in NAME_command.cpp.
Command check_command();
Command convert_command();
Command eval_command();

}  // namespace lanner::cli

int main(int argc, char** argv) {
  using namespace lanner::cli;
  // In the order of `lanner --help`.
  const std::vector<Command> commands = {
      check_command(),
      eval_command(),
      convert_command(),
  };
  return run_program(commands, {argv + 1, argv + argc});
}
