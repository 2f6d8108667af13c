// Prints the least seconds that SAM takes for a picture and for a box: outline_rate IMAGE SIDE THREADS.

#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/outlining/outliner.h"

using namespace lanner;

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const ImageFile image = inspect_image(words.at(0));
  const cv::Mat picture = decode_image(image, {});
  const Outliner outliner(std::stoi(words.at(1)), {.device = "cpu", .threads = std::stoi(words.at(2))}, {});
  const auto least_seconds = [](int repeats, const auto& work) {
    double least = 1e9;
    for (int i = 0; i < repeats; ++i) {
      const Stopwatch watch;
      work();
      least = std::min(least, watch.seconds());
    }
    return least;
  };
  std::shared_ptr<const Embedding> embedding;
  const double embed = least_seconds(4, [&] { embedding = outliner.embed(picture, image.size); });
  const std::vector<Prompt> prompts(4, {.box = Affine::stretch(image.size, {4, 4}) * Box{1, 1, 3, 3}});
  const double box = least_seconds(4, [&] { outliner.masks(*embedding, prompts); }) / 4;
  const double click = least_seconds(4, [&] { outliner.mask(*embedding, {.clicks = {{{50, 50}}}}); });
  fmt::print("{} {} {}\n", embed, box, click);
}
