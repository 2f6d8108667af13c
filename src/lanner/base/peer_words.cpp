#include "lanner/base/peer_words.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

namespace lanner {
namespace {

/// In a list, each word stands between spaces, with dashes for underscores.
struct PeerWords {
  std::string_view words;
  std::string_view advice;
  std::string_view commands;  ///< for which the advice holds; empty for all
};

// The first that fits decides.
constexpr auto peer_options = std::to_array<PeerWords>({
    // What is done, and to what.
    {" format include ", "export writes ONNX; for TensorRT, OpenVINO or OpenCV, add --profile fixed", " export "},
    {" model weights checkpoint ", "give the model first, with no name before it", " eval predict export "},
    {" data dataset dataset-dir data-path ", "give the data with no name before it",
     " check plan train eval convert audit "},
    {" source input ", "give the images after the model, with no name before them", " predict "},
    {" task ", "a model knows its own task", " predict export "},
    {" mode ", "the command says what to do: train, eval, predict or export"},
    {" project name output output-dir save-dir work-dir ", "the folder or file to write is --out"},
    {" exist-ok ", "Lanner uses the folder that --out names, and replaces only files that it wrote"},
    {" cfg config-file hyp ", "a file of options is --config, on train and plan"},
    // Sizes and devices.
    {" imgsz img img-size image-size input-size resolution ",
     "the image size is --size, and a fixed export's is --canvas"},
    {" rect ", "pictures keep their proportions already"},
    {" half amp fp16 ", "half precision is --precision fp16"},
    {" int8 ", "8 bits are --precision int8, on export"},
    {" batch batch-size bs ", "Lanner takes as many images at once as --memory allows", " eval predict "},
    {" batch-size bs total-batch-size ", "the images that go together are --batch"},
    {" accumulate grad-accum-steps nbs ", "give the whole batch as --batch, and Lanner splits it to fit"},
    {" device ", "export runs on the CPU, and its file runs on any device", " export "},
    {" gpu gpus num-gpus ", "choose the cards as in --device cuda:0,1"},
    {" num-workers ", "the threads for loading are --workers"},
    {" cache ", "Lanner keeps pictures and features by itself, where they fit"},
    // Training.
    {" resume ", "to resume a run, run the same command again"},
    {" pretrained checkpoint load-from pretrain-weights ", "the starting weights are --weights"},
    {" lr0 learning-rate base-lr ", "the learning rate is --lr"},
    {" lrf cos-lr warmup-epochs warmup-iters lr-scheduler ",
     "the rate warms up and then follows a cosine, unless you give --lr-steps"},
    {" momentum weight-decay wd box cls dfl label-smoothing dropout ",
     "each model has its own value for that; --optimizer and --lr can be set"},
    {" max-iter iters iterations max-steps max-epochs ", "the length is --steps, --epochs or --time"},
    {" early-stopping early-stopping-patience ", "to stop early, give --patience"},
    {" save-period checkpoint-interval ", "that is --checkpoint-every"},
    {" val noval eval-interval eval-period ", "that is --eval-every, where 0 means never", " plan train "},
    {" ema use-ema ", "the running average of the weights is --average"},
    {" freeze ", "each model freezes what suits it, and --trained-blocks thaws the end of a frozen backbone"},
    {" fliplr flipud mosaic mixup copy-paste degrees scale translate shear hsv-h hsv-s hsv-v multi-scale ",
     "augmentations are a list, as in --augment flip,vflip,mosaic"},
    {" close-mosaic ", "mosaics end by themselves before the run does"},
    {" nc num-classes ", "the classes are read from the labels"},
    {" classes ", "leave a class out with --class-map NAME=-", " check plan train convert audit "},
    {" single-cls ", "merge classes with --class-map"},
    {" plots tensorboard ", "a run has its report.html and TensorBoard's events already, and eval has --report"},
    // Predicting.
    {" conf conf-thres conf-threshold confidence score-thr score-threshold confidence-threshold ",
     "the least score is --threshold, on predict and eval"},
    {" iou iou-thres nms-thr nms-threshold ",
     "the overlap for suppression is --iou, on predict; eval uses the model's own"},
    {" agnostic-nms agnostic ", "predict gives one row for each object already, and --row-per-class undoes that"},
    {" max-det max-dets ", "the most in an image is --max-detections, on predict and export"},
    {" classes ", "to report just some classes, give their names to --only", " predict "},
    {" augment tta ", "Lanner does not augment when it predicts; for small objects, try --tile", " eval predict "},
    {" retina-masks ", "masks have the image's own resolution already"},
    {" vid-stride ", "that is --every, on predict"},
    {" tracker persist ", "to follow objects from frame to frame, give --track"},
    {" stream stream-buffer ", "a video is always read frame by frame; to drop no frame of a camera, give --every 1"},
    // What comes out.
    {" show view-img visualize ", "Lanner opens no window: predict writes the drawn pictures to --out"},
    {" save ", "the results are always written, to --out"},
    {" nosave ", "to write no drawn copies, give --no-pictures"},
    {" save-txt save-conf ", "predict writes label files with --labels yolo, and predictions.json has the scores"},
    {" save-json save-csv ", "predict always writes predictions.json, and eval has --save-results"},
    {" save-crop save-crops ", "Lanner cuts out no objects; predictions.json has each one's box"},
    {" line-width line-thickness hide-labels hide-conf show-labels show-conf show-boxes ",
     "drawings have one style, which follows the picture's size"},
    {" verbose quiet ", "results go to standard output, and progress and warnings to standard error"},
    {" dynamic simplify nms ",
     "export's --profile chooses between any size and fixed shapes, and both suppress in the graph"},
});

constexpr auto peer_commands = std::to_array<PeerWords>({
    {" val valid validate evaluate test ", "to judge a model, run `lanner eval RUN`"},
    {" detect segment pose obb ",
     "the labels decide the task, so begin with the command, as in `lanner train DATA --out RUN` or `lanner predict "
     "RUN PHOTOS --out DIR`"},
    {" infer inference ", "to find objects, run `lanner predict RUN PHOTOS --out DIR`"},
    {" track count solutions ", "to follow and count objects, run `lanner predict RUN VIDEO --out DIR --track`"},
    {" fit finetune fine-tune ", "to learn from labelled images, run `lanner train DATA --out RUN`"},
    {" resume ", "to resume a run, give its `lanner train` command again"},
    {" tune ", "Lanner has no search for settings: `lanner plan DATA` shows those that it chooses"},
    {" benchmark bench ",
     "`lanner compare RUN RUN` sets models side by side, and `lanner predict` gives the time for an image"},
    {" checks env collect-env ", "`lanner doctor` examines this machine, and `lanner check DATA` a dataset"},
    {" deploy onnx ", "to run a model elsewhere, run `lanner export RUN --out model.onnx`"},
    {" annotate ", "to label pictures, run `lanner label PHOTOS --out DIR`"},
    {" settings cfg copy-cfg ", "Lanner keeps no settings; a run's recipe.yaml serves as --config"},
    {" classify ", "Lanner finds objects in pictures, and does not classify whole ones"},
});

std::string_view advice_in(std::span<const PeerWords> table, std::string_view command, std::string_view word) {
  const auto lists = [](std::string_view list, std::string_view one) {
    std::string spaced = " " + std::string(one) + " ";
    std::ranges::replace(spaced, '_', '-');
    return one.find(' ') == std::string_view::npos && list.find(spaced) != std::string_view::npos;
  };
  const auto found = std::ranges::find_if(table, [&](const PeerWords& row) {
    return lists(row.words, word) && (row.commands.empty() || lists(row.commands, command));
  });
  return found != table.end() ? found->advice : "";
}

}  // namespace

std::string_view advice_on_peer_option(std::string_view command, std::string_view word) {
  word = word.substr(0, word.find('='));
  return advice_in(peer_options, command, word.substr(std::min(word.size(), word.find_first_not_of('-'))));
}

std::string_view advice_on_peer_command(std::string_view word) { return advice_in(peer_commands, "", word); }

}  // namespace lanner
