#include "lanner/dataset/checks/images.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/dataset/checks/decode_all.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// Once labels are refused, nobody should wait for more decoding than this to hear of it.
constexpr int64_t quick_bytes = 32 * mebibyte;

std::string size_text(Size size) { return fmt::format("{} x {}", size.width, size.height); }

Place missing_place(const Sheet& sheet) {
  Place place = sheet.listed_at.value_or(Place{.file = sheet.label_file});
  place.excerpt = excerpt_of(sheet.image.path.native());
  return place;
}

bool is_over_quick_bytes(const std::vector<DecodedImage>& images) {
  int64_t total = 0;
  return std::ranges::any_of(images, [&](const DecodedImage& image) {
    std::error_code error;
    const auto bytes = static_cast<int64_t>(fs::file_size(image.file.path, error));
    return (total += error ? 0 : bytes) > quick_bytes;
  });
}

/// Labels are in the frame that the labeller saw, and the declared size is the only witness of which that was.
void settle_orientation(Sheet& sheet, const LoadOptions& options, Findings& findings) {
  const ImageFile upright = sheet.image;
  const ImageFile stored = with_orientation(upright, 1);
  const Place place{.file = upright.path, .excerpt = fmt::format("EXIF orientation {}", upright.orientation)};
  if (sheet.declared == Size{}) {
    findings.add(problems::missing_size,
                 {.file = sheet.label_file,
                  .excerpt = fmt::format("{} is {}", upright.path.filename().string(), size_text(upright.size))});
    sheet.declared.reset();
  }
  if (upright.size != stored.size && (sheet.declared == upright.size || sheet.declared == stored.size)) {
    if (sheet.declared == stored.size) sheet.image = stored;
    findings.add(sheet.declared == stored.size ? problems::exif_ignored : problems::exif_applied, place);
    return;
  }
  if (options.exif == "ignore") sheet.image = stored;
  if (options.exif.empty() && upright.orientation != 1 && !sheet.labels.empty()) {
    findings.add(problems::exif_undecidable, place);
    sheet.remark = problems::exif_undecidable.code;
  }
  if (!sheet.declared || sheet.declared == sheet.image.size) return;
  const Problem& problem = options.rescale_labels ? problems::rescaled_labels : problems::size_mismatch;
  findings.add(problem,
               {.file = upright.path,
                .excerpt = fmt::format("is {}, but {} says {}", size_text(sheet.image.size),
                                       fs::path(sheet.label_file).filename().string(), size_text(*sheet.declared))});
  sheet.remark = problem.code;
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
  for (Sheet& sheet : labels.sheets) {
    if (sheet.declared == Size{}) sheet.declared.reset();
    sheet.image.size = sheet.declared.value_or(unknown_size);
  }
}

}  // namespace

PixelRange check_images(Labels& labels, const fs::path& root, const LoadOptions& options, const Observer& observer,
                        Findings& findings) {
  if (labels.sheets.empty()) return {};
  if (options.labels_only || std::ranges::none_of(labels.sheets, &Sheet::found)) {
    take_declared_sizes(labels);
    if (options.labels_only) return {};
    Diagnostic diagnostic{
        .code = "no-images",
        .count = std::ssize(labels.sheets),
        .message = fmt::format("the labels name {}, and none is in {}", count_of(std::ssize(labels.sheets), "image"),
                               root.string()),
        .help =
            "name the images' folder with --images DIR; `lanner check --labels-only` checks the labels without them"};
    for (size_t i = 0; i < std::min(labels.sheets.size(), most_examples); ++i)
      diagnostic.examples.push_back(missing_place(labels.sheets[i]));
    findings.add(std::move(diagnostic));
    return {};
  }

  std::vector<DecodedImage> images;
  for (const Sheet& sheet : labels.sheets) {
    if (sheet.found) images.push_back({.file = {.path = sheet.image.path}});
  }
  const bool headers_only = findings.has_errors() && is_over_quick_bytes(images);
  if (headers_only) {
    findings.add({.code = "images-not-decoded",
                  .severity = Severity::note,
                  .message = "read only the images' headers, to report the errors in the labels at once",
                  .help = "every image is decoded once the labels pass"});
  }
  decode_all(images, root, headers_only, options, observer);

  std::optional<PixelRange> range;
  int64_t deep_images = 0;
  auto image = images.begin();
  for (Sheet& sheet : labels.sheets) {
    if (!sheet.found) {
      findings.add(problems::missing_image, missing_place(sheet));
      sheet.usable = false;
      continue;
    }
    const DecodedImage& decoded = *image++;
    if (const auto& fault = decoded.fault) {
      sheet.usable = false;
      if (fault->code == "damaged-image" || fault->code == "unreadable-file") {
        findings.add(problems::damaged_image,
                     {.file = sheet.image.path,
                      .excerpt = fault->message.substr(fault->message.rfind(sheet.image.path.native()) +
                                                       sheet.image.path.native().size() + 2)});
      } else {
        findings.add(*fault);
      }
      continue;
    }
    sheet.image = decoded.file;
    sheet.content_hash = decoded.content_hash;
    report_facts(decoded, findings);
    settle_orientation(sheet, options, findings);
    if (decoded.file.encoding.sample_bytes == 1 || headers_only) continue;
    ++deep_images;
    const PixelRange own = decoded.facts.values;
    range = range ? PixelRange{std::min(range->low, own.low), std::max(range->high, own.high)} : own;
  }
  if (!range) return {};
  findings.add({.code = "deep-images",
                .severity = Severity::note,
                .count = deep_images,
                .message = fmt::format("found {} deeper than 8 bits: values from {} to {} are scaled to the full range",
                                       count_of(deep_images, "image"), range->low, range->high),
                .help = "the model keeps this range, and applies it when it predicts"});
  return *range;
}

}  // namespace lanner
