#include "lanner/api/prediction_output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "lanner/api/drafted_labels.h"
#include "lanner/base/units.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

fs::path real_name(const fs::path& file) { return fs::weakly_canonical(fs::absolute(file)); }

/// The first release marked no drawing, and unlike later ones did not indent its rows.
bool is_from_first_release(const fs::path& predictions) {
  return lanner_wrote(predictions) && !MappedFile(predictions).bytes().starts_with("[\n {");
}

std::set<fs::path> stems_in(const fs::path& predictions) {
  std::set<fs::path> stems;
  std::ifstream rows(predictions);
  for (std::string row; std::getline(rows, row);) {
    if (row.ends_with(',')) row.pop_back();
    if (const Json json = Json::parse(row, nullptr, false);
        json.is_object() && json.contains("file") && json["file"].is_string())
      stems.insert(fs::path(json["file"].get<std::string>()).stem());
  }
  return stems;
}

}  // namespace

Json prediction_json(Json source, const Instance& found, const Class& own_class) {
  const auto rounded = [](double value, double parts) { return std::round(value * parts) / parts; };
  const Box& box = found.box;
  const double x = rounded(box.x1, 64);  // a power of two, so that x + width is exact
  const double y = rounded(box.y1, 64);
  source.update({{"class", own_class.name},
                 {"class_id", own_class.id},
                 {"score", rounded(found.score, 1e6)},
                 {"bbox", {x, y, rounded(box.x2, 64) - x, rounded(box.y2, 64) - y}}});
  if (found.track_id != 0) source["track_id"] = found.track_id;
  if (found.rle() != nullptr)
    source.update({{"area", rle_area(*found.rle())}, {"segmentation", rle_json(*found.rle())}});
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
    annotations.push_back({one->box, one->class_index, caption, one->mask});
  }
  draw_annotations(picture, size, annotations);
}

DraftedLabels::DraftedLabels(std::string format, fs::path folder, const ModelDescription& model)
    : format_(std::move(format)),
      folder_(std::move(folder)),
      frames_(folder_.parent_path() / fmt::format(".lanner-frames-{}", ::getpid())),
      dataset_{.root = folder_, .classes = model.classes, .splits = {{"train"}}, .pixel_range = model.pixel_range} {
  require_writable(format_, folder_);
}

DraftedLabels::~DraftedLabels() {
  std::error_code ignored;
  fs::remove_all(frames_, ignored);
}

void DraftedLabels::add_instances(const ImageFile& image, const std::vector<Instance>& found) {
  LabelledImage labelled{image};
  if (image.held) {
    const fs::path file = frames_ / image.path.filename();
    write_picture(file, *image.held);
    labelled.file = inspect_image(file);
  }
  for (const Instance& one : found) {
    Instance object{one.class_index, one.box, one.box.area()};
    if (one.rle() != nullptr) {
      const Polygons parts = rough_outlines(*one.rle());
      if (parts.empty()) continue;
      object = {
          .class_index = one.class_index, .box = polygons_bounds(parts), .area = polygons_area(parts), .mask = parts};
    }
    object.score = one.score;
    if (object.box.width() >= 1 && object.box.height() >= 1) labelled.objects.push_back(std::move(object));
  }
  dataset_.splits[0].images.push_back(std::move(labelled));
}

void DraftedLabels::write(const Observer& observer) const {
  if (!dataset_.splits[0].images.empty()) write_dataset(dataset_, format_, folder_, observer);
}

PredictionOutput::PredictionOutput(const PredictOptions& options, const ModelDescription& model,
                                   const std::vector<fs::path>& inputs)
    : report{.predictions_file = options.out / "predictions.json", .class_names = class_names(model.classes)},
      model_(model),
      folder_(options.out),
      line_(options.line),
      follows_first_release_(is_from_first_release(report.predictions_file)),
      renamed_{.code = "name-taken", .severity = Severity::warning, .count = 0, .help = "give a new folder as --out"},
      predictions_(report.predictions_file),
      most_drawings_(options.resources.memory_bytes > 0 || options.resources.workers == 0 ? 0 : 4) {
  if (follows_first_release_) unmarked_ = stems_in(report.predictions_file);
  for (const fs::path& input : inputs) taken_.insert(real_name(input));
  if (!options.labels.empty()) labels_.emplace(options.labels, report.labels_folder = folder_ / "labelled", model);
  if (options.finding().with_doubt) require_replaceable(report.ranking_file = folder_ / "to-label.json");
}

