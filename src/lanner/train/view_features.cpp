#include "lanner/train/view_features.h"

#include <fmt/format.h>
#include <opencv2/core.hpp>

#include "lanner/base/units.h"
#include "lanner/inference/hardware.h"
#include "lanner/kernels/transformer.h"

namespace lanner {
namespace {

constexpr int token_side = FrozenEncoder::stride;

std::string frozen_digest(const Parameters& store) {
  Sha256 hash;
  for (const Tensor& part :
       store.values().slice(0, store.end_of(Role::statistic), store.end_of(Role::frozen)).split(mebibyte)) {
    const Tensor host = download(part);
    hash.add({static_cast<const char*>(host.const_data_ptr()), host.nbytes()});
  }
  return hash.finish();
}

/// All that decides an encoder's features, with the name of its weights in place of their digest.
std::string alias_of(const Job& job, const Recipe& recipe, const std::string& weights, bool on_cpu, bool int8) {
  const Resources& resources = job.resources;
  return sha256(fmt::format("{} {} {} {} {} {} {} {}", recipe.spec->family->title, weights,
                            weights == "none" ? recipe.seed : 0, recipe.model.trained_blocks, on_cpu,
                            resources.precision ? name_of(*resources.precision)
                            : on_cpu            ? name_of(Precision::fp32)
                                                : "auto",
                            resources.kernels == Kernels::tuned ? kernels::best_simd_kernels().name : "reference",
                            int8))
      .substr(0, 32);
}

/// Brings a part of a view to the sample's canvas. Past the view's edge, the pixels are black and the tokens repeat.
void lay_out(Sample& sample, const Encoded& part, bool mirrored) {
  const Size canvas = sample.placement.canvas;
  const cv::Size own = part.pixels.size();
  const bool is_whole = own == cv::Size(canvas.width, canvas.height);
  cv::copyMakeBorder(part.pixels, sample.pixels, 0, canvas.height - own.height, 0, canvas.width - own.width,
                     cv::BORDER_CONSTANT | cv::BORDER_ISOLATED);
  if (mirrored) cv::flip(sample.pixels, sample.pixels, 1);
  if (is_whole && !mirrored && part.features.isContinuous()) {
    sample.features = part.features;
    return;
  }
  const int columns = canvas.width / token_side;
  const int own_columns = own.width / token_side;
  const int channels = part.features.cols / own_columns;
  sample.features.create(canvas.height / token_side, columns * channels, CV_16U);
  for (int row = 0; row < sample.features.rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const int from = std::min(mirrored ? columns - 1 - column : column, own_columns - 1);
      std::copy_n(part.features.ptr<uint16_t>(std::min(row, part.features.rows - 1), from * channels), channels,
                  sample.features.ptr<uint16_t>(row, column * channels));
    }
  }
}

/// The elements of a row of features that a rectangle of whole tokens has.
cv::Rect tokens_in(cv::Rect pixels, int channels) {
  return {pixels.x / token_side * channels, pixels.y / token_side, pixels.width / token_side * channels,
          pixels.height / token_side};
}

void paste(const Sample& patch, Sample& sample, cv::Rect place) {
  patch.pixels.copyTo(sample.pixels(place));
  patch.features.copyTo(sample.features(tokens_in(place, patch.features.cols * token_side / place.width)));
}

}  // namespace

bool encodes_in_8_bits(const Job& job, bool on_cpu) {
  return job.recipe.length.seconds > 0 && allows_8_bits(job.resources, on_cpu);
}

bool judges_exactly(const Job& job, bool has_8_bits) {
  // Of the run. It is about ten times what an image's exact features take.
  const double least_seconds_an_image = 2 / std::min(1.0, kernels::relative_pace());
  const Split* validation = job.dataset->find_split("val");
  const double images = validation != nullptr ? static_cast<double>(validation->images.size()) : 0;
  return !has_8_bits || (job.recipe.fps == 0 && job.recipe.length.seconds >= least_seconds_an_image * images);
}

