#include <fmt/format.h>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/formats/yolo_names.h"
#include "lanner/dataset/formats/yolo_rows.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

void read_rows(Reader& reader, ImageRecord& record, YoloNames& names) {
  const std::string text = read_text(record.label_file, limits::label_file_bytes);
  for (const Line& line : split_lines(text)) {
    if (line.text.starts_with('#')) continue;
    YoloRow row = parse_yolo_row(line.text);
    if (!row.fault.empty()) {
      reader.findings.add(problems::bad_row, {.file = record.label_file,
                                              .line = line.number,
                                              .excerpt = fmt::format("{} ({})", excerpt_of(line.text), row.fault)});
      continue;
    }
    row.label.class_entry = names.class_entry(record, row.class_id);
    row.label.position = line.number;
    record.labels.push_back(std::move(row.label));
  }
}

bool is_usual_folder(const fs::path& label_file, const fs::path& image) {
  const std::string folder = fold(label_file.parent_path().native());
  return std::ranges::any_of(label_paths_for(image),
                             [&](const fs::path& path) { return fold(path.parent_path().native()) == folder; });
}

/// As Annotations/train is to Images/train: the two differ in one name, which is no split's.
bool is_twin_folder(const fs::path& label_file, const fs::path& image) {
  const fs::path labels = label_file.parent_path();
  const fs::path images = image.parent_path();
  auto [own, other] = std::ranges::mismatch(labels, images);
  if (own == labels.end() || other == images.end() || split_in_name(own->native()) != split_in_name(other->native()))
    return false;
  return std::equal(++own, labels.end(), ++other, images.end());
}

/// Pairs the label files that are not where, or not called as, their images' paths say.
void pair_stray_labels(Reader& reader) {
  Source& source = reader.source;
  std::unordered_set<std::string> taken;
  std::set<fs::path> labelled_folders;
  std::set<fs::path> label_folders;
  std::unordered_multimap<std::string, ImageRecord*> unlabelled;
  for (ImageRecord& record : reader.labels.records) {
    if (record.label_file.empty()) {
      if (record.found) unlabelled.emplace(record.image.path, &record);
      continue;
    }
    taken.insert(record.label_file);
    labelled_folders.insert(record.image.path.parent_path());
    label_folders.insert(fs::path(record.label_file).parent_path());
  }
  if (unlabelled.empty()) return;
  std::vector<fs::path> files = source.folders.files_under(source.root);
  std::erase_if(files, [&](const fs::path& file) { return !has_suffix(file, ".txt") || taken.contains(file); });
  for (const fs::path& file : files) {
    if (source.kind_of(file).format == "yolo") label_folders.insert(file.parent_path());
  }
  for (const fs::path& file : files) {
    if (!label_folders.contains(file.parent_path())) continue;
    const std::string stem = file.stem();
    ImageMatch match = source.finder().find(stem, file, split_of_file(file, source.root));
    std::erase_if(match.files, [&](const fs::path& image) {
      return !is_usual_folder(file, image) &&
             (labelled_folders.contains(image.parent_path()) || !is_twin_folder(file, image));
    });
    if (match.files.empty()) continue;
    if (match.guess == ImageMatch::Guess::nothing && !is_usual_folder(file, match.files[0]))
      match.guess = ImageMatch::Guess::folder;
    for (auto [entry, end] = unlabelled.equal_range(match.files[0]); entry != end; ++entry) {
      ImageRecord& record = *entry->second;
      if (const std::string first = std::exchange(record.label_file, file); !first.empty())
        reader.report(record, -1, fmt::format("{} is also claimed by {}", match.files[0].filename().string(), first),
                      problems::ambiguous_image);
      report_match(reader, record, match, stem);
    }
  }
}

/// Finds label files that serve two images, as a.txt does a.jpg and a.png, and those that serve none.
void check_pairs(Reader& reader) {
  Source& source = reader.source;
  std::unordered_map<std::string_view, const fs::path*> image_of;
  std::set<fs::path> label_folders;
  for (const ImageRecord& record : reader.labels.records) {
    if (record.label_file.empty()) continue;
    const fs::path* image = image_of.try_emplace(record.label_file, &record.image.path).first->second;
    if (*image != record.image.path)
      reader.report(record, -1, list_of_files({*image, record.image.path}, source.root), problems::ambiguous_image);
    label_folders.insert(fs::path(record.label_file).parent_path());
  }
  for (const fs::path& folder : label_folders) {
    for (const fs::path& file : source.folders.files_in(folder)) {
      if (image_of.contains(file.native()) || source.kind_of(file).format != "yolo") continue;
      const auto images = source.finder().find(file.stem().native(), file, split_of_file(file, source.root)).files;
      const bool has_image =
          std::ranges::any_of(images, [&](const fs::path& image) { return is_usual_folder(file, image); });
      reader.findings.add(has_image ? problems::outside_splits : problems::orphan_label, {.file = file});
      reader.used_files.insert(file);
    }
  }
}

void refuse_unlabelled_splits(const std::vector<ImageRecord>& records, Findings& findings) {
  std::map<std::string_view, const ImageRecord*> unlabelled;
  for (const ImageRecord& record : records) {
    const auto [entry, is_new] = unlabelled.try_emplace(record.split, &record);
    if (!record.label_file.empty() || !record.found) entry->second = nullptr;
  }
  for (const auto& [split, record] : unlabelled) {
    if (record == nullptr || ((split == "test" || split.empty()) && unlabelled.size() > 1)) continue;
    Diagnostic diagnostic{
        .code = "no-label-files",
        .message = fmt::format("no {}{}image has a label file; for {} these were tried", split,
                               split.empty() ? "" : " ", record->image.path.string()),
        .help = "put the labels in a folder named labels beside the one named images, or beside the images themselves"};
    for (const fs::path& path : label_paths_for(record->image.path)) diagnostic.examples.push_back({.file = path});
    findings.add(std::move(diagnostic));
  }
}

}  // namespace

void read_yolo(Reader& reader) {
  Source& source = reader.source;
  const YoloSettings settings = find_yolo_settings(source);
  if (settings.file.empty() && source.files_ending(".txt").empty()) return;
  std::vector<ImageRecord>& records = reader.labels.records;
  list_yolo_images(reader, settings);
  pair_stray_labels(reader);
  if (settings.entries.empty()) keep_labelled_folders(reader);
  const bool any_labelled =
      std::ranges::any_of(records, [](const ImageRecord& record) { return !record.label_file.empty(); });
  if (settings.file.empty() && !any_labelled && source.files_of("yolo").empty()) {
    reader.findings = {};
    return records.clear();
  }
  reader.used_files.insert(settings.file);
  for (const auto& [place, problem] : settings.remarks) reader.findings.add(problem, place);

  YoloNames names(reader, settings);
  for (size_t i = 0; i < records.size(); ++i) {
    records[i].notation = reader.notation;
    records[i].needs_no_label_file = true;
    // A turned box is written as its four corners.
    records[i].rectangles = settings.outlines ? Rectangles::outlines : Rectangles::boxes;
    reader.report_progress(i + 1, records.size());
    if (!records[i].label_file.empty()) reader.findings.attempt([&] { read_rows(reader, records[i], names); });
  }
  interpret_long_rows(reader, settings, std::bind_front(&YoloNames::class_entry, &names));
  names.refuse_other_lists();
  check_pairs(reader);
  refuse_unlabelled_splits(records, reader.findings);
}

}  // namespace lanner
