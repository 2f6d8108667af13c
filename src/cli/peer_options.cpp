#include "peer_options.h"

#include <algorithm>
#include <array>

namespace lanner::cli {
namespace {

/// The names, each between spaces and with dashes for underscores, and the advice.
constexpr auto peer_options = std::to_array<std::pair<std::string_view, std::string_view>>({
    {" imgsz img img-size image-size input-size resolution ",
     "the image size is --size, and a fixed export's is --canvas"},
    {" conf conf-thres conf-threshold confidence score-thr score-threshold confidence-threshold ",
     "the least score is --threshold, on predict and eval"},
    {" iou iou-thres nms-thr nms-threshold ",
     "the overlap for suppression is --iou, on predict; eval uses the model's own"},
    {" agnostic-nms agnostic ", "predict gives one row for each object already, and --row-per-class undoes that"},
    {" half amp fp16 ", "half precision is --precision fp16"},
    {" int8 ", "that is export --precision int8"},
    {" batch-size bs total-batch-size ", "the images for each update are --batch"},
    {" accumulate grad-accum-steps nbs ", "give the whole batch as --batch, and Lanner splits it to fit"},
    {" lr0 learning-rate base-lr ", "the learning rate is --lr"},
    {" max-iter iters iterations max-steps ", "the length is --steps, --epochs or --time"},
    {" max-det max-dets ", "the most in an image is --max-detections"},
    {" project name output output-dir save-dir work-dir ", "the folder or file to write is --out"},
    {" data dataset dataset-dir source ", "give the data or the images with no option before them"},
    {" resume ", "the same command again resumes a run"},
    {" pretrained checkpoint load-from pretrain-weights ", "the starting weights are --weights"},
    {" cfg config-file ", "a file of options is --config, on train and plan"},
    {" gpu gpus num-gpus ", "the cards are --device, as in cuda:0,1"},
    {" num-workers ", "the threads for loading are --workers"},
    {" fliplr flipud mosaic mixup degrees hsv-h hsv-s hsv-v ",
     "augmentations are a list, as in --augment flip,vflip,mosaic"},
    {" save-txt save-conf ", "predict --labels yolo writes label files, and predictions.json has the scores"},
    {" save-json ", "predict always writes predictions.json, and eval has --save-results"},
    {" nosave ", "predict --no-pictures writes no drawn copies"},
    {" vid-stride ", "that is predict --every"},
    {" single-cls ", "merge classes with --class-map"},
    {" dynamic simplify nms ",
     "export's --profile chooses between any size and fixed shapes, and both suppress in the graph"},
    {" cache ", "Lanner keeps pictures and features by itself, where they fit"},
});

}  // namespace

std::string_view advice_on_peer_option(std::string_view word) {
  word = word.substr(0, word.find('='));
  std::string name = " " + std::string(word.substr(std::min(word.size(), word.find_first_not_of('-')))) + " ";
  std::ranges::replace(name, '_', '-');
  const auto* found = std::ranges::find_if(
      peer_options, [&](const auto& one) { return one.first.find(name) != std::string_view::npos; });
  return found != peer_options.end() ? found->second : "";
}

}  // namespace lanner::cli
