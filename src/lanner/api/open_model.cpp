#include "lanner/api/open_model.h"

#include "lanner/dataset/input/text.h"
#include "lanner/export/exported_model.h"

namespace lanner {

bool is_onnx_name(const fs::path& file) { return fold(file.extension().string()) == ".onnx"; }

std::unique_ptr<Predictor> open_predictor(const fs::path& file, const ModelChoices& choices, const Resources& resources,
                                          const Observer& observer) {
  if (!is_onnx_name(file)) return std::make_unique<TrainedModel>(file, resources, observer, choices);
  const bool on_cpu = resources.device == "auto" || resources.device == "cpu";
  if (choices.size || !choices.class_names.empty() || !on_cpu || resources.memory_bytes > 0) {
    fail(Failure::usage, "bad-value",
         "an ONNX file has its size and classes built in, and runs on the CPU with no budget",
         "leave out --size, --classes, --device and --memory; predict --only reports only some classes");
  }
  return std::make_unique<ExportedModel>(MappedFile(file).bytes(), file, resources.threads);
}

}  // namespace lanner
