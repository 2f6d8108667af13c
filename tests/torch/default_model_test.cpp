// Which model a device that is not the host trains when none is named.

#include "lanner/recipe/default_model.h"

#include <cstdlib>

#include "jobs.h"
#include "lanner/dataset/training_data.h"
#include "support/thrown.h"

namespace lanner {
namespace {

class GpuDefault : public testing::Test {
 protected:
  GpuDefault() {
    for (const auto& [name, value] : {std::pair{"LANNER_CACHE", scratch_folder().string()}, {"HF_HUB_OFFLINE", "1"}}) {
      before[name] = environment_variable(name);
      setenv(name, value.c_str(), 1);
    }
  }
  ~GpuDefault() override {
    for (const auto& [name, value] : before) setenv(name, value.c_str(), 1);
  }

  /// Puts a model's tensors, less the last few, where the preferred model's published file would be.
  void publish(const ModelSpec& source, size_t left_out = 0) const {
    const ModelDescription description{.name = source.name, .classes = dataset.classes, .size = source.size};
    const auto model = source.build(description);
    model->parameters().allocate(at::kCPU, Kernels::tuned);
    std::vector<StoredTensor> tensors = stored_tensors(model->parameters());
    tensors.resize(tensors.size() - left_out);
    const fs::path file = cache_file_of(preferred.weights[0].file);
    fs::create_directories(file.parent_path());
    save_weights(file, tensors, description);
  }

  /// The model that is chosen, or else the code of the reason that is given.
  std::string outcome(const RecipeOptions& recipe = {}) const {
    Diagnostics said;
    const TrainOptions options{.recipe = recipe, .resources = {.device = "sim"}};
    const ModelSpec& model = default_model(options, dataset, recording({}, said));
    EXPECT_EQ(said.size(), &model == &preferred ? 0 : 1);
    return &model == &preferred ? model.name : said.at(0).code;
  }

  std::map<const char*, std::string> before;
  Dataset dataset = tiny_dataset();
  const ModelSpec& preferred = gpu_spec(task_of(dataset));
};

TEST_F(GpuDefault, IsRfDetrOnlyWhereItsWeightsFitAndNothingAsksOtherwise) {
  EXPECT_EQ(outcome(), "no-coco-weights");
  publish(preferred, 1);
  EXPECT_EQ(outcome(), "no-coco-weights");
  publish(*find_spec("yolov6-n"));
  EXPECT_EQ(outcome(), "no-coco-weights");
  publish(preferred);
  EXPECT_EQ(outcome(), "rf-detr-seg-small");
  for (const RecipeOptions& recipe :
       {RecipeOptions{.weights = "coco"}, {.size = SizeRule{800, 1333}}, {.lr = 0.02}, {.views = 2}})
    EXPECT_EQ(outcome(recipe), "rf-detr-seg-small");
  EXPECT_EQ(outcome({.weights = "imagenet"}), "other-default-model");
  std::vector<Instance>& objects = dataset.splits[0].images[0].objects;
  objects.assign(150, Instance(objects.at(0)));
  EXPECT_EQ(outcome(), "other-default-model");
}

TEST(Catalog, ATaskWithNoDefaultModelIsAnError) {
  EXPECT_EQ(support::thrown_by([] { first_spec(Task::masks, [](const ModelSpec&) { return false; }); }).code,
            "not-supported");
}

}  // namespace
}  // namespace lanner
