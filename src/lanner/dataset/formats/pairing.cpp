#include "lanner/dataset/formats/pairing.h"

#include <fmt/format.h>

#include <span>

#include "lanner/dataset/input/text.h"

namespace lanner {

void report_match(Reader& reader, const ImageRecord& record, const ImageMatch& match, std::string_view written) {
  if (match.files.size() == 1 && match.guess == ImageMatch::Guess::nothing) return;
  const std::string found = list_of_files(match.files, reader.source.image_root);
  if (match.files.size() > 1) {
    reader.findings.add(problems::ambiguous_image,
                        {.file = record.label_file, .record = excerpt_of(written), .excerpt = found});
  } else if (!match.files.empty()) {
    reader.findings.add(
        match.guess == ImageMatch::Guess::name ? problems::guessed_image : problems::moved_image,
        {.file = record.label_file, .excerpt = fmt::format("took {} for {}", found, excerpt_of(written))});
  }
}

namespace {

ImageMatch find_listed(Source& source, const ImageRecord& record, const std::string& written) {
  const fs::path file = record.label_file;
  const fs::path folder = source.options.images.empty() ? file.parent_path() : source.image_root;
  const auto as_written = source.folders.resolve(folder, written);
  if (as_written && role_of(*as_written, source.image_root) == PictureRole::photo) return {{*as_written}};
  ImageMatch match = source.finder().find(written, file, record.split);
  if (as_written && (match.files.empty() || match.guess != ImageMatch::Guess::nothing)) return {{*as_written}};
  for (const fs::path& base : {folder.parent_path(), folder.parent_path() / "images"}) {
    if (source.file.empty() || (!match.files.empty() && match.guess != ImageMatch::Guess::name)) break;
    if (const auto image = source.folders.resolve(base, written)) return {{*image}};
  }
  return match;
}

void find_listed_images(Reader& reader, std::span<ImageRecord> records) {
  std::vector<ImageRecord*> in_other_splits;
  std::set<std::string_view> splits_with_own_images;
  for (ImageRecord& record : records) {
    const std::string written = record.image.path;
    const ImageMatch match = find_listed(reader.source, record, written);
    report_match(reader, record, match, written);
    record.found = !match.files.empty();
    if (!record.found) continue;
    record.image.path = match.files[0];
    const std::string_view split = split_of_file(record.image.path, reader.source.image_root);
    if (split == record.split) splits_with_own_images.insert(split);
    if (!split.empty() && !record.split.empty() && split != record.split && split != split_in_path(written))
      in_other_splits.push_back(&record);
  }
  // Where val/ lacks 7.jpg, train/7.jpg is a namesake and no substitute.
  for (ImageRecord* record : in_other_splits) {
    if (!splits_with_own_images.contains(record->split)) continue;
    record->found = false;
    record->image.path = record->image.path.filename();
  }
}

/// Folders divide the images only where these lie in more than one: a lone val2017/ is just where they were found.
void split_by_folders(std::span<ImageRecord> records, const fs::path& root) {
  const auto folders_split = [&](const ImageRecord& record) {
    return record.image.path.is_absolute() && record.found ? split_of_file(record.image.path, root)
                                                           : split_in_path(record.image.path.parent_path().native());
  };
  std::set<std::string_view> splits;
  for (const ImageRecord& record : records) {
    if (record.found) splits.insert(record.split.empty() ? folders_split(record) : record.split);
  }
  if (splits.size() < 2) return;
  for (ImageRecord& record : records) {
    if (record.split.empty()) record.split = folders_split(record);
    if (record.split.empty()) record.split = "train";
  }
}

}  // namespace

void take_image(Reader& reader, ImageRecord& record, const ImageMatch& match, std::string_view written) {
  const std::string_view image_split =
      match.files.empty() ? "" : split_of_file(match.files[0], reader.source.image_root);
  record.found = !match.files.empty() && (image_split.empty() || record.split.empty() || image_split == record.split);
  if (record.found) report_match(reader, record, match, written);
  record.image.path = record.found ? match.files[0] : fs::path(written);
  if (record.split.empty()) record.split = image_split;
}

void pair_with_image(Reader& reader, ImageRecord& record, std::string_view written) {
  const fs::path label_file = record.label_file;
  const std::string stem = label_file.stem();
  // Folders in a written path are the labeller's own, and say little about this copy of the dataset.
  const std::string_view name = written.substr(written.find_last_of("/\\") + 1);
  const bool agrees = fold(written_stem(name)) == fold(written_stem(stem));
  std::string_view sought = agrees && is_image_name(name) ? name : stem;
  ImageMatch match = reader.source.finder().find(sought, label_file, record.split);
  if (match.files.empty() && !written.empty()) {
    match = reader.source.finder().find(written, label_file, record.split);
    sought = name;
  } else if (!written.empty() && !agrees) {
    reader.findings.add(problems::stale_file_name, {.file = label_file, .excerpt = excerpt_of(written)});
  }
  take_image(reader, record, match, sought);
}

void read_sidecars(Reader& reader, const std::vector<fs::path>& files, const std::function<void(ImageRecord&)>& read) {
  for (size_t i = 0; i < files.size(); ++i) {
    ImageRecord record = reader.record_in(files[i]);
    record.split = split_of_file(files[i], reader.source.root);
    if (!reader.findings.attempt([&] { read(record); })) {
      record.labels.clear();
      record.found = record.usable = false;
    }
    reader.labels.records.push_back(std::move(record));
    reader.report_progress(i + 1, files.size());
  }
  refuse_shared_images(reader);
  if (!reader.findings.has_errors()) add_unlabelled_images(reader);
}

void refuse_shared_images(Reader& reader) {
  std::unordered_map<std::string_view, std::string_view> owners;
  for (const ImageRecord& record : reader.labels.records) {
    if (!record.found) continue;
    const std::string_view owner = owners.try_emplace(record.image.path.native(), record.label_file).first->second;
    if (owner == record.label_file) continue;
    reader.findings.add(
        problems::ambiguous_image,
        {.file = record.label_file,
         .excerpt = fmt::format("{} is also claimed by {}", record.image.path.filename().string(), owner)});
  }
}

void add_unlabelled_images(Reader& reader) {
  std::vector<ImageRecord>& records = reader.labels.records;
  std::unordered_set<std::string> claimed;
  std::unordered_set<std::string> claimed_stems;  // with their folders
  std::unordered_map<std::string, std::string_view> split_of_folder;
  std::set<std::string_view> labelled_splits;
  for (const ImageRecord& record : records) {
    labelled_splits.insert(record.split);
    if (!record.found) continue;
    claimed.insert({record.image.path, record.replaced});
    claimed_stems.insert(fs::path(record.image.path).replace_extension());
    // A folder that serves several splits lends its unlabelled images to none.
    const auto [entry, is_new] = split_of_folder.try_emplace(record.image.path.parent_path(), record.split);
    if (entry->second != record.split) entry->second = "";
  }
  if (claimed.empty() || !reader.source.file.empty()) return;
  for (const fs::path& image : reader.source.finder().all()) {
    if (claimed.contains(image) || reader.used_files.contains(image)) continue;
    const auto folder = split_of_folder.find(image.parent_path());
    const std::string_view named = split_of_file(image, reader.source.image_root);
    if (claimed_stems.contains(fs::path(image).replace_extension())) {
      reader.leave_out(image, "the labels are for the picture of the same name beside it");
    } else if (folder != split_of_folder.end()) {
      records.push_back({.split = folder->second, .image = {.path = image}});
    } else if (!named.empty() && !labelled_splits.contains(named) && !labelled_splits.contains("")) {
      records.push_back({.split = named, .image = {.path = image}});
    }
  }
}

std::string_view split_of_listing(Source& source, const fs::path& file) {
  const std::string_view named = split_in_name(file.stem().native());
  // LabelImg writes a CreateML file for each picture, such as test_01.json.
  const bool is_one_pictures =
      source.kind_of(file).format == "createml" && source.finder().is_named_after_picture(file);
  return named.empty() || is_one_pictures ? split_of_file(file, source.root) : named;
}

void read_listings(Reader& reader, const std::vector<fs::path>& files,
                   const std::function<void(const fs::path&)>& read) {
  std::vector<std::pair<std::string_view, fs::path>> listings;
  listings.reserve(files.size());
  for (const fs::path& file : files) listings.emplace_back(split_of_listing(reader.source, file), file);
  std::ranges::stable_sort(listings, {}, [](const auto& one) {
    return one.first == "val" ? 1 : one.first == "test" ? 2 : 0;
  });
  const bool has_train = std::ranges::any_of(listings, [](const auto& one) { return one.first == "train"; });

  std::vector<ImageRecord>& all = reader.labels.records;
  for (size_t done = 0; const auto& [split, file] : listings) {
    reader.report_progress(++done, listings.size());
    // An unsplit file beside train and val is their source; beside val alone, it is the training split.
    if (has_train && split.empty()) {
      reader.leave_out(file, "it names no split, and others do");
      continue;
    }
    const size_t first = all.size();
    reader.used_files.insert(file);
    reader.findings.attempt([&] { read(file); });
    const std::span records = std::span(all).subspan(first);
    for (ImageRecord& record : records) {
      if (record.split.empty()) record.split = split;
    }
    if (!reader.source.options.labels_only) find_listed_images(reader, records);
  }
  if (std::ranges::any_of(all, [](const ImageRecord& record) { return record.split.empty(); }))
    split_by_folders(all, reader.source.image_root);
  leave_empty_test_unlabelled(reader);
}

void leave_empty_test_unlabelled(Reader& reader) {
  std::vector<ImageRecord>& all = reader.labels.records;
  if (std::ranges::any_of(all,
                          [](const ImageRecord& record) { return record.split == "test" && !record.labels.empty(); }))
    return;
  for (ImageRecord& record : all) {
    if (record.split == "test") reader.used_files.insert(std::exchange(record.label_file, {}));
  }
}

}  // namespace lanner
