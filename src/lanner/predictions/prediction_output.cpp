#include "lanner/predictions/prediction_output.h"

#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "lanner/base/units.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/geometry/shape.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

fs::path real_name(const fs::path& file) { return fs::weakly_canonical(fs::absolute(file)); }

}  // namespace

Json prediction_json(Json source, const Instance& found, const Class& own_class) {
  source.update(
      {{"class", own_class.name}, {"class_id", own_class.id}, {"score", std::round(found.score * 1e6) / 1e6}});
  for (const Shape& shape : all_shapes()) {
    if (shape.is_in(found)) shape.add_json(found, source);
    if (&shape == &box_shape() && found.track_id != 0) source["track_id"] = found.track_id;
  }
  return source;
}

Json counts_json(const TrackCounts& counts, const std::vector<std::string>& class_names, bool with_line) {
  Json::object_t tracks, crossings;
  for (int i = 0; i < std::ssize(class_names); ++i) {
    tracks.push_back({class_names[i], counts.tracks.contains(i) ? counts.tracks.at(i) : 0});
    crossings.push_back(
        {class_names[i], counts.crossings.contains(i) ? counts.crossings.at(i) : std::array<int64_t, 2>()});
  }
  Json json{{"counts", tracks}};
  if (with_line) json["crossings"] = crossings;
  return json;
}

void draw_objects(cv::Mat& picture, Size size, const std::vector<Instance>& objects,
                  const std::function<std::string(const Instance&)>& name_of, bool with_scores) {
  std::vector<Annotation> annotations;
  for (auto one = objects.rbegin(); one != objects.rend(); ++one) {
    std::string caption = name_of(*one);
    if (one->track_id != 0) caption += fmt::format(" #{}", one->track_id);
    if (with_scores) caption += fmt::format(" {:.2f}", one->score);
    annotations.push_back({*one, one->class_index, caption});
  }
  draw_annotations(picture, size, annotations);
}

PredictionOutput::PredictionOutput(const OutputOptions& options, const ModelDescription& model,
                                   const std::vector<fs::path>& inputs)
    : report{.predictions_file = options.folder / "predictions.json", .class_names = class_names(model.classes)},
      model_(model),
      folder_(options.folder),
      line_(options.line),
      renamed_{.code = "name-taken", .severity = Severity::warning, .count = 0, .help = "give a new folder as --out"},
      predictions_(report.predictions_file),
      most_drawings_(options.draws_beside ? 4 : 0) {
  for (const fs::path& input : inputs) taken_.insert(real_name(input));
  if (!options.labels.empty())
    labels_.emplace(options.labels, report.labels_folder = folder_ / drafts_name, model, options.top);
  if (options.ranks) require_replaceable(report.ranking_file = folder_ / ranking_name);
}

fs::path PredictionOutput::unused_name(const fs::path& name, std::string_view suffix) {
  for (int& copy = ++copies_[(name.parent_path() / name.stem()) += suffix];; ++copy) {
    const fs::path file =
        folder_ / name.parent_path() /
        fitting_name(name.stem(), copy == 1 ? std::string(suffix) : fmt::format("-{}{}", copy, suffix));
    if (!taken_.insert(real_name(file)).second) continue;
    if (may_replace(file)) return file;
    if (renamed_.count++ < 10) renamed_.examples.push_back({.file = file});
  }
}

void PredictionOutput::add_picture(const fs::path& file, const ImageFile& image, const std::vector<Instance>& found,
                                   const Tracker* tracker) {
  const auto draw = [=, this, overlay = overlay_of(tracker)] {
    write_output(file, encode_picture(".jpg", drawing(image, found, overlay)));
  };
  drawings_.push_back(std::async(most_drawings_ > 0 ? std::launch::async : std::launch::deferred, draw));
  for (; drawings_.size() > most_drawings_; drawings_.pop_front()) drawings_.front().get();
}

