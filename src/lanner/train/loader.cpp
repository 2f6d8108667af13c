#include "lanner/train/loader.h"

#include <mutex>
#include <numeric>

#include "lanner/geometry/shape.h"
#include "lanner/imaging/draw.h"
#include "lanner/train/feature_cache.h"

namespace lanner {
namespace {

/// One step's samples, and the totals of their targets' counts, which the first sample to need them works out.
struct Step {
  std::vector<Composition> compositions;
  std::vector<int> ranks;  ///< that make them
  std::once_flag counted;
  std::vector<double> totals;
  bool stacks_classes = false;

  /// Of two objects on one box, each family learns only one in a step, which it takes by their order. With the order
  /// drawn anew, it learns both classes.
  Scene scene_for(const Composition& composition) const {
    Scene scene = scene_of(composition);
    if (!stacks_classes) return scene;
    std::vector<Instance> objects = std::exchange(scene.objects, {});
    std::vector<size_t> order(objects.size());
    std::iota(order.begin(), order.end(), 0);
    scene.random("order of objects").shuffle(order);
    for (const size_t index : order) scene.objects.push_back(std::move(objects[index]));
    return scene;
  }

  void count(const Detector& model) {
    for (const Composition& composition : compositions) add_counts(totals, *model.make_targets(scene_for(composition)));
  }
};

Sample training_sample(Step& step, size_t index, const Detector& model, const SampleSource& source) {
  const Composition& composition = step.compositions[index];
  Sample sample = source.read(composition);
  if (sample.unreadable) return sample;
  const Scene scene = step.scene_for(composition);
  sample.targets = model.make_targets(scene);
  sample.objects = std::ssize(scene.objects);
  if (!sample.targets->counts.empty()) std::call_once(step.counted, &Step::count, step, model);
  sample.targets->batch_counts = step.totals;
  sample.targets->batch_images = static_cast<int>(step.compositions.size());
  return sample;
}

/// A norm group is the next few samples on one canvas, as it is for one rank alone. It goes where its middle falls.
std::vector<int> ranks_of(const std::vector<Composition>& compositions, int ranks, size_t norm_group) {
  const auto canvas = [&](size_t index) { return compositions[index].pieces[0].placement.canvas; };
  std::vector<int> owners;
  while (owners.size() < compositions.size()) {
    const size_t first = owners.size();
    size_t end = first + 1;
    while (end < std::min(first + norm_group, compositions.size()) && canvas(end) == canvas(first)) ++end;
    owners.resize(end, static_cast<int>((first + end) * ranks / (2 * compositions.size())));
  }
  return owners;
}

/// The compositions of one step after another.
class StepStream {
 public:
  StepStream(const SampleSource& source, const Augmentations& augmentations, int64_t first_step, int ranks)
      : source_(&source),
        order_(source.images(), source.recipe()),
        augmentations_(augmentations),
        next_step_(first_step),
        ranks_(ranks) {}

  std::pair<std::shared_ptr<Step>, size_t> next() {
    if (!step_ || taken_ == step_->compositions.size()) begin_step();
    return {step_, taken_++};
  }

 private:
  void begin_step() {
    step_ = std::make_shared<Step>();
    step_->stacks_classes = std::ranges::any_of(source_->recipe().model.stacked_classes,
                                                [](const auto& two) { return two.first != two.second; });
    taken_ = 0;
    for (const Draw& draw : order_.batch_of(next_step_++))
      step_->compositions.push_back(source_->compose(draw, augmentations_));
    std::ranges::stable_sort(step_->compositions, {},
                             [](const Composition& one) { return one.pieces[0].placement.canvas; });
    step_->ranks = ranks_of(step_->compositions, ranks_, std::max(1, source_->recipe().model.norm_group));
  }

  const SampleSource* source_;
  Order order_;
  Augmentations augmentations_;
  int64_t next_step_;
  int ranks_;
  std::shared_ptr<Step> step_;
  size_t taken_ = 0;
};

}  // namespace

std::unique_ptr<Loader> training_loader(const SampleSource& source, const Detector& model, int64_t first_step,
                                        const Plan& plan, bool without_mosaic) {
  const Recipe& recipe = source.recipe();
  Augmentations augmentations = recipe.augmentations;
  if (without_mosaic) augmentations.mosaic = augmentations.mixup = false;
  auto next = [order = StepStream(source, augmentations, first_step, plan.ranks), rank = plan.rank, &source,
               &model]() mutable {
    const auto [step, index] = order.next();
    if (step->ranks[index] != rank) return Loader::Request{.make = [] { return Sample{.elsewhere = true}; }};
    const Composition& composition = step->compositions[index];
    Loader::Request request{
        .result_bytes = encoded_bytes(composition.pieces[0].placement.canvas, source.feature_channels(model)),
        .make = [step, index, &source, &model] { return training_sample(*step, index, model, source); }};
    const auto allow_for = [&](const Composition& part) {
      for (const Composition::Piece& piece : part.pieces) {
        request.working_bytes =
            std::max(request.working_bytes,
                     sample_bytes(piece.image->file, source.recipe().model.size, source.painted_with(part)));
      }
    };
    allow_for(composition);
    for (const Composition::Patch& patch : composition.patches) allow_for(patch.crop);
    return request;
  };
  return std::make_unique<Loader>(std::move(next), limits_of(plan, recipe.batch - recipe.batch / plan.ranks));
}

std::vector<FedSample> fed_samples(const Job& job, int count, int long_side) {
  const ModelDescription& model = job.recipe.model;
  std::vector<FedSample> samples;
  const std::unique_ptr<SampleSource> source = sample_source(job);
  StepStream order(*source, job.recipe.augmentations, 0, 1);
  for (int taken = 0; taken < count; ++taken) {
    const auto [step, index] = order.next();
    const Composition& composition = step->compositions[index];
    const ImageFile* reading = nullptr;
    cv::Mat picture;
    try {
      picture = with_long_side(paint(composition, model.pixel_range, reading), long_side);
    } catch (const Error&) {
      continue;  // the run reports it when it comes to it
    }
    const Scene scene = scene_of(composition);
    std::vector<Annotation> annotations;
    for (Instance object : scene.objects) {
      keep_shapes_of(model.task, object);
      shift(object, 0, 0, scene.canvas);
      annotations.push_back({object, object.class_index, model.classes[object.class_index].name});
    }
    for (const Box& crowd : scene.crowds) annotations.push_back({{.box = crowd}, -1, "(ignored)"});
    draw_annotations(picture, scene.canvas, annotations);
    samples.push_back({composition.pieces[0].image->file.path, picture});
  }
  return samples;
}

}  // namespace lanner
