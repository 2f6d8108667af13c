#include "commands.h"

namespace lanner::cli {

Command demo_command();
Command check_command();
Command plan_command();
Command train_command();
Command eval_command();
Command predict_command();
Command export_command();
Command convert_command();
Command doctor_command();
Command models_command();
Command completion_command();

const std::vector<Command>& all_commands() {
  static const std::vector<Command> commands = {
      demo_command(),   check_command(),   plan_command(),   train_command(),  eval_command(),      predict_command(),
      export_command(), convert_command(), doctor_command(), models_command(), completion_command()};
  return commands;
}

}  // namespace lanner::cli
