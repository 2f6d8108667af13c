// The first byte chooses one file of a small dataset, and the rest is that file's text. Whatever it holds, the check
// must end in a verdict, and the objects that it keeps must be fit to train on.
#include <array>
#include <cmath>
#include <fstream>

#include "lanner/base/options.h"
#include "lanner/dataset/load.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/draw.h"
#include "support/scratch_folder.h"

namespace {

using namespace lanner;

// Each lies in a folder of its own, with a picture called a.jpg or as `companions` has it.
constexpr std::array files{"coco/annotations.json",
                           "labelme/a.json",
                           "voc/a.xml",
                           "rows/a.txt",
                           "yaml/data.yaml",
                           "darknet/a.data",
                           "list/train.txt",
                           "map/classes.txt",
                           "cvat/a.xml",
                           "label-studio/b.json",
                           "via/b.json",
                           "createml/b.json",
                           "vott/b.json",
                           "csv/b.csv",
                           "open-images/b.csv",
                           "kitti/a.txt",
                           "dota/a.txt",
                           "panoptic/b.json",
                           "mot/gt/gt.txt",
                           "masks/masks/a.png",
                           "cityscapes/a_gtFine_instanceIds.png",
                           "layers/labelmap.txt",
                           "lists/val.txt",
                           "archive/a.tar"};
constexpr std::array companions{
    "mot/img1/000001.jpg", "cityscapes/a_leftImg8bit.png",    "panoptic/b/a.png",
    "open-images/m.png",   "layers/SegmentationObject/a.png", "layers/SegmentationClass/a.png"};

void put(const fs::path& file, std::string_view text) {
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << text;
}

const support::ScratchFolder& prepare() {
  static const support::ScratchFolder scratch;
  ::setenv("LANNER_CACHE", (scratch / "cache").c_str(), 1);
  for (const fs::path file : files) put(scratch / *file.begin() / "a.jpg", "");
  for (const char* folder : {"yaml", "darknet", "list", "map", "rows"}) {
    put(scratch / folder / "a.txt", "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9\n");
    put(scratch / folder / "classes.txt", "cat\ndog\n");
  }
  put(scratch / "lists/b.csv", "a.jpg,1,1,5,5,cat\nb/a.jpg,1,1,5,5,cat\n");
  cv::Mat mask(8, 12, CV_8UC3, cv::Scalar(0));
  mask(cv::Rect(1, 1, 4, 4)) = cv::Scalar(1, 0, 0);
  for (const char* file : companions) put(scratch / file, encode_picture(".png", mask, 100));
  return scratch;
}

void require_usable(const Dataset& dataset, const LabelledImage& image) {
  for (const Instance& object : image.objects) {
    const auto* rle = std::get_if<Rle>(&object.mask);
    const bool usable =
        object.class_index >= 0 && object.class_index < std::ssize(dataset.classes) &&
        object.box == clip(object.box, image.file.size) && object.box.width() > 0 && object.box.height() > 0 &&
        std::isfinite(object.area) &&
        (rle == nullptr || (rle_is_whole(*rle) && parse_rle_counts(format_rle_counts(rle->runs)) == rle->runs));
    if (!usable) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const support::ScratchFolder& scratch = prepare();
  if (size == 0) return -1;
  const fs::path file = files.at(data[0] % files.size());
  const std::string folder = *file.begin();
  const std::string_view text(reinterpret_cast<const char*>(data + 1), size - 1);
  // Paths in settings must not lead the fuzzer out of its own folder.
  const bool has_paths = folder == "yaml" || folder == "darknet" || folder == "list";
  if (folder == "archive") fs::remove_all(scratch / "cache");
  if (has_paths && (text.find_first_of("/\\") != std::string_view::npos || text.find("..") != std::string_view::npos))
    return -1;

  LoadOptions options{.labels_only = true};
  try {
    for (const auto& [from, to] : folder == "map" ? pairs_in(std::string(text)) : OptionMap())
      options.class_rules.push_back({from, to});
  } catch (const std::invalid_argument&) {
    return 0;
  }
  if (folder != "map") put(scratch / file, text);
  try {
    const Dataset dataset =
        inspect_dataset(folder == "archive" ? scratch / file : scratch / folder, options, {}).dataset;
    for (const Split& split : dataset.splits) {
      for (const LabelledImage& image : split.images) require_usable(dataset, image);
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
