#include "program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "caller.h"
#include "command.h"
#include "console.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/machine/probe.h"
#include "lanner/ranks/team.h"
#include "supervisor.h"
#include "unknown_words.h"

namespace lanner::cli {
namespace {

/// A reader that went away, or a limit on file size, must not end a run; nor may a file that we open later be given
/// the number of a closed standard stream.
void guard_streams() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

/// By default LLVM's OpenMP threads wait for 200 ms by giving up their turn over and over. Beside other busy programs,
/// each such turn costs a whole time slice. So they spin just long enough to bridge two operations, and then sleep.
void wait_briefly_for_work() {
  if (!environment_variable("OMP_WAIT_POLICY").empty()) return;
  const auto set_default = reinterpret_cast<void (*)(const char*)>(::dlsym(RTLD_DEFAULT, "kmp_set_defaults"));
  for (const auto& [name, value] : {std::pair{"KMP_BLOCKTIME", "200us"}, {"KMP_USE_YIELD", "0"}}) {
    ::setenv(name, value, 0);  // for a forked child, in which the library starts again
    if (set_default != nullptr) set_default(fmt::format("{}={}", name, environment_variable(name)).c_str());
  }
}

Error error_of(Failure failure, std::string code, std::string message, std::string help) {
  return {failure, {{.code = std::move(code), .message = std::move(message), .help = std::move(help)}}};
}

/// One process's output: diagnostics as they arrive, then the result, once.
class Report {
 public:
  explicit Report(bool as_json) : as_json_(as_json) {
    context.document = Json::object();
    shown_ = {.progress = [this](const Progress& progress) { console_.progress(progress); },
              .diagnostic = [this](const Diagnostic& diagnostic) { console_.diagnostic(diagnostic); },
              .log = [this](std::string_view line) { console_.log(line); }};
    if (caller_) shown_ = telling([this](const char* kind, const Json& news) { caller_.tell(kind, news); });
    const auto unless_quiet = [this](const auto& show) {
      return [this, &show](const auto& news) {
        if (!quiet) show(news);
      };
    };
    context.announce = [this](const std::string& text) {
      if (as_json_ || console_.result(printable_lines(text), Console::Kind::prose)) shown_.log(text);
    };
    context.observer = {.progress = unless_quiet(shown_.progress),
                        .diagnostic = [this](const Diagnostic& diagnostic) { add(diagnostic); },
                        .log = unless_quiet(shown_.log),
                        .stop_requested = [this] { return caller_.wants_stop() || signalled(); },
                        .event = unless_quiet(shown_.event)};
  }
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  int succeed() { return finish({}, 0); }
  int fail(const Error& error) { return finish(error.diagnostics(), static_cast<int>(error.failure())); }

  Context context;
  std::function<bool()> signalled = [] { return false; };
  bool quiet = false;  ///< a rank other than the first, which tells for all of them unless it may be gone

 private:
  void add(const Diagnostic& diagnostic) {
    if (!quiet || diagnostic.code == "rank-lost") shown_.diagnostic(diagnostic);
    diagnostics_.push_back(diagnostic);
  }

  int finish(const Diagnostics& errors, int exit_code) {
    std::optional<Error> lost;
    if (!as_json_ && !quiet) lost = console_.result(printable_lines(context.text), Console::Kind::prose);
    for (const Diagnostic& error : errors) add(error);
    context.document["diagnostics"] = diagnostics_json(diagnostics_);
    if (as_json_ && !quiet) lost = console_.result(json_text(context.document), Console::Kind::data);
    if (lost) add(lost->diagnostics()[0]);
    return lost && exit_code == 0 ? static_cast<int>(lost->failure()) : exit_code;
  }

