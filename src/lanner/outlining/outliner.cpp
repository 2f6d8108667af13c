#include "lanner/outlining/outliner.h"

#include <opencv2/imgproc.hpp>

#include <mutex>

#include "lanner/geometry/rle.h"
#include "lanner/inference/fallbacks.h"
#include "lanner/inference/hardware.h"
#include "lanner/models/weights/weights.h"
#include "lanner/ops/deployed_weights.h"
#include "lanner/outlining/mask_choice.h"
#include "lanner/outlining/sam.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

std::vector<PromptPoint> points_of(const Prompt& prompt, const Box& frame) {
  using enum PromptPoint::Kind;
  std::vector<PromptPoint> points;
  const auto add = [&](double x, double y, PromptPoint::Kind kind) {
    points.push_back({{(x - frame.x1) / frame.width(), (y - frame.y1) / frame.height()}, kind});
  };
  for (const auto& [place, is_inside] : prompt.clicks) add(place.x, place.y, is_inside ? inside : outside);
  if (prompt.box) {
    add(prompt.box->x1, prompt.box->y1, top_left);
    add(prompt.box->x2, prompt.box->y2, bottom_right);
  }
  return points;
}

}  // namespace

std::optional<Box> window_for(const Box& object, Size image, int side) {
  const auto whole = static_cast<float>(std::max(image.width, image.height));
  const auto square = static_cast<float>(side);
  const float length = std::max(object.width(), object.height());
  // A mask has a cell for every four pixels of the square. A crop gives an object 16 cells where the image has the
  // detail, and 8 where it must be enlarged.
  const auto is_too_wide = [&](float reach) {
    return reach >= square && length * square / reach < (reach >= 2 * square ? 64.0F : 32.0F);
  };
  float reach = whole;
  while (is_too_wide(reach)) reach = std::ceil(reach / 2);
  if (reach == whole) return std::nullopt;
  // Neighbouring windows overlap by half, and the object is in the one whose middle is nearest.
  const auto start = [&](float centre, int extent) {
    const float step = std::floor(reach / 2);
    const float last = std::max(0.0F, static_cast<float>(extent) - reach);
    return std::clamp(std::round(centre / step - 1) * step, 0.0F, last);
  };
  const float left = start((object.x1 + object.x2) / 2, image.width);
  const float top = start((object.y1 + object.y2) / 2, image.height);
  return clip(Box{left, top, left + reach, top + reach}, image);
}

Resources alone_in_fp32(Resources resources) {
  resources.precision = Precision::fp32;
  return without_team(std::move(resources));
}

struct Embedding {
  PictureFeatures features;
  Box frame;  ///< what was embedded, in the image's pixels
  Size image;
};

struct Outliner::Parts {
  /// The encoder and the decoder each have one, so that neither waits for the other.
  struct Lane {
    std::mutex mutex;
    Execution execution;
  };

  Parts(int own_side, const Resources& resources, Observer listener)
      : side(own_side), observer(std::move(listener)), hardware(measure_hardware(alone_in_fp32(resources), observer)) {
    encoding.execution = decoding.execution = hardware.execution;
  }

  void run_in(Lane& lane, int threads, const std::function<void()>& work) const {
    const std::scoped_lock lock(lane.mutex);
    const at::NoGradGuard no_gradients;
    prepare_host(threads);
    open_device(hardware.device);
    if (const auto warning = with_fallbacks(hardware.device, lane.execution, true, work)) observer.diagnostic(*warning);
  }

  std::vector<Rle> masks(const Embedding& embedding, std::span<const Prompt> prompts, int threads) {
    std::vector<Rle> all;
    const auto decode_the_rest = [&] {
      for (const Prompt& prompt : prompts.subspan(all.size())) {
        const std::vector<PromptPoint> points = points_of(prompt, embedding.frame);
        all.push_back(points.empty() ? rle_from_spans({}, embedding.image)
                                     : chosen_mask(sam.decode(embedding.features, points, decoding.execution), prompt,
                                                   embedding.frame, embedding.image));
      }
    };
    run_in(decoding, threads, [&] { packed.value().use_in(decode_the_rest); });
    return all;
  }

  int side;
  Observer observer;
  Hardware hardware;
  Parameters store;
  Sam sam{store};
  Lane encoding;
  Lane decoding;
  std::optional<DeployedWeights> packed;  ///< the decoder's alone: it runs often, and on few rows
};

Outliner::Outliner(int side, const Resources& resources, const Observer& observer)
    : parts_(std::make_unique<Parts>(side, resources, observer)) {
  const SafetensorsReader file(fetch_published(sam_file, observer));
  parts_->store.allocate(parts_->hardware.device, resources.kernels);
  load_tensors(file, stored_tensors(parts_->store));
  parts_->packed.emplace(parts_->store.values());
}

Outliner::~Outliner() = default;

std::shared_ptr<const Embedding> Outliner::embed(const cv::Mat& picture, Size size, std::optional<Box> window) const {
  const Size held{picture.cols, picture.rows};
  cv::Rect part(0, 0, held.width, held.height);
  if (window) {
    const Box own = Affine::stretch(held, size) * clip(*window, size);
    const cv::Rect inside =
        part & cv::Rect(cv::Point(cvRound(own.x1), cvRound(own.y1)), cv::Point(cvRound(own.x2), cvRound(own.y2)));
    if (!inside.empty()) part = inside;
  }
  auto embedding = std::make_shared<Embedding>();
  embedding->image = size;
  embedding->frame =
      Affine::stretch(size, held) * Box{static_cast<float>(part.x), static_cast<float>(part.y),
                                        static_cast<float>(part.br().x), static_cast<float>(part.br().y)};
  Parts& parts = *parts_;
  parts.run_in(parts.encoding, parts.hardware.threads, [&] {
    const Tensor pixels = at::empty({parts.side, parts.side, 3}, at::kByte);
    cv::Mat square(parts.side, parts.side, CV_8UC3, pixels.data_ptr());
    // An axis that shrinks is averaged, and one that grows is interpolated.
    cv::Mat reduced;
    cv::resize(picture(part), reduced, {std::min(part.width, parts.side), std::min(part.height, parts.side)}, 0, 0,
               cv::INTER_AREA);
    cv::resize(reduced, square, square.size(), 0, 0, cv::INTER_LINEAR);
    embedding->features = parts.sam.encode(to_device(pixels, parts.hardware.device), parts.encoding.execution);
  });
  return embedding;
}

Rle Outliner::mask(const Embedding& embedding, const Prompt& prompt) const {
  return std::move(parts_->masks(embedding, {&prompt, 1}, 1)[0]);
}

std::vector<Rle> Outliner::masks(const Embedding& embedding, std::span<const Prompt> prompts) const {
  return parts_->masks(embedding, prompts, parts_->hardware.threads);
}

}  // namespace lanner
