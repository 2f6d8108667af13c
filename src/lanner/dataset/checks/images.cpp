
#include <fmt/format.h>

#include <algorithm>

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// Once labels are refused, nobody should wait for more decoding than this to hear of it.
constexpr int64_t small_set_bytes = 32 * mebibyte;

Place missing_place(const ImageRecord& record) {
  Place place = record.listed_at.value_or(Place{.file = record.label_file});
  place.excerpt = excerpt_of(record.image.path.native());
  return place;
}

bool is_over_small_set_bytes(const std::vector<DecodedImage>& images) {
  int64_t total = 0;
  return std::ranges::any_of(images, [&](const DecodedImage& image) {
    std::error_code error;
    const auto bytes = static_cast<int64_t>(fs::file_size(image.file.path, error));
    return (total += error ? 0 : bytes) > small_set_bytes;
  });
}

/// Labels are in the frame that the labeller saw, and the declared size is the only witness of which that was.
void resolve_orientation(ImageRecord& record, const LoadOptions& options, Findings& findings) {
  const ImageFile upright = record.image;
  const ImageFile stored = with_orientation(upright, 1);
  const Place place{.file = upright.path, .excerpt = fmt::format("EXIF orientation {}", upright.orientation)};
  if (record.declared == Size{}) {
    findings.add(problems::missing_size,
                 {.file = record.label_file,
                  .excerpt = fmt::format("{} is {}", upright.path.filename().string(), size_text(upright.size))});
    record.declared.reset();
  }
  if (upright.size != stored.size && (record.declared == upright.size || record.declared == stored.size)) {
    if (record.declared == stored.size) record.image = stored;
    findings.add(record.declared == stored.size ? problems::exif_ignored : problems::exif_applied, place);
    return;
  }
  if (options.exif == "ignore") record.image = stored;
  if (options.exif.empty() && upright.orientation != 1 && !record.labels.empty()) {
    findings.add(problems::exif_undecidable, place);
    record.remark = problems::exif_undecidable.code;
  }
  if (!record.declared || record.declared == record.image.size) return;
  const Problem& problem = options.rescale_labels ? problems::rescaled_labels : problems::size_mismatch;
  findings.add(problem,
               {.file = upright.path,
                .excerpt = fmt::format("is {}, but {} says {}", size_text(record.image.size),
                                       fs::path(record.label_file).filename().string(), size_text(*record.declared))});
  record.remark = problem.code;
}

void report_facts(const DecodedImage& image, Findings& findings) {
  const Place place{.file = image.file.path};
  if (image.facts.stray_bytes) findings.add(problems::stray_bytes, place);
  if (image.facts.varying_alpha) findings.add(problems::varying_alpha, place);
  const auto [short_side, long_side] = std::minmax(image.file.size.width, image.file.size.height);
  if (short_side < 8 || long_side / short_side > 50)
    findings.add(problems::odd_image_size, {.file = image.file.path, .excerpt = size_text(image.file.size)});
}

/// With no pixels to look at, labels are checked against the sizes that they declare.
void take_declared_sizes(Labels& labels) {
  for (ImageRecord& record : labels.records) {
    if (record.declared == Size{}) record.declared.reset();
    record.image.size = record.declared.value_or(unknown_size);
  }
}

PixelRange choose_pixel_range(const std::vector<const DecodedImage*>& deep, Edition edition, Findings& findings) {
  std::vector<ValueSpans> spans;
  ValueSpan all;
  for (const DecodedImage* image : deep) {
    spans.push_back(image->facts.spans);
    all.add({image->facts.values.low, image->facts.values.high});
  }
  const PixelRange range = edition == Edition::first ? PixelRange{all.low, all.high, true} : robust_range(spans);
  for (const DecodedImage* image : deep) {
    if (const ValueSpan own = image->facts.spans.scene; !own.empty() && (own.low > range.high || own.high < range.low))
      findings.add(problems::outside_range,
                   {.file = image->file.path, .excerpt = fmt::format("from {:g} to {:g}", own.low, own.high)});
  }
  findings.add(
      {.code = "deep-images",
       .severity = Severity::note,
       .count = std::ssize(deep),
       .message = fmt::format("found {} deeper than 8 bits: values from {:g} to {:g} are scaled to the full range",
                              count_of(std::ssize(deep), "image"), range.low, range.high),
       .help = "the model keeps this range, and applies it when it predicts"});
  return range;
}

}  // namespace

PixelRange check_images(Labels& labels, const fs::path& root, const LoadOptions& options, const Observer& observer,
                        Thumbnails& thumbnails, Findings& findings) {
  if (labels.records.empty()) return {};
  if (options.labels_only || std::ranges::none_of(labels.records, &ImageRecord::found)) {
    take_declared_sizes(labels);
    if (options.labels_only) return {};
    Diagnostic diagnostic{.code = "no-images",
                          .count = std::ssize(labels.records),
                          .message = fmt::format("the labels name {}, and none is in {}",
                                                 count_of(std::ssize(labels.records), "image"), root.string()),
                          .help =
                              "export the images too, or name their folder with --images DIR; `lanner check "
                              "--labels-only` checks the labels without them"};
    for (size_t i = 0; i < std::min(labels.records.size(), most_examples); ++i)
      diagnostic.examples.push_back(missing_place(labels.records[i]));
    findings.add(std::move(diagnostic));
    return {};
  }

  std::vector<DecodedImage> images;
  for (const ImageRecord& record : labels.records) {
    if (record.found) images.push_back({.file = {.path = record.image.path}});
  }
  const bool headers_only = findings.has_errors() && is_over_small_set_bytes(images);
  if (headers_only) {
    findings.add({.code = "images-not-decoded",
                  .severity = Severity::note,
                  .message = "read only the images' headers, to report the errors in the labels at once",
                  .help = "every image is decoded once the labels pass"});
  }
  decode_all(images, root, headers_only, options, observer);

  std::vector<const DecodedImage*> deep;
  auto image = images.begin();
  for (ImageRecord& record : labels.records) {
    if (!record.found) {
      findings.add(problems::missing_image, missing_place(record));
      record.usable = false;
      continue;
    }
    const DecodedImage& decoded = *image++;
    if (const auto& fault = decoded.fault) {
      record.usable = false;
      if (fault->code == "damaged-image") {
        findings.add(problems::damaged_image, {.file = record.image.path, .excerpt = fault->examples.at(0).excerpt});
      } else {
        findings.add(*fault);
      }
      continue;
    }
    record.image = decoded.file;
    record.content_hash = decoded.content_hash;
    if (!headers_only) thumbnails[decoded.content_hash] = decoded.facts.thumbnail;
    report_facts(decoded, findings);
    resolve_orientation(record, options, findings);
    if (decoded.file.encoding.sample_bytes > 1 && !headers_only) deep.push_back(&decoded);
  }
  return deep.empty() ? PixelRange() : choose_pixel_range(deep, options.edition, findings);
}

}  // namespace lanner
