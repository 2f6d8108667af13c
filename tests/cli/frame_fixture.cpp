// Commands that fail, die and wait on request, for test_frame.py and test_supervisor.py.

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <new>

#include "console.h"
#include "lanner/base/units.h"
#include "program.h"

namespace lanner::cli {
namespace {

OptionList list_of(const OptionValues& arguments, const std::string& name) {
  return arguments.contains(name) ? items_in(arguments.at(name)) : OptionList();
}

void echo(const OptionValues& arguments, Context& context) {
  const auto read = [&](const std::string& name, const auto& reader) {
    Json& result = context.document[name.substr(2)] = 0;
    if (arguments.contains(name))
      read_option({name}, arguments.at(name), {}, [&] { result = reader(arguments.at(name)); });
  };
  context.document["words"] = list_of(arguments, "WORD");
  context.document["loud"] = arguments.contains("--loud");
  read("--count", [](const OptionValue& value) { return integer_in(value, -9, 9); });
  read("--rate", [](const OptionValue& value) { return number_in(value, 0, 1, "a share"); });
  read("--memory", bytes_in);
  read("--time", seconds_in);
  std::vector<Row> rows;
  for (const std::string& word : list_of(arguments, "WORD")) rows.push_back({word, std::to_string(word.size())});
  context.text = format_table(rows);
}

void warn(const OptionValues& arguments, Context& context) {
  const std::string name = text_of(arguments.at("NAME"));
  context.observer.progress({.task = "counting", .fraction = 0.5, .detail = "1/2", .seconds_left = 12});
  context.observer.diagnostic({.code = "odd-name",
                               .severity = Severity::warning,
                               .count = 1630,
                               .message = "1,630 labels say " + name,
                               .help = "rename them",
                               .examples = {{.file = "labels/1.txt", .line = 3, .excerpt = name}}});
  context.observer.progress({.task = "counting", .fraction = 1});
  context.text = "done";
}

void act(const std::string& action, Context& context) {
  if (action == "refuse") fail(Failure::refused, "bad-file", "the file is bad", "mend it", {.file = "a.txt"});
  if (action == "logic") throw std::logic_error("impossible");
  if (action == "allocate") throw std::bad_alloc();
  if (action == "poison") throw DevicePoisoned("device-side assert");
  if (action == "segv") static_cast<void>(std::raise(SIGSEGV));
  if (action == "abort") std::abort();
  if (action == "hangup") static_cast<void>(std::raise(SIGHUP));
  if (action == "kill") {
    [[maybe_unused]] const std::string ballast(64 * mebibyte, 'x');
    static_cast<void>(std::raise(SIGKILL));
  }
  if (action == "wait") {
    context.observer.log(fmt::format("waiting {}", ::getpid()));
    while (!context.observer.stop_requested()) ::usleep(1000);
    context.document["status"] = "stopped";
    fail(Failure::stopped, "stopped", "stopped on request", "run it again");
  }
}

/// The nth process does the nth action, and the first with none finishes.
void work(const OptionValues& arguments, Context& context) {
  for (const Death& death : context.deaths) {
    context.document["deaths"].push_back({{"cause", static_cast<int>(death.cause)},
                                          {"signal", death.signal},
                                          {"peak", death.peak_resident_bytes},
                                          {"text", describe(death)}});
  }
  const auto actions = list_of(arguments, "ACTION");
  if (context.deaths.size() < actions.size()) act(actions[context.deaths.size()], context);
  context.document["status"] = "finished";
}

}  // namespace
}  // namespace lanner::cli

int main(int argc, char** argv) {
  using namespace lanner::cli;
  const rlimit no_core_files{};
  ::setrlimit(RLIMIT_CORE, &no_core_files);
  const std::vector<lanner::Option> actions = {{.name = "ACTION", .repeated = true}};
  const lanner::Json blank = {{"status", "failed"}, {"deaths", lanner::Json::array()}};
  const std::vector<Command> commands = {
      {.name = "echo",
       .summary = "repeats its arguments",
       .options = {{.name = "WORD", .help = "what to repeat", .required = true, .repeated = true},
                   {"--loud"},
                   {"--count", "N"},
                   {"--rate", "X"},
                   {"--memory", "SIZE"},
                   {"--time", "TIME"},
                   {.name = "--colour", .value_name = "NAME", .choices = {"red", "green"}}},
       .run = echo},
      {.name = "warn", .options = {{"NAME"}}, .run = warn},
      {.name = "plain", .options = actions, .run = work, .blank_document = blank},
      {.name = "supervised", .options = actions, .run = work, .supervised = true, .blank_document = blank},
  };
  return run_program(commands, {argv + 1, argv + argc});
}
