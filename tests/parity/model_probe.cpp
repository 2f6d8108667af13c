// usage: model_probe MODEL CLASSES tuned|reference WEIGHTS INPUTS OUTPUTS
//        model_probe MODEL CLASSES WEIGHTS
//        model_probe dinov2 tuned|reference|int8|trained WEIGHTS INPUTS OUTPUTS
//        model_probe mobilenet tuned|reference WEIGHTS INPUTS OUTPUTS
//        model_probe rfdetr tuned|reference WEIGHTS INPUTS OUTPUTS
//        model_probe assignment COSTS OUTPUTS
// Runs one model on given tensors, and writes its targets, losses, gradients and detections for comparison with another
// library. INPUTS holds `pixels` [N, H, W, 3], `extents` [N, 2], and for each image `boxes.I` [B, 4], `classes.I` [B]
// and perhaps `masks.I` [B, height, width]. The short form writes the model's starting weights.
// `dinov2` gives the backbone's tokens, and if trained, the gradients of their product with `weights`.
// `mobilenet` gives that backbone's maps as it predicts and as it trains, and the same gradients for `weights.I`.
// `rfdetr` reads that package's files, and also gives each stage. `assignment` matches each matrix's rows and columns.

#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include "lanner/geometry/assignment.h"
#include "lanner/geometry/resample.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/kernels/transformer.h"
#include "lanner/models/backbones/dinov2.h"
#include "lanner/models/backbones/mobilenet.h"
#include "lanner/models/catalog.h"
#include "lanner/models/families/condinst/targets.h"
#include "lanner/models/families/rfdetr/model.h"
#include "lanner/models/families/solov2/targets.h"
#include "lanner/models/families/yolov6/losses.h"
#include "lanner/models/weights/weights.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/runtime/host.h"

using namespace lanner;

namespace {

struct Exchange {
  SafetensorsReader inputs;
  std::vector<StoredTensor> outputs;

