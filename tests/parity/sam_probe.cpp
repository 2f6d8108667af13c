// SAM on given tensors, for test_sam.py: sam_probe tuned|reference WEIGHTS INPUTS OUTPUTS.
// The inputs are `pixels` [H, W, 3] and `prompt.N` [points, 3], with each point's place and kind.

#include <fmt/format.h>

#include "lanner/models/weights/weights.h"
#include "lanner/outlining/sam.h"
#include "lanner/runtime/host.h"

using namespace lanner;

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  prepare_host(2);
  const Execution execution{words.at(0) == "tuned" ? Kernels::tuned : Kernels::reference};
  Parameters store;
  const Sam sam(store);
  store.allocate(at::kCPU, execution.kernels);
  load_tensors(SafetensorsReader(words.at(1)), stored_tensors(store));

  const SafetensorsReader inputs(words.at(2));
  std::vector<StoredTensor> outputs;
  const auto put = [&](const std::string& name, const Tensor& value) {
    outputs.push_back({{name, "F32", value.sizes().vec()}, value});
  };
  const PictureFeatures features = sam.encode(read_numbers(inputs, *inputs.find("pixels")).to(at::kByte), execution);
  put("coarse", features.coarse);
  put("middle", features.middle);
  put("fine", features.fine);
  for (int index = 0; const TensorEntry* entry = inputs.find(fmt::format("prompt.{}", index)); ++index) {
    const Tensor rows = read_numbers(inputs, *entry);
    std::vector<PromptPoint> prompt;
    for (auto row = values_of<float>(rows); !row.empty(); row = row.subspan(3))
      prompt.push_back({{row[0], row[1]}, static_cast<PromptPoint::Kind>(static_cast<int>(row[2]))});
    const auto [logits, qualities] = sam.decode(features, prompt, execution);
    put(fmt::format("logits.{}", index), logits);
    put(fmt::format("qualities.{}", index), qualities);
  }
  save_weights(words.at(3), outputs, {});
}