fs::path PredictionOutput::unused_name(const fs::path& name, std::string_view suffix,
                                       const std::function<std::string()>& unmarked) {
  const auto is_an_earlier_drawing = [&](const fs::path& file) {
    return follows_first_release_ && is_encoded_like_a_drawing(file) &&
           (unmarked_.contains(name.stem()) || (unmarked && read_file(file) == unmarked()));
  };
  for (int& copy = ++copies_[(name.parent_path() / name.stem()) += suffix];; ++copy) {
    const fs::path file =
        folder_ / name.parent_path() /
        fitting_name(name.stem(), copy == 1 ? std::string(suffix) : fmt::format("-{}{}", copy, suffix));
    if (!taken_.insert(real_name(file)).second) continue;
    if (may_replace(file) || is_an_earlier_drawing(file)) return file;
    if (renamed_.count++ < 10) renamed_.examples.push_back({.file = file});
  }
}

fs::path PredictionOutput::picture_name(const fs::path& name, const ImageFile& image) {
  return unused_name(name, ".jpg", [&] {
    try {
      return encode_picture(".jpg", picture_with(image, {}));
    } catch (const Error&) {
      return std::string();  // it is reported when the model comes to it
    }
  });
}

void PredictionOutput::add_picture(const fs::path& file, const ImageFile& image, const std::vector<Instance>& found,
                                   const Tracker* tracker) {
  const auto draw = [=, this, overlay = overlay_of(tracker)] {
    write_file(file, with_drawing_mark(encode_picture(".jpg", drawing(image, found, overlay))));
  };
  drawings_.push_back(std::async(most_drawings_ > 0 ? std::launch::async : std::launch::deferred, draw));
  for (; drawings_.size() > most_drawings_; drawings_.pop_front()) drawings_.front().get();
}

void PredictionOutput::add_instances(const Json& source, const ImageFile& image, const std::vector<Instance>& found,
                                     double doubt) {
  for (const Instance& one : found) {
    const Json row = prediction_json(source, one, model_.classes[one.class_index]);
    if (one.track_id != 0 && !undecided_rows_) undecided_rows_.emplace(folder_ / "tracked-rows");
    one.track_id != 0 ? undecided_rows_.value().write(json_text(row, -1) + "\n") : predictions_.add(row);
  }
  report.detections += std::ssize(found);
  if (!report.ranking_file.empty())
    doubts_.emplace_back(source).update({{"doubt", std::round(doubt * 1000) / 1000}, {"objects", found.size()}});
  if (labels_) labels_->add_instances(image, found);
  ++report.images;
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
  if (!lines_.is_open()) {
    require_replaceable(report.lines_file = folder_ / "predictions.jsonl");
    lines_.open(report.lines_file);
  }
  Json line{{"format_version", 1}};
  line.update(source);
  Json& objects = line["objects"] = Json::array();
  for (const Instance& one : found)
    objects.push_back(prediction_json(Json::object(), one, model_.classes[one.class_index]));
  if (tracker != nullptr) line.update(counts_json(tracker->counts(), report.class_names, line_.has_value()));
  if (!(lines_ << json_text(line, -1) + "\n" << std::flush)) fail_to_write(report.lines_file, errno);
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
  renamed_.message = fmt::format("{} that Lanner did not write kept its name, so the drawn copy has a number",
                                 renamed_.count == 1 ? "a file" : "each of " + count_of(renamed_.count, "file"));
  if (renamed_.count > 0) observer.diagnostic(renamed_);
  if (labels_) labels_->write(observer);
}

}  // namespace lanner