  bool as_json_;
  Console console_;
  Caller caller_;
  Observer shown_;  ///< on the console, or else to the caller
  Diagnostics diagnostics_;
};

std::string overview(const std::vector<Command>& commands) {
  std::vector<Row> rows;
  rows.reserve(commands.size());
  for (const Command& command : commands) rows.push_back({"  " + command.name, command.summary});
  return fmt::format(
      "Lanner trains object detectors on your own images.\n\nUsage: lanner COMMAND [OPTIONS]\n\n{}\n"
      "Examples:\n  lanner check my-data\n  lanner train my-data --out run --time 10m\n  lanner predict run photos/ "
      "--out found\n\n"
      "lanner COMMAND --help lists a command's options; lanner --version gives the version.\n",
      format_table(rows, "ll"));
}

int run_attempt(const Command& command, const OptionValues& arguments, bool is_rank, Report& report) {
  try {
    if (is_rank) report.context.team = std::make_shared<Team>([&](const Error& error) { ::_exit(report.fail(error)); });
    command.run(arguments, report.context);
    return report.succeed();
  } catch (const DevicePoisoned& error) {
    report.context.observer.log(error.what());
    return device_poisoned_status;
  } catch (...) {
    return report.fail(current_error());
  }
}

int run_supervised(const Command& command, const OptionValues& arguments, Report& report) {
  const bool is_rank = command.rank_count != nullptr && this_launch().size > 1;
  report.quiet = is_rank && this_launch().rank > 0;
  const auto work = [&](const Attempt& attempt) {
    report.context.deaths = attempt.deaths;
    if (attempt.deaths.empty()) report.context.spent_seconds = process_age_seconds();
    report.signalled = attempt.stop_requested;
    const int exit_code = run_attempt(command, arguments, is_rank, report);
    report.context.team.reset();  // only now, since a launcher may end every rank as soon as one exits
    return exit_code;
  };
  return supervise(work, is_rank);
}

/// Removes a flag that may stand anywhere before "--".
bool take_flag(std::vector<std::string>& words, std::string_view flag) {
  const auto end = std::ranges::find(words, "--");
  const auto kept = std::remove(words.begin(), end, flag);
  const bool found = kept != end;
  words.erase(kept, end);
  return found;
}

int dispatch(const std::vector<Command>& commands, std::vector<std::string> words,
             const std::vector<std::string>& all_words, std::string (*build)(), Report& report) {
  Context& context = report.context;
  const auto answer = [&](const char* key, const std::string& value, std::string text) {
    context.document[key] = value;
    context.text = std::move(text);
    return report.succeed();
  };
  if (!words.empty() && words[0] == "help") words[0] = "--help";
  const bool wants_help = take_flag(words, "--help") || take_flag(words, "-h");
  if (words.empty()) {
    if (wants_help) return answer("help", overview(commands), overview(commands));
    context.observer.log(overview(commands));
    fail(Failure::usage, "missing-argument", "no command was given",
         "name one of the commands that lanner --help lists");
  }
  if (words[0] == "--version") {
    const std::string built = build != nullptr ? build() : "";
    context.document["build"] = built;
    return answer("version", LANNER_VERSION, "lanner " LANNER_VERSION "\n" + built);
  }

  const Command& command = find_command(commands, words[0]);
  if (wants_help) {
    std::ranges::transform(command.options, std::back_inserter(context.document["options"] = Json::array()),
                           option_json);
    return answer("help", help_text(command), help_text(command));
  }
  context.document = command.blank_document;
  const OptionValues arguments = parse_arguments(command, {words.begin() + 1, words.end()}, commands);
  if (command.rank_count != nullptr && this_launch().size == 1) {
    if (const int ranks = command.rank_count(arguments); ranks > 1) return run_own_ranks(ranks, all_words);
  }
  if (command.supervised) return run_supervised(command, arguments, report);
  if (command.runs_until_stopped != nullptr && command.runs_until_stopped(arguments))
    report.signalled = catch_stop_signals(true);
  command.run(arguments, context);
  return report.succeed();
}

}  // namespace

Error current_error() {
  const std::string report = "this is a fault in Lanner: please report it, with the command that you ran";
  try {
    throw;
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    for (Diagnostic& one : diagnostics) {
      // A stop that was asked for ends the work as an error does, but nothing has gone wrong.
      if (one.code == "stopped" || one.code == "check-interrupted") one.severity = Severity::note;
    }
    return {error.failure(), diagnostics};
  } catch (const DevicePoisoned& error) {
    return error_of(Failure::machine, "device-failed", error.what(), "run the same command again");
  } catch (const std::bad_alloc&) {
    return error_of(Failure::machine, "out-of-memory", "the machine ran out of memory",
                    "close other programs or raise the memory limit, then run the same command again");
  } catch (const std::exception& error) {
    return error_of(Failure::bug, "bug", error.what(), report);
  } catch (...) {
    return error_of(Failure::bug, "bug", "an exception of unknown type was thrown", report);
  }
}

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found == commands.end()) refuse_command(commands, name);
  return *found;
}

int run_program(const std::vector<Command>& commands, const std::vector<std::string>& words, std::string (*build)()) {
  guard_streams();
  wait_briefly_for_work();
  std::vector<std::string> rest = words;
  Report report(take_flag(rest, "--json"));
  try {
    return dispatch(commands, std::move(rest), words, build, report);
  } catch (...) {
    return report.fail(current_error());
  }
}

}  // namespace lanner::cli
