#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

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
    stream_csv(blank_.label_file, [&](int line, const CsvRow& row) { parse_row(line, row); });
    list_frames();
    const bool hides = zero_is_hidden();
    for (const Row& row : rows_) add_object(row, hides);
    for (auto& [number, record] : frames_) reader_.labels.records.push_back(std::move(record));
  }

 private:
  /// frame, track, left, top, width, height, whether it counts, class, and how much of it is seen. With ten numbers,
  /// the last three are a place in the world.
  struct Row {
    int line = 0;
    std::vector<double> numbers;

    int64_t frame() const { return static_cast<int64_t>(numbers[0]); }
    std::optional<double> visibility() const { return numbers.size() == 9 ? std::optional(numbers[8]) : std::nullopt; }
  };

  bool is_first_edition() const { return reader_.source.options.edition == Edition::first; }
  /// MOTChallenge has no list of names.
  bool is_from_cvat() const { return !names_.empty() && !is_first_edition(); }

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

  /// Empty where there is none.
  fs::path picture_folder() {
    std::string name = "img1";
    const std::string settings = text_in("seqinfo.ini");
    for (const Line& line : split_lines(settings)) {
      if (fold(line.text).starts_with("imdir") && contains(line.text, "="))
        name = trim(line.text.substr(line.text.find('=') + 1));
    }
    const Source& source = reader_.source;
    return source.options.images.empty() ? folders_.resolve(folder_, name).value_or("") : source.image_root;
  }

  /// A picture's frame is the number that it is called, or else its place, and frames count from 1. The rows show where
  /// that cannot be so.
  void list_frames() {
    const fs::path folder = picture_folder();
    std::vector<fs::path> pictures = folder.empty() ? std::vector<fs::path>() : folders_.files_under(folder);
    std::erase_if(pictures, std::not_fn(is_image_name));
    if (pictures.empty()) return;
    std::set<int64_t> used;
    for (const Row& row : rows_) used.insert(row.frame());
    const bool counts_from_zero = used.contains(0) && !is_first_edition();
    if (const auto numbers = cvat_numbers(pictures, folder);
        is_from_cvat() && numbers.size() == pictures.size() &&
        std::ranges::all_of(used, [&](int64_t frame) { return numbers.contains(frame); })) {
      for (const auto& [frame, picture] : numbers) add_frame(frame, picture);
      const auto by_place =
          std::ranges::find_if(pictures, [&](const fs::path& own) { return !cvat_number(own, folder); });
      if (by_place != pictures.end()) report_guess(*by_place);
      return;
    }

    const auto number_of = [](const fs::path& picture) { return parse_integer(picture.stem().native()).value_or(-1); };
    if (!is_first_edition() && !is_from_cvat())
      std::ranges::sort(pictures,
                        [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
    std::ranges::stable_sort(pictures, {}, number_of);
    const int64_t first = number_of(pictures.front());
    const bool is_numbered = first > 0 || (first == 0 && counts_from_zero);
    const int64_t shift = counts_from_zero && first == 1 && *used.rbegin() < number_of(pictures.back()) ? 1 : 0;
    for (int64_t place = counts_from_zero ? 0 : 1; const fs::path& picture : pictures)
      add_frame(is_numbered ? number_of(picture) - shift : place++, picture);
    if (!is_numbered || shift != 0) report_guess(pictures[0]);
  }

  /// CVAT takes a name for a number as Python does, which allows 20240131_0830.
  static std::optional<int64_t> cvat_number(const fs::path& picture, const fs::path& folder) {
    std::string name = picture.lexically_relative(folder).replace_extension();
    std::erase(name, '_');
    return parse_integer(name);
  }

  static std::map<int64_t, fs::path> cvat_numbers(const std::vector<fs::path>& pictures, const fs::path& folder) {
    std::map<int64_t, fs::path> numbers;
    for (size_t i = 0; i < pictures.size(); ++i)
      numbers.emplace(cvat_number(pictures[i], folder).value_or(i + 1), pictures[i]);
    return numbers;
  }

  void add_frame(int64_t number, const fs::path& picture) {
    const auto [frame, is_new] = frames_.try_emplace(number, blank_);
    if (!is_new)
      reader_.report(blank_, -1, list_of_files({frame->second.image.path, picture}, reader_.source.root),
                     problems::ambiguous_image);
    frame->second.image.path = picture;
  }

  void report_guess(const fs::path& picture) {
    const auto frame = std::ranges::find(frames_, picture, [](const auto& entry) { return entry.second.image.path; });
    if (frame == frames_.end()) return;
    reader_.report(
        blank_, -1,
        fmt::format("took {} for frame {}, and the rest in order", picture.filename().string(), frame->first),
        problems::guessed_image);
  }

  /// MOTChallenge measures what share of an object is seen. CVAT writes 0 for one that is occluded at all, and else 1.
  bool zero_is_hidden() const {
    const auto any_is_seen = [&](double under) {
      return std::ranges::any_of(rows_,
                                 [&](const Row& row) { return row.visibility() > 0.0 && row.visibility() < under; });
    };
    return is_first_edition() || any_is_seen(is_from_cvat() ? 1 : INFINITY);
  }

  void parse_row(int line, const CsvRow& row) {
    std::vector<double> n;
    for (const std::string_view field :
         row.size() == 1 ? split_fields(row[0], " ") : std::vector<std::string_view>(row.begin(), row.end()))
      n.push_back(parse_number(field).value_or(NAN));
    if (row.back().empty()) n.pop_back();
    if (n.size() < 6 || n.size() > 10 || !(std::abs(n[0]) < 1e15) ||
        !std::all_of(n.begin() + 1, n.end(), [](double value) { return std::abs(value) < 1e9; }))
      return reader_.report(blank_, line, fmt::format("a MOT row is 6 to 10 numbers: {}", fmt::join(row, ",")));
    rows_.push_back({line, std::move(n)});
  }

  void add_object(const Row& row, bool zero_hides) {
    const std::vector<double>& n = row.numbers;
    const int64_t number = row.frame();
    const auto [frame, is_missing] = frames_.try_emplace(number, blank_);
    if (is_missing) {
      frame->second.image.path = fmt::format("img1/{:06}.jpg", number);
      frame->second.found = false;
    }
    const bool has_class = n.size() == 8 || n.size() == 9;
    const bool is_ignored = (n.size() > 6 && n[6] == 0) || (zero_hides && row.visibility() == 0.0);
    if (row.visibility() > 0.0 && row.visibility() < 1.0)
      reader_.note_field(blank_, row.line, "visibility", fmt::format("{}", n[8]));
    if (n.size() == 10 && n[7] != -1)
      reader_.note_field(blank_, row.line, "x, y, z", fmt::format("{}", fmt::join(n, ",")));
    const auto entry = is_ignored ? reader_.labels.class_named(std::string(ignore_class))
                                  : class_entry(has_class ? static_cast<int64_t>(n[7]) : -1);
    frame->second.labels.push_back({entry, row.line,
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
  std::vector<Row> rows_;
  std::map<int64_t, ImageRecord> frames_;
};

}  // namespace

void read_mot(Reader& reader) {
  for (const fs::path& file : reader.source.files_ending("/gt/gt.txt"))
    reader.findings.attempt([&] { MotSequence(reader, file).read(); });
}

}  // namespace lanner