double cached_share(const Job& job, const Recipe& recipe, const Split& split, int64_t number, bool on_cpu) {
  const FeatureCache cache;
  std::vector<std::string> encoders;
  const bool has_8_bits = encodes_in_8_bits(job, on_cpu);
  const auto forms =
      &split == &job.training() ? std::set{false, has_8_bits} : std::set{!judges_exactly(job, has_8_bits)};
  const auto add = [&](const std::string& weights) {
    for (const bool int8 : forms)
      std::ranges::copy(cache.encoders_called(alias_of(job, recipe, weights, on_cpu, int8)),
                        std::back_inserter(encoders));
  };
  add(recipe.weights);
  // The frozen part of an earlier run's weights is what that run started from.
  if (!recipe.earlier_start.empty()) add(recipe.earlier_start);
  const int64_t images = std::ssize(split.images);
  const int64_t sample = std::min<int64_t>(images, 64);
  double found = 0;
  for (int64_t i = 0; i < sample && !encoders.empty(); ++i) {
    const std::string key =
        view_key(view_of(split.images[i * images / sample], number, split.images, recipe), recipe.model.pixel_range);
    found += std::ranges::any_of(encoders, [&](const std::string& encoder) { return cache.has(encoder + "/" + key); })
                 ? 1
                 : 0;
  }
  return found / static_cast<double>(sample);
}

cv::Mat features_of(const FrozenEncoder& encoder, const cv::Mat& pixels, const Placement& placement, Device device,
                    const Execution& execution, bool int8) {
  const Sample sample{.placement = placement, .pixels = pixels};
  const Tensor host = download(encoder.encode(upload_images({&sample, 1}, device), execution, int8)[0].flatten(1));
  return cv::Mat(static_cast<int>(host.size(0)), static_cast<int>(host.size(1)), CV_16U, host.data_ptr()).clone();
}

ViewFeatures::ViewFeatures(const Job& job, Views& views, Detector& model, const Plan& plan)
    : job_(job),
      encoder_(*model.encoder()),
      device_(plan.device),
      execution_{.kernels = plan.execution.kernels, .precision = plan.execution.precision},
      views_(views) {
  const std::string identity =
      fmt::format("{} {} {} {} {} {}", job.recipe.spec->family->title, frozen_digest(model.parameters()),
                  encoder_.channels(), c10::DeviceTypeName(device_.type()), name_of(execution_.precision),
                  execution_.kernels == Kernels::tuned ? kernels::best_simd_kernels().name : "reference");
  exact_encoder_ = sha256(identity).substr(0, 32);
  if (encodes_in_8_bits(job, device_.is_cpu())) int8_encoder_ = sha256(identity + " int8").substr(0, 32);
  aliases_ = {{exact_encoder_, alias_of(job, job.recipe, job.recipe.weights, device_.is_cpu(), false)},
              {int8_encoder_, alias_of(job, job.recipe, job.recipe.weights, device_.is_cpu(), true)}};
  for (const LabelledImage& image : (job.validation() != nullptr ? *job.validation() : job.training()).images)
    validation_images_[&image.file] = &image;
}

std::vector<std::string> ViewFeatures::names_of(const Composition& view, ViewUse use) const {
  const std::string key = view_key(view, job_.recipe.model.pixel_range);
  if (key.empty()) return {};
  std::vector<std::string> names;
  if (use != ViewUse::judging_in_8_bits) names.push_back(exact_encoder_ + "/" + key);
  if (computes_in_8_bits(use)) names.push_back(int8_encoder_ + "/" + key);
  return names;
}

void ViewFeatures::keep(const Composition& view, ViewUse use) {
  for (const std::string& name : names_of(view, use)) cache_.keep(name);
}

ViewFeatures::Finding ViewFeatures::look(const Composition& view, ViewUse use) const {
  const std::vector<std::string> names = names_of(view, use);
  for (const std::string& name : names) {
    if (cache_.is_sound(name, view.pieces[0].placement.canvas, encoder_.channels())) return {view, use, name};
  }
  try {
    const ImageFile* reading = nullptr;
    const cv::Mat pixels = paint(view, job_.recipe.model.pixel_range, reading);
    return {view, use, "", names.empty() ? cv::Mat() : pixels};
  } catch (const Error&) {
    return {view};  // the run reports it when it comes to it
  }
}

Encoded ViewFeatures::encode(const Composition& view, bool in_8_bits, const cv::Mat& pixels) const {
  return {pixels, features_of(encoder_, pixels, view.pieces[0].placement, device_, execution_, in_8_bits)};
}

