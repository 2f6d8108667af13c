#include "lanner/labelling/sources.h"

#include <fmt/format.h>

#include "lanner/base/address.h"
#include "lanner/base/file_digest.h"
#include "lanner/base/random.h"
#include "lanner/dataset/corrections.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/dataset/training_data.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/imaging/draw.h"
#include "lanner/imaging/value_spans.h"
#include "lanner/inference/hardware.h"
#include "lanner/predictions/image_inputs.h"
#include "lanner/video/file_kind.h"
#include "lanner/video/frames.h"

namespace lanner {
namespace {

constexpr int validation_every = 5;
constexpr double least_frame_gap_seconds = 0.5;
constexpr int64_t most_frames = 500;  ///< of one video

/// Empty if the path is neither an audit's folder nor one of its JSON files.
fs::path audit_at(const fs::path& path) {
  const fs::path file = fs::is_directory(path) ? path / "audit.json" : path;
  return file.extension() == ".json" && fs::exists(file) && contains(peek_file(file, 200), "\"suspects\"") ? file : "";
}

std::string reason_for(const Json& suspect) {
  const std::string kind = suspect.at("kind");
  const std::string name = suspect.at("class");
  if (kind == "missing") return fmt::format("A label \"{}\" may be missing here.", name);
  if (kind == "misplaced") return fmt::format("This \"{}\" may be badly placed.", name);
  if (kind == "spurious") return fmt::format("There may be no \"{}\" here.", name);
  return fmt::format("This \"{}\" looks like \"{}\".", name, suspect.at("suggested_class").get<std::string>());
}

class SourceReader {
 public:
  SourceReader(Project& project, const LabelOptions& options, const Observer& observer)
      : project_(project), options_(options), observer_(observer) {}

  void read(const fs::path& path) {
    const InputKind kind = fs::is_directory(path) ? InputKind::unknown : kind_of(path);
    const bool may_have_labels = kind == InputKind::unknown || kind == InputKind::text;
    const std::optional<Dataset> dataset = may_have_labels ? dataset_at(path) : std::nullopt;
    if (dataset) copy_labels(*dataset);
    // Those formats' labels are pictures too.
    if (dataset && (!fs::is_directory(path) || is_one_of(dataset->format, {"masks", "panoptic", "cityscapes"}))) return;
    Observer listener = observer_;
    if (dataset) listener.diagnostic = Observer().diagnostic;
    try {
      for (const Input& input : images_among({path}, {}, listener, true))
        input.has_frames ? add_frames(input) : add_still(input.file, input.name);
    } catch (const Error& error) {
      if (!dataset || error.diagnostics()[0].code != "no-images") throw;
    }
  }

  /// Every fifth picture of a random order is for validation, so that the model's choices have no say in that.
  void offer_all() {
    std::erase_if(found_, [&](const Picture& one) { return left_out_.contains(one.id); });
    const Random random(options_.seed, 0, "validation");
    std::ranges::sort(found_, {}, [&](const Picture& one) { return random.at(one.id); });
    if (!project_.pixel_range().is_known()) measure_pixel_range();
    for (int64_t count = 0; Picture& picture : found_) {
      picture.split = ++count % validation_every == 0 ? "val" : "train";
      project_.offer(std::move(picture));
    }
  }

