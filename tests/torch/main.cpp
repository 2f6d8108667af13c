#include <ATen/Context.h>

#include <map>

#include "lanner/dataset/load.h"
#include "lanner/dataset/shapes.h"
#include "lanner/dataset/tasks.h"
#include "lanner/runtime/host.h"
#include "simulated_device.h"
#include "support.h"
#include "support/scratch_folder.h"

namespace lanner {
namespace {

class Seeder : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    at::Generator generator = at::globalContext().defaultGenerator(at::kCPU);
    generator.set_current_seed(0);
    prepare_host(2);
  }
};

void add_corners_as_points(Dataset& dataset) {
  dataset.classes[1].skeleton =
      std::make_shared<Skeleton>(Skeleton{{"a", "b", "c", "d"}, {}, {1, 0, 3, 2}, std::vector(4, 0.05)});
  dataset.classes[2].skeleton =
      std::make_shared<Skeleton>(Skeleton{{"a", "b", "c"}, {}, {2, 1, 0}, std::vector(3, 0.05)});
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      for (Instance& object : image.objects) {
        Pose pose{dataset.classes[object.class_index].skeleton};
        const Polygon& outline = std::get<Polygons>(object.mask)[0];
        for (size_t i = 0; pose.skeleton && i < pose.skeleton->size(); ++i)
          pose.points.push_back({outline[2 * i], outline[2 * i + 1], static_cast<float>(i % 3)});
        if (pose.skeleton) object.pose = std::make_shared<Pose>(pose);
      }
    }
  }
}

}  // namespace

fs::path scratch_folder() {
  static const support::ScratchFolder root;
  static int count = 0;
  fs::path folder = root.path() / std::to_string(++count);
  fs::create_directories(folder);
  return folder;
}

const Dataset& tiny_dataset(Task task) {
  static const Dataset dataset = [] {
    const fs::path folder = scratch_folder();
    write_shapes_dataset(folder, {.train_images = 12, .val_images = 4, .size = {64, 64}});
    return load_dataset(folder, {}, {});
  }();
  if (task <= Task::masks) return dataset;
  static std::map<Task, Dataset> others;
  const auto [own, is_new] = others.try_emplace(task, dataset);
  if (is_new && task == Task::keypoints) add_corners_as_points(own->second);
  if (is_new) keep_task(own->second, task);
  return own->second;
}

}  // namespace lanner

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new lanner::Seeder);
  ::setenv("LANNER_CACHE", lanner::scratch_folder().c_str(), 1);
  lanner::simulated::install();
  return RUN_ALL_TESTS();
}
