#include "lanner/models/catalog.h"

#include <fmt/format.h>

#include "lanner/geometry/shape.h"
#include "lanner/models/detector.h"

namespace lanner {

// The one list of families. A new one is a folder in families/, and a line in each half of this.
// clang-format off
namespace rcnn { Family family(); }
namespace solov2 { Family family(); }
namespace condinst { Family family(); }
namespace yolov6 { Family family(); }
namespace quick { Family family(); }
namespace rfdetr { Family family(); }
// clang-format on

const std::vector<Family>& families() {
  static const std::vector<Family> all = [] {
    std::vector<Family> list{
        rcnn::family(), solov2::family(), condinst::family(), yolov6::family(), quick::family(), rfdetr::family(),
    };
    for (Family& family : list) {
      for (ModelSpec& spec : family.models) spec.family = &family;
    }
    return list;
  }();
  return all;
}

const std::vector<const ModelSpec*>& all_specs() {
  static const std::vector<const ModelSpec*> all = [] {
    std::vector<const ModelSpec*> specs;
    for (const Family& family : families()) {
      for (const ModelSpec& spec : family.models) specs.push_back(&spec);
    }
    return specs;
  }();
  return all;
}

const ModelSpec* find_spec(std::string_view name) {
  const auto found = std::ranges::find(all_specs(), name, &ModelSpec::name);
  return found == all_specs().end() ? nullptr : *found;
}

const ModelSpec& spec_called(std::string_view name, const fs::path& file) {
  if (const ModelSpec* spec = find_spec(name)) return *spec;
  fail(Failure::refused, "newer-format",
       fmt::format("{} holds a model called {}, which this Lanner does not know", file.string(), name), "update Lanner",
       {.file = file});
}

const ModelSpec& first_spec(Task task, const std::function<bool(const ModelSpec&)>& suits) {
  for (const ModelSpec* spec : all_specs()) {
    if (spec->task == task && suits(*spec)) return *spec;
  }
  fail(Failure::usage, "not-supported", fmt::format("there is no default model for {} here", shape_of(task).plural),
       "name one of `lanner models` with --model");
}

const ModelSpec& default_spec(bool on_cpu, Task task) {
  return first_spec(task,
                    [&](const ModelSpec& spec) { return spec.pupil || (spec.suits_a_cpu == on_cpu && !spec.encoder); });
}

const ModelSpec& encoder_spec(Task task) {
  return first_spec(task, [](const ModelSpec& spec) { return spec.encoder.has_value(); });
}

const ModelSpec& pupil_spec(Task task) {
  return first_spec(task, [](const ModelSpec& spec) { return spec.pupil.has_value(); });
}

const ModelSpec& gpu_spec(Task task) {
  const auto leads = [&](const ModelSpec* spec) { return spec->task == task && spec->leads_on_a_gpu; };
  const auto found = std::ranges::find_if(all_specs(), leads);
  return found != all_specs().end() ? **found : encoder_spec(task);
}

std::vector<std::string> model_names(const std::function<bool(const ModelSpec&)>& wanted) {
  std::vector<std::string> names;
  for (const ModelSpec* spec : all_specs()) {
    if (!wanted || wanted(*spec)) names.push_back(spec->name);
  }
  return names;
}

const PublishedWeights* any_weights_called(std::string_view name) {
  for (const ModelSpec* spec : all_specs()) {
    if (const PublishedWeights* weights = spec->find_weights(name)) return weights;
  }
  return nullptr;
}

int64_t parameter_count(const ModelSpec& spec, int classes) {
  return spec.build({.classes = std::vector<Class>(classes), .size = spec.size})->parameters().count();
}

}  // namespace lanner