  void mark_suspects(const fs::path& file) {
    std::multimap<uint64_t, PictureId> by_content;
    for (const auto& [id, picture] : project_.pictures()) {
      for (const uint64_t hash : std::set{picture.source_hash, picture.copy_hash}) by_content.emplace(hash, id);
    }
    std::map<PictureId, std::vector<Remark>> remarks;
    int64_t unknown = 0;
    try {
      for (const Json& suspect : suspects_in(file)) {
        if (suspect.value("accepted", Json()) == false) continue;
        const auto [x, y, width, height] = suspect.at("bbox").get<std::array<float, 4>>();
        const auto [first, end] = by_content.equal_range(content_of_suspect(suspect).value_or(1));
        unknown += first == end ? 1 : 0;
        for (auto one = first; one != end; ++one)
          remarks[one->second].push_back({{x, y, x + width, y + height},
                                          reason_for(suspect),
                                          project_.class_called(suspect.at("class").get<std::string>())});
      }
    } catch (const std::exception& error) {
      if (dynamic_cast<const Error*>(&error) != nullptr) throw;
      fail(Failure::refused, "bad-decisions", fmt::format("{} is damaged", file.string()), "audit the data again",
           {.file = file, .excerpt = excerpt_of(error.what())});
    }
    if (unknown > 0) {
      const Diagnostic finding{
          .code = "suspects-elsewhere",
          .severity = remarks.empty() ? Severity::error : Severity::warning,
          .count = unknown,
          .message = fmt::format("{} of {} in no labelled picture that was given", count_of(unknown, "suspect"),
                                 file.string() + (unknown == 1 ? " is" : " are")),
          .help = "give the dataset that was audited as one more PATH"};
      if (remarks.empty()) throw Error(Failure::refused, {finding});
      observer_.diagnostic(finding);
    }
    const std::string digest = file_digest(file);
    for (auto& [id, own] : remarks) project_.set_remarks(id, std::move(own), digest);
  }

 private:
  std::optional<Dataset> dataset_at(const fs::path& path) const {
    LoadOptions load = within(options_.load, options_.resources);
    load.keeps_leaks = true;
    if (load.unlabelled.empty()) load.unlabelled = "skip";
    Observer listener = observer_;
    // These two are what labelling is for.
    listener.diagnostic = [&](const Diagnostic& one) {
      if (!is_one_of(one.code, {"skipped-unlabelled", "rare-class"})) observer_.diagnostic(one);
    };
    try {
      Dataset dataset = load_dataset(path, load, listener);
      if (dataset.find_split("val") == nullptr && dataset.splits.size() == 1 &&
          dataset.splits[0].images.size() >= validation_every)
        ensure_validation_split(dataset, options_.seed, {});
      return dataset;
    } catch (const Error& error) {
      if (!fs::is_directory(path) || error.diagnostics()[0].code != "no-dataset") throw;
      // It knows these labels, and cannot read them.
      if (contains(error.what(), "that Lanner reads")) throw;
      return std::nullopt;
    }
  }

  static PictureId id_of(const fs::path& file) { return id_of_source(fs::weakly_canonical(fs::absolute(file))); }

  void copy_labels(const Dataset& dataset) {
    if (!project_.pixel_range().is_known() && dataset.pixel_range.is_known())
      project_.set_pixel_range(dataset.pixel_range);
    const std::vector<int> indices = project_.join_classes(dataset.classes);
    std::set<uint64_t> known;
    for (const auto& [id, picture] : project_.pictures()) {
      if (picture.revision > 0) known.insert({picture.source_hash, picture.copy_hash});
    }
    write_made_masks(project_.folder(), dataset);
    Output losses(dataset, project_.folder(), observer_);
    for (const Split& split : dataset.splits) {
      for (double done = 0; const LabelledImage& image : split.images) {
        stop_if_asked(observer_);
        observer_.progress({"copying " + split.name, ++done / static_cast<double>(split.images.size())});
        const PictureId id = id_of(with_original_paths(image.file.path));
        left_out_.insert(id);
        if (!known.insert(image.content_hash).second) continue;
        project_.offer({id, image.file.path, path_in(dataset, image.file), image.is_draft ? "train" : split.name});
        if (project_.pictures().at(id).revision > 0) continue;
        losses.note_lost_crowds(image);
        for (const Instance& object : image.objects) losses.outlines_of(object, image.file);
        const Examined first{image, examine_pixels(image.file, read_file(image.file.path)).thumbnail};
        project_.save(id, project_.adopted(image.objects, indices, image.file.size), !image.is_draft, &first);
      }
    }
    for (const Diagnostic& loss : losses.findings.diagnostics()) observer_.diagnostic(loss);
  }

  void add_still(const fs::path& file, const fs::path& name) { found_.push_back({id_of(file), file, name}); }

