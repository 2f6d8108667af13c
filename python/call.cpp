#include "call.h"

#include <nanobind/stl/string.h>

#include <cmath>

#include "caller.h"
#include "console.h"
#include "lanner/api/guest.h"
#include "program.h"

namespace lanner::python {

nb::object object_of(const Json& value) {
  const auto text = [](const std::string& bytes) {
    return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
  };
  if (value.is_object()) {
    nb::dict items;
    for (const auto& [key, item] : value.items()) items[text(key)] = object_of(item);
    return items;
  }
  if (value.is_array()) {
    nb::list items;
    for (const Json& item : value) items.append(object_of(item));
    return items;
  }
  if (value.is_string()) return text(value.get_ref<const std::string&>());
  if (value.is_boolean()) return nb::bool_(value.get<bool>());
  if (value.is_number_unsigned()) return nb::int_(value.get<uint64_t>());
  if (value.is_number_integer()) return nb::int_(value.get<int64_t>());
  if (value.is_number() && std::isfinite(value.get<double>())) return nb::float_(value.get<double>());
  return nb::none();
}

std::string text_in(nb::handle bytes) {
  const auto own = nb::cast<nb::bytes>(bytes);
  return {own.c_str(), own.size()};
}

OptionValues values_in(const nb::dict& given) {
  OptionValues values;
  for (const auto& [name, value] : given) {
    OptionValue& own = values[nb::cast<std::string>(name)];
    if (nb::isinstance<nb::dict>(value)) {
      auto& pairs = own.emplace<OptionMap>();
      for (const auto& [from, to] : nb::cast<nb::dict>(value)) pairs.emplace_back(text_in(from), text_in(to));
    } else if (nb::isinstance<nb::list>(value)) {
      auto& items = own.emplace<OptionList>();
      for (const nb::handle item : value) items.push_back(text_in(item));
    } else {
      own = text_in(value);
    }
  }
  return values;
}

void set_error(const Error& error, Json document, Diagnostics earlier) {
  std::string message;
  for (const Diagnostic& one : error.diagnostics()) message += cli::render(earlier.emplace_back(one), false);
  document["diagnostics"] = diagnostics_json(earlier);
  const nb::object raised =
      nb::module_::import_("lanner._errors")
          .attr("error_for")(static_cast<int>(error.failure()), object_of(message), object_of(document));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

Call::Call(nb::handle listener) {
  context.document = Json::object();
  context.observer = cli::telling([this, listener](const char* kind, const Json& news) {
    if (!stopping_) run_as_host([&] { in_python([&] { listener(kind, object_of(news)); }); });
  });
  context.observer.diagnostic = [this, tell = context.observer.diagnostic](const Diagnostic& one) {
    tell(diagnostics_.emplace_back(one));
  };
  context.observer.stop_requested = [this] { return stopping_.load(); };
}

nb::object Call::run(const std::function<void()>& work) {
  std::optional<Error> failure;
  try {
    const nb::gil_scoped_release released;
    run_as_guest(work, [this] {
      in_python([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
    });
  } catch (...) {
    failure = cli::current_error();
  }
  if (raised_) std::rethrow_exception(raised_);
  if (failure) {
    set_error(*failure, context.document, diagnostics_);
    throw nb::python_error();
  }
  context.document["diagnostics"] = diagnostics_json(diagnostics_);
  return object_of(context.document);
}

void Call::in_python(const std::function<void()>& act) {
  const nb::gil_scoped_acquire acquired;
  try {
    act();
  } catch (const nb::python_error&) {
    if (!stopping_.exchange(true)) raised_ = std::current_exception();
  }
}

}  // namespace lanner::python