bool ViewFeatures::store(const Finding& finding) {
  std::string name = finding.name;
  if (name.empty()) {
    if (finding.pixels.empty() || refusal_) return false;
    name = names_of(finding.view, finding.use).back();
    // Two views may be the same, and the second was looked for before the first was stored.
    if (sound_.contains(name) && cache_.has(name)) return true;
    refusal_ = cache_.write(name, encode(finding.view, computes_in_8_bits(finding.use), finding.pixels));
    if (refusal_) return false;
  }
  if (const auto alias = aliases_.extract(name.substr(0, name.find('/'))))
    cache_.add_alias(alias.key(), alias.mapped());
  sound_.insert(name);
  return true;
}

Sample ViewFeatures::filled(Sample sample, const Composition& view, ViewUse use, const Composition* crop) const {
  const Size canvas = view.pieces[0].placement.canvas;
  cv::Rect part(0, 0, canvas.width, canvas.height);
  if (crop != nullptr) part &= crop->crop->pixels;
  const auto complete = [mirrored = crop != nullptr && crop->crop->mirrored,
                         colours = crop != nullptr && crop->augmentations.color
                                       ? std::optional(Random(crop->seed, crop->position, "color"))
                                       : std::nullopt](Sample& own, const Encoded& encoded) {
    lay_out(own, encoded, mirrored);
    if (colours) jitter_color(own.pixels, *colours);
  };

  const std::vector<std::string> names = names_of(view, use);
  const auto stored = std::ranges::find_if(names, [&](const std::string& name) { return sound_.contains(name); });
  if (stored != names.end()) {
    if (const auto encoded = cache_.read(*stored, canvas, encoder_.channels(), part)) {
      complete(sample, *encoded);
      return sample;
    }
  }
  sample = read_sample(*sample.file, sample.placement,
                       [&](const ImageFile*& reading) { return paint(view, job_.recipe.model.pixel_range, reading); });
  // Where the file has gone or is damaged, it is stored again.
  const bool stores = stored != names.end() && !sample.unreadable;
  const bool in_8_bits = stored == names.end() ? computes_in_8_bits(use) : !stored->starts_with(exact_encoder_);
  sample.finish = [=, this, name = stores ? *stored : ""](Sample& own) {
    const Encoded whole = encode(view, in_8_bits, std::exchange(own.pixels, {}));
    if (stores) cache_.write(name, whole);
    complete(own, {whole.pixels(part), whole.features(tokens_in(part, static_cast<int>(encoder_.channels())))});
  };
  return sample;
}

Sample ViewFeatures::crop_sample(const Composition& crop) const {
  Sample sample = filled({&crop.pieces[0].image->file, crop.pieces[0].placement}, views_.view(crop.crop->view),
                         ViewUse::training, &crop);
  for (const auto& [part, place] : crop.patches) {
    if (sample.unreadable) break;
    const auto patch = std::make_shared<Sample>(crop_sample(part));
    if (patch->unreadable) return {.file = patch->file, .placement = sample.placement, .unreadable = patch->unreadable};
    const bool waits = sample.finish || patch->finish;
    sample.finish = [patch, place, before = std::move(sample.finish)](Sample& own) {
      if (before) before(own);
      patch->finish_now();
      paste(*patch, own, place);
    };
    if (!waits) sample.finish_now();
  }
  return sample;
}

Sample ViewFeatures::whole_sample(const Composition& view, ViewUse use) const {
  return filled({&view.pieces[0].image->file, view.pieces[0].placement}, view, use, nullptr);
}

std::unique_ptr<Loader> ViewFeatures::validation_loader(std::span<const ImageFile* const> images, const Plan& plan,
                                                        ViewUse use) const {
  if (job_.validation() == nullptr) use = ViewUse::training;
  auto source = [this, images, use]() mutable -> std::optional<Loader::Request> {
    if (images.empty()) return std::nullopt;
    const LabelledImage& image = *validation_images_.at(images.front());
    images = images.subspan(1);
    const Composition view = plain_view(image, job_.recipe.model.size);
    const int64_t bytes = encoded_bytes(view.pieces[0].placement.canvas, encoder_.channels());
    return Loader::Request{std::max(bytes, sample_bytes(image.file, job_.recipe.model.size)), bytes,
                           [this, view, use] { return whole_sample(view, use); }};
  };
  return std::make_unique<Loader>(std::move(source), limits_of(plan));
}

}  // namespace lanner