  /// They are kept in the project, in a folder that gets its name once it is whole.
  void add_frames(const Input& video) {
    const std::string key = sha256(fmt::format("{} {}", fs::canonical(video.file).string(), fs::file_size(video.file)));
    const fs::path folder = project_.hidden_folder() / "frames" / key.substr(0, 16);
    if (!fs::exists(folder)) {
      const fs::path partial = fs::path(folder) += ".partial";
      if (write_frames(video, partial) == 0) return;
      fs::rename(partial, folder);
    }
    for (const fs::path& file : fs::directory_iterator(folder)) {
      const fs::path name = video.name.parent_path() / file.filename();
      found_.push_back({id_of_source(folder.filename() / file.filename()), file, name});
    }
  }

  int64_t write_frames(const Input& video, const fs::path& folder) const {
    const auto frames =
        open_recording(video.file, {.step = 1, .range = project_.pixel_range(), .threads = options_.resources.threads});
    const bool has_pages = kind_of(video.file) == InputKind::pages;
    const double gap = has_pages ? 0 : std::max(least_frame_gap_seconds, frames->seconds() / most_frames);
    const std::string task = "reading " + video.name.string();
    int64_t count = 0;
    for (double due = -INFINITY; const std::optional<Frame> frame = frames->next(observer_);) {
      stop_if_asked(observer_);
      if (frame->seconds < due) continue;
      due = frame->seconds + gap;
      write_file(folder / fitting_name(plain_stem(video.name), fmt::format("-{:06}.jpg", frame->number)),
                 encode_picture(".jpg", frame->pixels));
      ++count;
      observer_.progress({task, std::min(0.99, frame->seconds / std::max(frames->seconds(), 1.0))});
    }
    observer_.progress({task, 1});
    return count;
  }

  /// Of pictures deeper than 8 bits, from a sample.
  void measure_pixel_range() const {
    constexpr size_t sample = 32;
    std::vector<ValueSpans> spans;
    for (const Picture& picture : std::span(found_).first(std::min(sample, found_.size()))) {
      Findings().attempt([&] {
        if (const ImageFile image = inspect_image(picture.source); image.encoding.sample_bytes > 1)
          spans.push_back(examine_pixels(image, read_file(image.path)).spans);
      });
    }
    if (!spans.empty()) project_.set_pixel_range(robust_range(spans));
  }

  Project& project_;
  const LabelOptions& options_;
  const Observer& observer_;
  std::vector<Picture> found_;
  std::set<PictureId> left_out_;  ///< since a dataset has labelled them
};

bool is_the_output(const fs::path& path, const LabelOptions& options) {
  std::error_code absent;
  return fs::equivalent(path, options.out, absent) && fs::exists(Project::hidden_folder_of(path), absent);
}

}  // namespace

void require_sound_paths(const LabelOptions& options) {
  for (const fs::path& path : options.paths) {
    if (std::error_code absent; !fs::exists(path, absent)) {
      fail(Failure::refused, "no-such-data", fmt::format("there is no file or folder {}", safe_name(path.string())),
           "give pictures, videos, folders of them, or a dataset", {.file = safe_name(path.string())});
    }
    if (is_the_output(path, options) || !audit_at(path).empty()) continue;
    require_outside(options.out, path);
    if (!is_inside(fs::canonical(path), fs::weakly_canonical(fs::absolute(options.out)))) continue;
    fail(Failure::refused, "output-in-dataset", fmt::format("{} is inside --out", path.string()),
         "give a folder of its own as --out", {.file = path});
  }
}

void take_sources(Project& project, const LabelOptions& options, const Observer& observer) {
  SourceReader reader(project, options, observer);
  std::vector<fs::path> audits;
  for (const fs::path& path : options.paths) {
    if (fs::path audit = audit_at(path); !audit.empty()) {
      audits.push_back(std::move(audit));
    } else if (!is_the_output(path, options)) {
      reader.read(path);
    }
  }
  if (audits.size() > 1) fail(Failure::usage, "bad-value", "two of the paths are audits", "give one at a time");
  reader.offer_all();
  for (const fs::path& audit : audits) reader.mark_suspects(audit);
  if (project.pictures().empty())
    fail(Failure::refused, "no-images", "there is no picture to label", "give pictures, videos or folders of them");
}

}  // namespace lanner
