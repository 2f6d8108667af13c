#include "lanner/api/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lanner/api/image_inputs.h"
#include "lanner/api/open_model.h"
#include "lanner/geometry/rle_json.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

/// Drawn copies of larger photos are reduced towards this long side.
constexpr double picture_side = 2000;

struct Input {
  ImageFile image;
  fs::path picture;
};

/// Each picture is named after its image, with a number where two would share a name. None replaces an input.
std::vector<Input> find_inputs(const PredictOptions& options, Diagnostics& errors) {
  auto files = images_among(options.inputs, options.out);
  std::set<fs::path> taken;
  std::erase_if(files,
                [&](const auto& file) { return !taken.insert(fs::weakly_canonical(fs::absolute(file.first))).second; });
  std::vector<Input> inputs;
  for (const auto& [file, name] : files) {
    const std::string stem = (options.out / name).replace_extension();
    fs::path picture = stem + ".jpg";
    for (int copy = 2; !taken.insert(fs::weakly_canonical(fs::absolute(picture))).second; ++copy)
      picture = fmt::format("{}-{}.jpg", stem, copy);
    try {
      inputs.push_back({inspect_image(file), picture});
    } catch (const Error& error) {
      errors.push_back(error.diagnostics()[0]);
    }
  }
  return inputs;
}

void draw(const Input& input, const std::vector<Found>& found, const ModelDescription& model) {
  const Size size = input.image.size;
  cv::Mat picture =
      decode_image(input.image, model.pixel_range, std::min(1.0, picture_side / std::max(size.width, size.height)));
  std::vector<Annotation> annotations;
  for (auto one = found.rbegin(); one != found.rend(); ++one) {  // the best on top
    annotations.push_back({one->box, one->class_index,
                           fmt::format("{} {:.2f}", model.classes[one->class_index].name, one->score),
                           one->mask ? Mask(*one->mask) : Mask()});
  }
  draw_annotations(picture, size, annotations);
  write_picture(input.picture, picture);
}

Json prediction_json(const ImageFile& image, const Found& found, const Class& own_class) {
  const auto rounded = [](double value, double parts) { return std::round(value * parts) / parts; };
  const Box& box = found.box;
  const double x = rounded(box.x1, 64);  // a power of two, so that x + width is exact
  const double y = rounded(box.y1, 64);
  Json row{{"file", image.path.string()},
           {"class", own_class.name},
           {"class_id", own_class.id},
           {"score", rounded(found.score, 1e6)},
           {"bbox", {x, y, rounded(box.x2, 64) - x, rounded(box.y2, 64) - y}}};
  if (found.mask) row["segmentation"] = rle_json(*found.mask);
  return row;
}

}  // namespace

PredictReport predict(const PredictOptions& options, const Observer& observer) {
  constexpr size_t images_at_once = 64;
  const auto model = open_model(weights_file_of(options.model), options.choices, options.resources, observer);
  const ModelDescription& description = model->description();
  Diagnostics errors;
  const std::vector<Input> inputs = find_inputs(options, errors);
  if (inputs.empty() && !errors.empty()) throw Error(Failure::refused, errors);

  PredictReport report{.predictions_file = options.out / "predictions.json"};
  AtomicFile predictions(report.predictions_file);
  predictions.write("[");
  for (size_t first = 0; first < inputs.size(); first += images_at_once) {
    const auto part = std::span(inputs).subspan(first, std::min(images_at_once, inputs.size() - first));
    std::vector<const ImageFile*> files;
    for (const Input& input : part) files.push_back(&input.image);
    std::map<const ImageFile*, Diagnostic> unreadable;
    std::vector<std::vector<Found>> found(files.size());
    Observer overall = observer;
    overall.progress = [&](const Progress& progress) {
      const auto done = first + static_cast<size_t>(std::lround(progress.fraction * static_cast<double>(part.size())));
      observer.progress({"predicting", static_cast<double>(done) / static_cast<double>(inputs.size()),
                         fmt::format("{}/{}", done, inputs.size())});
    };
    const auto note = [&](const ImageFile& image, const Error& error) { unreadable[&image] = error.diagnostics()[0]; };
    model->find_each(files, {note, options.most_detections, options.threshold}, overall,
                     [&](size_t image, std::vector<Found> own) { found[image] = std::move(own); });

    for (size_t i = 0; i < part.size(); ++i) {
      if (unreadable.contains(files[i])) {
        errors.push_back(unreadable[files[i]]);
        continue;
      }
      if (options.most_detections > 0 && std::ssize(found[i]) > options.most_detections)
        found[i].resize(options.most_detections);
      for (const Found& one : found[i]) {
        const Json row = prediction_json(*files[i], one, description.classes[one.class_index]);
        predictions.write((report.detections++ == 0 ? "\n" : ",\n") + json_text(row, -1));
      }
      if (options.draw) draw(part[i], found[i], description);
      ++report.images;
    }
  }
  predictions.write("\n]\n");
  predictions.commit();
  if (!errors.empty()) throw Error(Failure::refused, errors);
  return report;
}

}  // namespace lanner
