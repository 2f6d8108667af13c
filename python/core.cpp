// lanner._core: the commands and a loaded model, for the typed package around it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>

#include "commands.h"
#include "lanner/api/find.h"
#include "lanner/api/guest.h"
#include "lanner/api/open_model.h"
#include "lanner/base/diagnostic_json.h"
#include "lanner/imaging/bitmap.h"
#include "model_options.h"
#include "parser.h"
#include "program.h"
#include "render.h"
#include "training_arguments.h"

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
    if (!stopping_) in_python([&] { listener_(kind, json_text(news, -1)); });
  }

  nb::handle listener_;
  Diagnostics diagnostics_;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr raised_;
};

std::vector<std::string> words_of(const std::vector<nb::bytes>& given) {
  std::vector<std::string> words;
  for (const nb::bytes& word : given) words.emplace_back(word.c_str(), word.size());
  return words;
}

std::string run_command(const std::string& name, const std::vector<nb::bytes>& given, nb::handle listener) {
  const std::vector<std::string> words = words_of(given);
  Call call(listener);
  return call.run([&] {
    const Command& command = find_command(all_commands(), name);
    call.context.document = command.blank_document;
    const Arguments arguments = parse_arguments(command, words);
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
  std::string open(const std::vector<nb::bytes>& given, nb::handle listener) {
    const std::vector<std::string> words = words_of(given);
    Call call(listener);
    return call.run([&] {
      const Arguments arguments = parse_arguments(
          {.name = "predict", .options = with_resource_options(with_model_options({{"MODEL"}}))}, words);
      finder_ = open_model(weights_file_of(arguments.text("MODEL")), model_choices_of(arguments),
                           resources_of(arguments), call.context.observer);
      const ModelDescription& model = finder_->description();
      call.context.document = {{"name", model.name},
                               {"classes", class_names(model.classes)},
                               {"masks", model_called(model.name, {}).masks},
                               {"threshold", threshold_for(model, {})}};
    });
  }

  /// `pixels` is RGB, [H, W, 3].
  std::string find(const Array<const uint8_t>& pixels, std::optional<double> threshold, int most_detections, int tile,
                   nb::handle listener) {
    const cv::Mat picture(static_cast<int>(pixels.shape(0)), static_cast<int>(pixels.shape(1)), CV_8UC3,
                          const_cast<uint8_t*>(pixels.data()));
    const ImageFile image = held_image(picture);
    Call call(listener);
    return call.run([&] {
      found_ = find_objects(*finder_, {&image, 1}, {threshold.value_or(models_threshold), most_detections, tile},
                            call.context.observer)[0]
                   .found;
      Json& rows = call.context.document["rows"] = Json::array();
      for (const auto& [label, score, box, mask] : found_)
        rows.push_back({box.x1, box.y1, box.x2, box.y2, score, label});
    });
  }

  /// `masks` is [N, H, W], for the latest detections and their image.
  void fill_masks(const Array<bool>& masks) const {
    const Size size{static_cast<int>(masks.shape(2)), static_cast<int>(masks.shape(1))};
    const nb::gil_scoped_release released;
    for (size_t i = 0; i < masks.shape(0); ++i) {
      cv::Mat plane(size.height, size.width, CV_8U, masks.data() + i * pixel_count(size));
      plane.setTo(1, bitmap_from_rle(found_.at(i).mask.value(), size));
    }
  }

 private:
  std::unique_ptr<Finder> finder_;
  std::vector<Found> found_;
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
      .def("find", &LoadedModel::find, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("fill_masks", &LoadedModel::fill_masks);
}