void PredictionOutput::add(const Json& source, const ImageFile& image, const std::vector<Instance>& found,
                           double doubt) {
  for (const Instance& one : found) {
    const Json row = prediction_json(source, one, model_.classes[one.class_index]);
    if (one.track_id != 0 && !undecided_rows_) undecided_rows_.emplace(folder_ / "tracked-rows");
    one.track_id != 0 ? undecided_rows_.value().write(json_text(row, -1) + "\n") : predictions_.add(row);
  }
  report.detections += std::ssize(found);
  doubt = std::round(doubt * 1000) / 1000;
  if (!report.ranking_file.empty()) doubts_.emplace_back(source).update({{"doubt", doubt}, {"objects", found.size()}});
  if (labels_) labels_->add(image, found, doubt);
  ++report.images;
  if (source.contains("frame")) ++report.frames;
}

void PredictionOutput::end_tracks(const Tracker& tracker) {
  report.counts += tracker.counts();
  if (!undecided_rows_) return;
  std::ifstream rows(undecided_rows_->partial_file());
  if (!rows) fail_to_read(undecided_rows_->partial_file(), errno);
  for (std::string line; std::getline(rows, line);) {
    Json row = Json::parse(line);
    const Class& own = model_.classes[tracker.class_of(row["track_id"])];
    row.update({{"class", own.name}, {"class_id", own.id}});
    predictions_.add(row);
  }
  undecided_rows_.reset();
}

void PredictionOutput::add_line(const Json& source, const std::vector<Instance>& found, const Tracker* tracker) {
  if (!lines_) lines_.emplace(report.lines_file = folder_ / "predictions.jsonl");
  Json line{{"format_version", 1}};
  line.update(source);
  Json& objects = line["objects"] = Json::array();
  for (const Instance& one : found)
    objects.push_back(prediction_json(Json::object(), one, model_.classes[one.class_index]));
  if (tracker != nullptr) line.update(counts_json(tracker->counts(), report.class_names, line_.has_value()));
  lines_->append(json_text(line, -1) + "\n");
}

std::optional<PredictionOutput::Overlay> PredictionOutput::overlay_of(const Tracker* tracker) const {
  if (!line_ || tracker == nullptr) return std::nullopt;
  Overlay overlay{tracker->picture()};
  for (const auto& [index, both] : tracker->counts().crossings)
    overlay.counts.push_back(
        {fmt::format("{}: {} forward, {} backward", report.class_names[index], both[0], both[1]), index});
  return overlay;
}

cv::Mat PredictionOutput::picture_with(const ImageFile& image, const std::vector<Instance>& found,
                                       const Tracker* tracker) const {
  return drawing(image, found, overlay_of(tracker));
}

cv::Mat PredictionOutput::drawing(const ImageFile& image, const std::vector<Instance>& found,
                                  const std::optional<Overlay>& overlay) const {
  constexpr double enough_side = 2000;
  cv::Mat picture = decode_image(image, model_.pixel_range,
                                 std::min(1.0, enough_side / std::max(image.size.width, image.size.height)));
  draw_objects(picture, image.size, found, [&](const Instance& one) { return model_.classes[one.class_index].name; });
  if (line_ && overlay) draw_counting_line(picture, overlay->picture, *line_, overlay->counts);
  return picture;
}

void PredictionOutput::write_ranking() {
  constexpr size_t named = 5;
  std::ranges::stable_sort(doubts_, std::greater(), [](const Json& row) { return row["doubt"].get<double>(); });
  for (const Json& row : std::span(doubts_).first(std::min(named, doubts_.size())))
    report.most_to_teach.push_back(row["file"].get<std::string>() +
                                   (row.contains("frame") ? ", frame " + row["frame"].dump() : ""));
  write_output(report.ranking_file, json_text({{"format_version", 1}, {"to_label", doubts_}}) + "\n");
}

void PredictionOutput::commit(const Observer& observer) {
  predictions_.commit();
  for (; !drawings_.empty(); drawings_.pop_front()) drawings_.front().get();
  if (!report.ranking_file.empty()) write_ranking();
  renamed_.message =
      fmt::format("{} that Lanner did not write, or that was edited, kept its name, so the drawn copy has a number",
                  renamed_.count == 1 ? "a file" : "each of " + count_of(renamed_.count, "file"));
  if (renamed_.count > 0) observer.diagnostic(renamed_);
  if (labels_) labels_->write(observer);
}

}  // namespace lanner
