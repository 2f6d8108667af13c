#include <fmt/ranges.h>

#include <cmath>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/reader.h"
#include "lanner/dataset/input/csv.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// One video: its frames in img1/, and their boxes in gt/gt.txt.
class MotSequence {
 public:
  MotSequence(Reader& reader, const fs::path& file)
      : reader_(reader),
        folders_(reader.source.folders),
        blank_(reader.record_in(file)),
        folder_(file.parent_path().parent_path()) {
    blank_.split = split_of_file(file, reader.source.root);
  }

  void read() {
    reader_.used_files.insert(blank_.label_file);
    if (const auto found = folders_.resolve(folder_, "det/det.txt")) reader_.leave_out(*found, "a detector's boxes");
    read_names();
    list_frames();
    stream_csv(blank_.label_file, [&](int line, const CsvRow& row) { read_row(line, row); });
    for (auto& [number, record] : frames_) reader_.labels.records.push_back(std::move(record));
  }

 private:
  /// The text of a file of the sequence; empty where there is none.
  std::string text_in(std::string_view name) {
    const auto file = folders_.resolve(folder_, name);
    if (file) reader_.used_files.insert(*file);
    return file ? read_text(*file, limits::settings_file_bytes) : "";
  }

  void read_names() {
    const std::string text = text_in("gt/labels.txt");
    for (const Line& line : split_lines(text)) names_.emplace_back(line.text);
    for (const std::string& name : names_) reader_.labels.class_named(name);
  }

  /// Frames count from 1. Pictures that are not numbered so are taken in order of name.
  void list_frames() {
    std::string name = "img1";
    const std::string settings = text_in("seqinfo.ini");
    for (const Line& line : split_lines(settings)) {
      if (fold(line.text).starts_with("imdir") && contains(line.text, "="))
        name = trim(line.text.substr(line.text.find('=') + 1));
    }
    const Source& source = reader_.source;
    std::vector<fs::path> pictures;
    if (const auto folder = source.options.images.empty() ? folders_.resolve(folder_, name) : source.image_root)
      pictures = folders_.files_under(*folder);
    std::erase_if(pictures, std::not_fn(is_image_name));
    const auto number_of = [](const fs::path& picture) { return parse_integer(picture.stem().native()).value_or(0); };
    const bool is_numbered =
        std::ranges::all_of(pictures, [&](const fs::path& picture) { return number_of(picture) > 0; });
    std::ranges::stable_sort(pictures, {}, number_of);
    for (int64_t place = 0; const fs::path& picture : pictures) {
      const auto [frame, is_new] = frames_.try_emplace(is_numbered ? number_of(picture) : ++place, blank_);
      if (!is_new)
        reader_.report(blank_, -1, list_of_files({frame->second.image.path, picture}, source.root),
                       problems::ambiguous_image);
      frame->second.image.path = picture;
    }
    if (!is_numbered)
      reader_.report(blank_, -1,
                     fmt::format("took {} for frame 1, and the rest in order", pictures[0].filename().string()),
                     problems::guessed_image);
  }

  /// frame, track, left, top, width, height, whether it counts, class, and how much of it is seen. With ten numbers,
  /// the last three are a place in the world.
  void read_row(int line_number, const CsvRow& row) {
    const std::string text = fmt::format("{}", fmt::join(row, ","));
    const Line line{line_number, text};
    std::vector<double> n;
    for (const std::string_view field :
         row.size() == 1 ? split_fields(row[0], " ") : std::vector<std::string_view>(row.begin(), row.end()))
      n.push_back(parse_number(field).value_or(NAN));
    if (row.back().empty()) n.pop_back();
    if (n.size() < 6 || n.size() > 10 || !std::ranges::all_of(n, [](double value) { return std::abs(value) < 1e9; }))
      return reader_.report(blank_, line.number, fmt::format("a MOT row is 6 to 10 numbers: {}", line.text));
    const auto number = static_cast<int64_t>(n[0]);
    const auto [frame, is_missing] = frames_.try_emplace(number, blank_);
    if (is_missing) {
      frame->second.image.path = fmt::format("img1/{:06}.jpg", number);
      frame->second.found = false;
    }
    const bool has_class = n.size() == 8 || n.size() == 9;
    const bool is_ignored = (n.size() > 6 && n[6] == 0) || (n.size() == 9 && n[8] == 0);
    if (n.size() == 9 && n[8] > 0 && n[8] < 1)
      reader_.note_field(blank_, line.number, "visibility", fmt::format("{}", n[8]));
    if (n.size() == 10 && n[7] != -1) reader_.note_field(blank_, line.number, "x, y, z", line.text);
    const auto entry = is_ignored ? reader_.labels.class_named(std::string(ignore_class))
                                  : class_entry(has_class ? static_cast<int64_t>(n[7]) : -1);
    frame->second.labels.push_back({entry, line.number,
                                    std::array{static_cast<float>(n[2]), static_cast<float>(n[3]),
                                               static_cast<float>(n[4]), static_cast<float>(n[5])}});
  }

  /// Classes count from 1.
  int class_entry(int64_t id) {
    Labels& labels = reader_.labels;
    if (id >= 1 && id <= std::ssize(names_)) return labels.class_named(names_[id - 1]);
    if (names_.empty() && id == 1 && folder_.filename().native().starts_with("MOT"))
      return labels.class_named("pedestrian");
    if (id < 0) return labels.class_named("object");
    const std::string key = std::to_string(id);
    if (!labels.entry_by_name.contains(key))
      reader_.report(blank_, -1, fmt::format("class {} is not in gt/labels.txt", id), problems::unnamed_classes);
    return labels.class_named(key);
  }

  Reader& reader_;
  Folders& folders_;
  ImageRecord blank_;
  fs::path folder_;
  std::vector<std::string> names_;
  std::map<int64_t, ImageRecord> frames_;
};

}  // namespace

void read_mot(Reader& reader) {
  for (const fs::path& file : reader.source.files_ending("/gt/gt.txt"))
    reader.findings.attempt([&] { MotSequence(reader, file).read(); });
}

}  // namespace lanner
