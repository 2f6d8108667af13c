// usage: model_probe MODEL CLASSES tuned|reference WEIGHTS INPUTS OUTPUTS
// Runs one model on given tensors, and writes its losses, gradients and detections for comparison with another library.
// INPUTS holds `pixels` [N, H, W, 3], `extents` [N, 2], and for each image `boxes.I` [B, 4] and `classes.I` [B].

#include <fmt/format.h>

#include "lanner/models/catalog.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights.h"
#include "lanner/runtime/host.h"

using namespace lanner;

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  prepare_host(2);
  const ModelDescription description{
      words.at(0), std::vector<Class>(std::stoi(words.at(1))), Norm::frozen, {800, 1333}};
  const Execution execution{words.at(2) == "tuned" ? Kernels::tuned : Kernels::reference};
  const auto model = find_model(description.name)->build(description);
  Parameters& store = model->parameters();
  store.allocate(at::kCPU, execution.kernels);
  store.allocate_gradients();
  load_tensors(SafetensorsReader(words.at(3)), stored_tensors(store));

  const SafetensorsReader inputs(words.at(4));
  const auto input = [&](const std::string& name) {
    const TensorEntry& entry = *inputs.find(name);
    Tensor value = at::empty(entry.shape, at::kFloat);
    load_tensors(inputs, {{entry, value}});
    return value;
  };
  const ImageBatch images{input("pixels").to(at::kByte), input("extents")};
  std::vector<std::unique_ptr<Targets>> owned;
  std::vector<const Targets*> targets;
  for (int64_t image = 0; image < images.pixels.size(0); ++image) {
    Scene scene{.canvas = {static_cast<int>(images.pixels.size(2)), static_cast<int>(images.pixels.size(1))},
                .position = static_cast<uint64_t>(image)};
    const Tensor boxes = input(fmt::format("boxes.{}", image));
    const Tensor classes = input(fmt::format("classes.{}", image));
    for (int64_t i = 0; i < boxes.size(0); ++i) {
      const auto corners = values_of<float>(boxes).subspan(4 * i, 4);
      scene.boxes.push_back({corners[0], corners[1], corners[2], corners[3]});
      scene.class_indices.push_back(classes[i].item<int>());
    }
    targets.push_back(owned.emplace_back(model->make_targets(scene)).get());
  }

  std::vector<StoredTensor> outputs = stored_tensors(store, store.gradients(), "gradient.");
  const auto output = [&](const std::string& name, const Tensor& value) {
    outputs.push_back({{name, "F32", value.sizes().vec()}, value.detach().to(at::kFloat)});
  };
  Tensor total;
  for (const auto& [name, sum] : model->loss(images, targets, execution)) {
    const Tensor mean = sum / images.pixels.size(0);
    output(fmt::format("loss.{}", name), mean);
    total = total.defined() ? total + mean : mean;
  }
  total.backward();
  const Detections found = model->detect(images, execution);
  output("boxes", found.boxes);
  output("scores", found.scores);
  output("classes", found.class_indices);
  output("counts", found.counts);
  save_weights(words.at(5), outputs, description);
}
