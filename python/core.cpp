// lanner._core: the library, for the typed package around it. _core.pyi has what it offers.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "lanner/base/peer_words.h"
#include "lanner/base/typos.h"
#include "program.h"

namespace lanner::python {
namespace {

/// The option table fills the options of the function in api/, and the report is given as its document.
nb::object run_command(const std::string& name, const nb::dict& given, nb::handle listener) {
  const OptionValues values = values_in(given);
  Call call(listener);
  return call.run([&] {
    const cli::Command& command = cli::find_command(cli::all_commands(), name);
    call.context.document = command.blank_document;
    command.run(cli::checked_arguments(command, values), call.context);
  });
}

}  // namespace
}  // namespace lanner::python

NB_MODULE(_core, module) {
  using namespace lanner::python;
  nb::set_leak_warnings(false);  // a model may outlive the interpreter
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const lanner::Error& error) {
      set_error(error);
    }
  });
  module.def("run", run_command);
  module.def("advice_on_peer_option", lanner::advice_on_peer_option);
  module.def("likely_name", lanner::likely_name);
  bind_pictures(module);
  bind_models(module);
}