  Tensor get(const std::string& name) const {
    const TensorEntry& entry = *inputs.find(name);
    Tensor value = at::empty(entry.shape, at::kFloat);
    load_tensors(inputs, {{entry, value}});
    return value;
  }
  void put(const std::string& name, const Tensor& value) {
    outputs.push_back({{name, "F32", value.sizes().vec()}, value.detach().to(at::kFloat)});
  }
};

Box box_in(const Tensor& row) {
  return {row[0].item<float>(), row[1].item<float>(), row[2].item<float>(), row[3].item<float>()};
}

Scene read_scene(const Exchange& files, int64_t image, Size canvas) {
  Scene scene{.canvas = canvas, .position = static_cast<uint64_t>(image)};
  const Tensor classes = files.get(fmt::format("classes.{}", image));
  for (const Tensor& row : files.get(fmt::format("boxes.{}", image)).unbind())
    scene.objects.push_back({classes[std::ssize(scene.objects)].item<int>(), box_in(row)});
  if (const std::string name = fmt::format("masks.{}", image); files.inputs.find(name) != nullptr) {
    for (size_t object = 0; const Tensor& mask : files.get(name).to(at::kByte).unbind()) {
      const Size size{static_cast<int>(mask.size(1)), static_cast<int>(mask.size(0))};
      scene.objects[object++].mask =
          rle_from_bitmap(cv::Mat(size.height, size.width, CV_8U, mask.data_ptr()), {}, size);
    }
  }
  return scene;
}

void put_labels(Exchange& files, int64_t image, const Targets& targets) {
  const auto put = [&](const auto* own) {
    if (own != nullptr) files.put(fmt::format("labels.{}", image), upload(own->labels, at::kCPU));
  };
  put(dynamic_cast<const solov2::SoloTargets*>(&targets));
  put(dynamic_cast<const condinst::CondInstTargets*>(&targets));
}

/// YOLOv6's assignment depends on predictions, so it is given some.
void put_assignment(Exchange& files, const std::vector<Scene>& scenes) {
  std::vector<const Scene*> pointers;
  for (const Scene& scene : scenes) pointers.push_back(&scene);
  const auto assignment = yolov6::assign_aligned(files.get("predicted_scores"), files.get("predicted_boxes"),
                                                 cell_table(pyramid_grids(scenes[0].canvas, 3), at::kCPU), pointers);
  files.put("assigned_labels", assignment.labels);
  files.put("assigned_boxes", assignment.boxes);
  files.put("assigned_qualities", assignment.qualities);
}

void put_losses(Exchange& files, const std::vector<LossTerm>& terms, int64_t images) {
  const auto own = std::ranges::find(terms, true, &LossTerm::is_divisor);
  const double divisor = own == terms.end() ? static_cast<double>(images) : std::max(1.0, own->sum.item<double>());
  std::vector<Tensor> losses;
  for (const LossTerm& term : terms) {
    if (!term.is_divisor) files.put(fmt::format("loss.{}", term.name), losses.emplace_back(term.sum / divisor));
  }
  at::stack(losses).sum().backward();
}

void put_masks(Exchange& files, const Detections& found, int64_t image, Size size) {
  const Tensor given = download(found.masks.maps(image, rows_from(0, found.counts[image].item<int64_t>())));
  const Tensor maps = found.masks.are_logits ? given + 0.5 : given;
  const Size cells{static_cast<int>(maps.size(2)), static_cast<int>(maps.size(1))};
  const Tensor pasted = at::empty({maps.size(0), size.height, size.width}, at::kByte);
  for (int64_t row = 0; row < maps.size(0); ++row) {
    const Rle mask = paste(values_of<float>(maps[row]), cells, box_in(found.masks.frames[image][row]), size);
    bitmap_from_rle(mask, size).copyTo(cv::Mat(size.height, size.width, CV_8U, pasted[row].data_ptr()));
  }
  files.put(fmt::format("maps.{}", image), found.masks.are_logits ? given.sigmoid() : given);
  files.put(fmt::format("pasted.{}", image), pasted.narrow(0, 0, std::min<int64_t>(20, maps.size(0))).gt(0));
}

void probe_dinov2(const std::string& form, const fs::path& weights, const fs::path& inputs, const fs::path& outputs) {
  const Execution execution{form == "reference" ? Kernels::reference : Kernels::tuned};
  Parameters store;
  const Dinov2 backbone(store, {.trained_blocks = form == "trained" ? Dinov2::depth : 0});
  store.allocate(at::kCPU, execution.kernels);
  store.allocate_gradients();
  load_starting_weights(store, {}, weights, 0, {});
  Exchange files{SafetensorsReader(inputs), stored_tensors(store, store.gradients(), "gradient.")};
  const Tensor patches = backbone.embed({files.get("pixels").to(at::kByte), files.get("extents")}, execution);
  const bool int8 = form == "int8" && kernels::has_byte_products();
  const Tensor tokens = backbone.final_norm(backbone.through(patches, 0, Dinov2::depth, execution, int8));
  if (form == "trained") tokens.backward(files.get("weights"));
  files.put("tokens", tokens);
  save_weights(outputs, files.outputs, {});
}

void put_detections(Exchange& files, const Detections& found, const ImageBatch& images) {
  files.put("boxes", found.boxes);
  files.put("scores", found.scores);
  files.put("classes", found.class_indices);
  files.put("counts", found.counts);
  for (int64_t image = 0; image < images.pixels.size(0) && found.masks.maps; ++image) {
    put_masks(files, found, image, {images.extents[image][0].item<int>(), images.extents[image][1].item<int>()});
  }
}

void probe_mobilenet(const std::string& kernels, const fs::path& weights, const fs::path& inputs,
                     const fs::path& outputs) {
  const Execution execution{kernels == "tuned" ? Kernels::tuned : Kernels::reference};
  Parameters store;
  const MobileNet backbone(store, 4);
  store.allocate(at::kCPU, execution.kernels);
  store.allocate_gradients();
  load_starting_weights(store, {}, weights, 0, {});
  Exchange files{SafetensorsReader(inputs), stored_tensors(store, store.gradients(), "gradient.")};
  const ImageBatch images{files.get("pixels").to(at::kByte), files.get("extents")};
  std::vector<Tensor> products;
  for (const Tensor& map : backbone.features(images, execution, images.pixels.size(0))) {
    files.put(fmt::format("trained.{}", products.size()), map);
    products.push_back((map * files.get(fmt::format("weights.{}", products.size()))).sum());
  }
  at::stack(products).sum().backward();
  const at::NoGradGuard no_gradient;
  for (int level = 0; const Tensor& map : backbone.features(images, execution, 0))
    files.put(fmt::format("predicted.{}", level++), map);
  save_weights(outputs, files.outputs, {});
}

void probe_rfdetr(const std::string& kernels, const fs::path& weights, const fs::path& inputs,
                  const fs::path& outputs) {
  const Execution execution{kernels == "tuned" ? Kernels::tuned : Kernels::reference};
  const WeightsSource source(weights);
  const ModelDescription description = source.description().value();
  const auto model = find_spec(description.name)->build(description);
  Parameters& store = model->parameters();
  store.allocate(at::kCPU, execution.kernels);
  for (const Parameter& parameter : store.all()) parameter.value.copy_(source.read(parameter));
  source.require_all_used(store, description.name);
  store.allocate_gradients();
  Exchange files{SafetensorsReader(inputs), stored_tensors(store, store.gradients(), "gradient.")};
  const ImageBatch images{files.get("pixels").to(at::kByte), files.get("extents")};
  std::vector<std::unique_ptr<Targets>> owned;
  std::vector<const Targets*> targets;
  for (int64_t image = 0; image < images.pixels.size(0); ++image) {
    Scene scene = read_scene(files, image, images.canvas());
    scene.position = 0;  // the other side's matcher has one set of points for a batch
    targets.push_back(owned.emplace_back(model->make_targets(scene)).get());
  }
  const auto pass = dynamic_cast<const rfdetr::RfDetr&>(*model).training_pass(images, targets, execution);
  files.put("cells", pass.stages[0].cells);
  const rfdetr::Matches matches =
      rfdetr::match(pass, pass.stacked(&rfdetr::Stage::logits), pass.stacked(&rfdetr::Stage::boxes));
  for (int64_t stage = 0; stage < std::ssize(pass.stages); ++stage) {
    const auto put = [&](std::string_view name, const Tensor& value) {
      files.put(fmt::format("{}.{}", name, stage), value);
    };
    put("logits", pass.stages[stage].logits);
    put("boxes", pass.stages[stage].boxes);
    put("matches", matches.objects[stage].flatten());
    if (pass.mask_head != nullptr) put("points", upload(pass.targets[0]->points[stage].places, at::kCPU, {-1, 2}));
    rfdetr::TrainingPass alone = pass;
    alone.stages = {pass.stages[stage]};
    if (pass.mask_head != nullptr) alone.samples = {pass.samples[stage]};
    for (const LossTerm& term : rfdetr::losses_of(alone)) {
      if (!term.is_divisor) put(fmt::format("sum.{}", term.name), term.sum);
    }
  }
  put_losses(files, rfdetr::losses_of(pass), images.pixels.size(0));
  // Without gradients the backbone has other kernels, which round otherwise.
  const at::NoGradGuard no_gradient;
  files.put("detected_cells",
            dynamic_cast<const rfdetr::RfDetr&>(*model).training_pass(images, targets, execution).stages[0].cells);
  put_detections(files, model->detect(images, execution), images);
  save_weights(outputs, files.outputs, description);
}

void probe_assignment(const fs::path& inputs, const fs::path& outputs) {
  Exchange files{SafetensorsReader(inputs)};
  for (const TensorEntry& entry : files.inputs.entries()) {
    const Tensor costs = read_numbers(files.inputs, entry);
    files.put(entry.name, upload(cheapest_assignment(values_of<float>(costs), costs.size(0), costs.size(1)), at::kCPU));
  }
  save_weights(outputs, files.outputs, {});
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  prepare_host(2);
  const std::map<std::string, decltype(&probe_dinov2)> parts{
      {"dinov2", probe_dinov2}, {"mobilenet", probe_mobilenet}, {"rfdetr", probe_rfdetr}};
  if (parts.contains(words.at(0))) {
    parts.at(words[0])(words.at(1), words.at(2), words.at(3), words.at(4));
    return 0;
  }
  if (words[0] == "assignment") {
    probe_assignment(words.at(1), words.at(2));
    return 0;
  }
  const ModelDescription description{
      words.at(0), std::vector<Class>(std::stoi(words.at(1))), Norm::frozen, {800, 1333}, {}, 2};
  const Execution execution{words.at(2) == "tuned" ? Kernels::tuned : Kernels::reference};
  const auto model = find_spec(description.name)->build(description);
  Parameters& store = model->parameters();
  store.allocate(at::kCPU, execution.kernels);
  if (words.size() == 3) {
    load_starting_weights(store, description, {}, 0, {});
    save_weights(words[2], stored_tensors(store), description);
    return 0;
  }
  store.allocate_gradients();
  load_tensors(SafetensorsReader(words.at(3)), stored_tensors(store));

  Exchange files{SafetensorsReader(words.at(4)), stored_tensors(store, store.gradients(), "gradient.")};
  const ImageBatch images{files.get("pixels").to(at::kByte), files.get("extents")};
  const int64_t count = images.pixels.size(0);
  std::vector<Scene> scenes;
  std::vector<std::unique_ptr<Targets>> owned;
  std::vector<const Targets*> targets;
  for (int64_t image = 0; image < count; ++image) {
    scenes.push_back(read_scene(files, image, images.canvas()));
    targets.push_back(owned.emplace_back(model->make_targets(scenes.back())).get());
    put_labels(files, image, *targets.back());
  }
  total_counts(owned);
  if (files.inputs.find("predicted_scores") != nullptr) put_assignment(files, scenes);
  put_losses(files, model->loss(images, targets, execution), count);
  for (const Parameter& parameter : store.all()) {
    if (parameter.role == Role::statistic) files.put("statistic." + parameter.name, parameter.value.grad() / count);
  }

  put_detections(files, model->detect(images, execution), images);
  save_weights(words.at(5), files.outputs, description);
}
