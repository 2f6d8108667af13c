#include "lanner/dataset/writers/output.h"

#include <fmt/format.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <fstream>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// A stem that is safe in a list of names, in XML and on any file system.
std::string plain_stem(const fs::path& file) {
  std::string stem = compose(trim(file.stem().native()));
  const bool is_text = Findings().attempt([&] { require_utf8(stem, file); });
  std::ranges::replace_if(
      stem, [&](unsigned char byte) { return byte < ' ' || byte == '\\' || (byte > '~' && !is_text); }, '_');
  return stem.empty() || stem.starts_with('.') || fold(stem) == "classes" ? "_" + stem : stem;
}

}  // namespace

Output::Output(const Dataset& source, fs::path target, const Observer& observer)
    : dataset(source), folder(std::move(target)), observer_(observer) {
  for (const Split& split : dataset.splits) total_ += std::ssize(split.images);
}

void Output::write(const fs::path& file, std::string_view bytes) const {
  // Syncing each of a million small files would take hours, and the folder is not visible until it is whole.
  std::error_code ignored;
  fs::create_directories((folder / file).parent_path(), ignored);
  if (!(std::ofstream(folder / file, std::ios::binary) << bytes).flush()) write_file(folder / file, bytes);
}

fs::path Output::copy_image(const LabelledImage& image, const fs::path& subfolder) {
  const fs::path& source = image.file.path;
  const std::string wanted = plain_stem(source);
  std::string stem = wanted;
  for (int copy = 2; !taken_stems_.insert(fold((subfolder / stem).native())).second; ++copy)
    stem = fmt::format("{}_{}", wanted, copy);
  if (stem != compose(source.stem().native()))
    findings.add(problems::renamed_image, {.file = source, .excerpt = "is now " + stem});

  std::string bytes = read_file(source);
  const bool is_png = image.file.encoding.codec != Codec::jpeg;
  std::string suffix = is_image_name(source) ? source.extension() : is_png ? ".png" : ".jpg";
  if (inspect_image(source, bytes).orientation != 1) {
    cv::Mat picture = decode_image(image.file, dataset.pixel_range);
    cv::cvtColor(picture, picture, cv::COLOR_RGB2BGR);
    suffix = is_png ? ".png" : ".jpg";
    std::vector<uint8_t> encoded;
    cv::imencode(suffix, picture, encoded,
                 is_png ? std::vector<int>{} : std::vector<int>{cv::IMWRITE_JPEG_QUALITY, 97});
    bytes.assign(encoded.begin(), encoded.end());
    findings.add(problems::turned_image, {.file = source});
  }
  const fs::path target = subfolder / (stem + suffix);
  write(target, bytes);
  ++copied_;
  observer_.progress({.task = "writing",
                      .fraction = static_cast<double>(copied_) / static_cast<double>(total_),
                      .detail = fmt::format("{}/{}", copied_, total_)});
  return target;
}

}  // namespace lanner
