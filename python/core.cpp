// lanner._core: the commands and a loaded model, for the typed package around it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>

#include "command.h"
#include "console.h"
#include "lanner/api/find.h"
#include "lanner/api/guest.h"
#include "lanner/api/open_model.h"
#include "lanner/api/options.h"
#include "lanner/base/diagnostic.h"
#include "lanner/imaging/bitmap.h"
#include "program.h"

namespace nb = nanobind;

namespace lanner::cli {
namespace {

/// One call from Python. Ctrl-C, or an exception in the listener, asks the work to stop, and is raised once it has.
class Call {
 public:
  explicit Call(nb::handle listener) : listener_(listener) {
    context.document = Json::object();
    context.observer = {.progress =
                            [this](const Progress& one) {
                              tell("progress", {one.task, one.fraction, one.detail,
                                                one.seconds_left ? Json(*one.seconds_left) : Json()});
                            },
                        .diagnostic =
                            [this](const Diagnostic& one) {
                              diagnostics_.push_back(one);
                              tell(one.severity == Severity::note ? "info" : "warning", render(one, false));
                            },
                        .log = [this](std::string_view line) { tell("info", line); },
                        .stop_requested = [this] { return stopping_.load(); }};
  }

  /// Does `work` without the GIL. Gives JSON: the exit code, the errors as text, and the document.
  std::string run(const std::function<void()>& work) {
    int exit_code = 0;
    std::string message;
    try {
      const nb::gil_scoped_release released;
      run_as_guest(work, [this] {
        in_python([] {
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
        });
      });
    } catch (...) {
      const Error error = current_error();
      exit_code = static_cast<int>(error.failure());
      for (const Diagnostic& one : error.diagnostics()) message += render(diagnostics_.emplace_back(one), false);
    }
    if (raised_) std::rethrow_exception(raised_);
    context.document["diagnostics"] = diagnostics_json(diagnostics_);
    return json_text({exit_code, message, context.document}, -1);
  }

  Context context;

 private:
  void in_python(const std::function<void()>& act) {
    const nb::gil_scoped_acquire acquired;
    try {
      act();
    } catch (const nb::python_error&) {
      if (!stopping_.exchange(true)) raised_ = std::current_exception();
    }
  }

  void tell(const char* kind, const Json& news) {
    if (!stopping_) run_as_host([&] { in_python([&] { listener_(kind, json_text(news, -1)); }); });
  }

  nb::handle listener_;
  Diagnostics diagnostics_;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr raised_;
};

std::string text_in(nb::handle value) {
  const auto bytes = nb::cast<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

/// Each value is bytes, a list of them, or a dict of them.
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

std::string run_command(const std::string& name, const nb::dict& given, nb::handle listener) {
  const OptionValues values = values_in(given);
  Call call(listener);
  return call.run([&] {
    const Command& command = find_command(all_commands(), name);
    call.context.document = command.blank_document;
    const OptionValues arguments = checked_arguments(command, values);
    if (command.rank_count != nullptr && command.rank_count(arguments) > 1)
      fail(Failure::usage, "not-supported", "several devices need a process each",
           "train on them with the lanner command");
    command.run(arguments, call.context);
  });
}

template <typename T>
using Array = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

/// Keeps its latest detections until their masks have been fetched.
class LoadedModel {
 public:
  std::string open(const nb::dict& given, nb::handle listener) {
    const OptionValues values = values_in(given);
    Call call(listener);
    return call.run([&] {
      const auto options = options_from<OpenOptions>(
          checked_arguments({.name = "predict", .options = options_in(option_table<OpenOptions>())}, values));
      const Observer& observer = call.context.observer;
      predictor_ =
          open_predictor(weights_file_of(options.model, observer), options.choices, options.resources, observer);
      const ModelDescription& model = predictor_->description();
      call.context.document = {{"name", model.name},
                               {"classes", class_names(model.classes)},
                               {"masks", has_masks(spec_called(model.name, {}).task)},
                               {"threshold", threshold_for(model, {})},
                               {"class_thresholds", thresholds_by_class(model)}};
    });
  }

  /// `pixels` is RGB, [H, W, 3].
  std::string find(const Array<const uint8_t>& pixels, const nb::dict& given, nb::handle listener) {
    const cv::Mat picture(static_cast<int>(pixels.shape(0)), static_cast<int>(pixels.shape(1)), CV_8UC3,
                          const_cast<uint8_t*>(pixels.data()));
    const ImageFile image = held_image(picture);
    const OptionValues values = values_in(given);
    Call call(listener);
    return call.run([&] {
      found_ =
          detect_objects(*predictor_, {&image, 1}, options_from<FindOptions>(values), call.context.observer)[0].objects;
      Json& rows = call.context.document["rows"] = Json::array();
      for (const Instance& one : found_)
        rows.push_back({one.box.x1, one.box.y1, one.box.x2, one.box.y2, one.score, one.class_index});
    });
  }

  /// `masks` is [N, H, W], for the latest detections and their image.
  void fill_masks(const Array<bool>& masks) const {
    const Size size{static_cast<int>(masks.shape(2)), static_cast<int>(masks.shape(1))};
    const nb::gil_scoped_release released;
    for (size_t i = 0; i < masks.shape(0); ++i) {
      cv::Mat plane(size.height, size.width, CV_8U, masks.data() + i * pixel_count(size));
      plane.setTo(1, bitmap_from_rle(std::get<Rle>(found_.at(i).mask), size));
    }
  }

 private:
  std::unique_ptr<Predictor> predictor_;
  std::vector<Instance> found_;
};

}  // namespace
}  // namespace lanner::cli

NB_MODULE(_core, module) {
  using namespace lanner::cli;
  nb::set_leak_warnings(false);  // a model may outlive the interpreter
  module.def("run", run_command);
  nb::class_<LoadedModel>(module, "Model")
      .def(nb::init())
      .def("open", &LoadedModel::open)
      .def("find", &LoadedModel::find)
      .def("fill_masks", &LoadedModel::fill_masks);
}
