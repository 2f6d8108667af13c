#pragma once

#include <nanobind/nanobind.h>

#include <atomic>

#include "command.h"

namespace lanner::python {

namespace nb = nanobind;

/// Dicts, lists, numbers and text. A number that is not finite is None, as it is null in a document.
nb::object object_of(const Json& value);

std::string text_in(nb::handle bytes);
/// Each value is bytes, a list of them, or a dict of them.
OptionValues values_in(const nb::dict& given);

/// Sets the package's exception for this failure. `document` is the result as far as the work got.
void set_error(const Error& error, Json document = Json::object(), Diagnostics earlier = {});

/// One call from Python. Ctrl-C, or an exception in the listener, asks the work to stop, and is raised once it has.
class Call {
 public:
  explicit Call(nb::handle listener);

  /// Does `work` without the GIL, and gives the document. A failure is raised as the package's exception.
  nb::object run(const std::function<void()>& work);

  cli::Context context;

 private:
  void in_python(const std::function<void()>& act);

  Diagnostics diagnostics_;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr raised_;
};

void bind_models(nb::module_& module);
void bind_pictures(nb::module_& module);

}  // namespace lanner::python
