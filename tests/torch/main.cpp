#include <ATen/Context.h>

#include "lanner/dataset/load.h"
#include "lanner/dataset/shapes.h"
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

}  // namespace

fs::path scratch_folder() {
  static const support::ScratchFolder root;
  static int count = 0;
  fs::path folder = root.path() / std::to_string(++count);
  fs::create_directories(folder);
  return folder;
}

const Dataset& tiny_dataset() {
  static const Dataset dataset = [] {
    const fs::path folder = scratch_folder();
    write_shapes_dataset(folder, {.train_images = 12, .val_images = 4, .size = {64, 64}});
    return load_dataset(folder, {}, {});
  }();
  return dataset;
}

}  // namespace lanner

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new lanner::Seeder);
  ::setenv("LANNER_CACHE", lanner::scratch_folder().c_str(), 1);
  lanner::simulated::install();
  return RUN_ALL_TESTS();
}
