// Loads and checks the labels of one COCO file, and prints how many images and objects it kept.
#include <fmt/format.h>

#include "lanner/dataset/load.h"

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const lanner::Dataset dataset = lanner::load_dataset(argv[1], {.labels_only = true}, {});
  size_t objects = 0;
  for (const lanner::LabelledImage& image : dataset.splits.at(0).images) objects += image.objects.size();
  fmt::print("{} {}\n", dataset.splits.at(0).images.size(), objects);
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
