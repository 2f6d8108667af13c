#include <fmt/ranges.h>

#include "command.h"
#include "lanner/dataset/input/text.h"

namespace lanner::cli {
namespace {

const std::vector<std::string>& values_to_offer(const Option& option) {
  return option.choices.empty() ? option.suggestions : option.choices;
}

std::vector<Option> named_options(const Command& command) {
  std::vector<Option> options{{"--json", "", "print the result as one JSON document"}, {"--help", "", "print help"}};
  std::ranges::remove_copy_if(command.options, std::back_inserter(options), is_positional);
  return options;
}

/// Where it offers nothing, the shell offers files.
std::string bash_script() {
  std::string commands = "--help --version";
  std::string cases;
  for (const Command& command : all_commands()) {
    commands += " " + command.name;
    std::string names;
    for (const Option& option : named_options(command)) {
      names += " " + option.name;
      if (const auto& values = values_to_offer(option); !values.empty())
        cases += fmt::format("    \"{} {} \"*) offer=\"{}\" ;;\n", command.name, option.name, fmt::join(values, " "));
    }
    cases += fmt::format("    \"{} \"*\" -\"*) offer=\"{}\" ;;\n", command.name, names);
  }
  return fmt::format(R"(_lanner() {{
  local offer="" word="${{COMP_WORDS[COMP_CWORD]}}"
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD-1]}} $word" in
    "completion completion "*) offer="bash zsh fish" ;;
{}  esac
  [ "$COMP_CWORD" -gt 1 ] || offer="{}"
  COMPREPLY=($(compgen -W "$offer" -- "$word"))
}}
complete -o default -F _lanner lanner
)",
                     cases, commands);
}

std::string fish_script() {
  std::string script;
  for (const Command& command : all_commands()) {
    script += fmt::format("complete -c lanner -f -n __fish_use_subcommand -a {} -d {}\n", command.name,
                          shell_word(command.summary));
    for (const Option& option : named_options(command)) {
      const auto& values = values_to_offer(option);
      script += fmt::format(
          "complete -c lanner -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n", command.name, option.name.substr(2),
          !values.empty()
              ? fmt::format(" -{} -a '{}'", option.type == OptionType::paths ? 'r' : 'x', fmt::join(values, " "))
          : is_flag(option) ? ""
                            : " -r",
          shell_word(option.help));
    }
  }
  return script;
}

void run_completion(const OptionValues& arguments, Context& context) {
  const std::string shell = text_of(arguments.at("SHELL"));
  context.text = shell == "fish" ? fish_script() : bash_script();
  if (shell == "zsh")
    context.text.insert(0,
                        "(( $+functions[compdef] )) || { autoload -U compinit && compinit; }\nautoload -U bashcompinit "
                        "&& bashcompinit\n");
  context.document["script"] = context.text;
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "print a script that completes commands and options in a shell",
          .options = {{.name = "SHELL", .help = "the shell", .required = true, .choices = {"bash", "zsh", "fish"}}},
          .run = run_completion,
          .examples = {"bash > ~/.local/share/bash-completion/completions/lanner",
                       "fish > ~/.config/fish/completions/lanner.fish"}};
}

Command demo_command();
Command label_command();
Command check_command();
Command plan_command();
Command train_command();
Command eval_command();
Command predict_command();
Command export_command();
Command convert_command();
Command audit_command();
Command compare_command();
Command doctor_command();
Command explain_command();
Command models_command();
Command completion_command();

const std::vector<Command>& all_commands() {
  static const std::vector<Command> commands = {
      demo_command(),    label_command(),   check_command(),   plan_command(),    train_command(),
      eval_command(),    predict_command(), export_command(),  convert_command(), audit_command(),
      compare_command(), doctor_command(),  explain_command(), models_command(),  completion_command()};
  return commands;
}

}  // namespace lanner::cli
