#include <opencv2/imgproc.hpp>

#include <cmath>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/csv.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// The tables list every image of Open Images, and people download a few, so a row counts only if its image is here.
class OpenImages {
 public:
  explicit OpenImages(Reader& reader) : reader_(reader), source_(reader.source) {}

  void read(std::vector<fs::path> tables) {
    for (const fs::path& file : source_.folders.files_under(source_.root)) {
      if (has_suffix(file, ".png")) pictures_.try_emplace(file.filename(), file);
      if (!has_suffix(file, ".csv") || !has_word(file.stem().native(), {"descriptions", "classes"})) continue;
      reader_.used_files.insert(file);
      stream_csv(file, [&](int, const CsvRow& row) { names_.try_emplace(row[0], field_of(row, 1)); });
    }
    // Masks come last, to be given to the boxes.
    std::ranges::stable_partition(tables, [](const fs::path& file) {
      return column_in(csv_header(peek_file(file, 4 * kibibyte), is_open_images_header), {"maskpath"}) < 0;
    });
    for (const fs::path& file : tables) {
      reader_.used_files.insert(file);
      split_ = split_of_listing(source_, file);
      header_.clear();
      reader_.findings.attempt(
          [&] { stream_csv(file, [&](int line, const CsvRow& row) { read_row(file, line, row); }); });
    }
    if (reader_.labels.records.empty() && first_absent_) reader_.labels.records.push_back(*first_absent_);
  }

 private:
  /// Null for an image that is not here.
  ImageRecord* record_for(const fs::path& file, const std::string& id) {
    std::vector<ImageRecord>& records = reader_.labels.records;
    if (const auto known = record_of_image_.find(id); known != record_of_image_.end()) return &records[known->second];
    ImageRecord record = reader_.record_in(file);
    record.split = split_;
    take_image(reader_, record, source_.finder().find(id, file, split_), id);
    if (!record.found && !source_.options.labels_only) {
      if (!first_absent_) first_absent_ = record;
      return nullptr;
    }
    record_of_image_[id] = records.size();
    return &records.emplace_back(std::move(record));
  }

  void read_row(const fs::path& file, int line, const CsvRow& row) {
    if (header_.empty()) {
      if (!is_open_images_header(row)) return reader_.note_field(reader_.record_in(file), line, "title", row[0]);
      header_ = row;
      keys_.clear();
      std::ranges::transform(row, std::back_inserter(keys_), plain_key);
      return;
    }
    const auto field = [&](std::string_view name) {
      const auto column = std::ranges::find_if(keys_, [&](std::string_view own) {
        return own == name || (own.starts_with("box") && own.substr(3) == name);
      });
      return std::string(field_of(row, static_cast<int>(column - keys_.begin())));
    };
    const std::string id = field("imageid");
    ImageRecord* record = id == last_absent_ ? nullptr : record_for(file, id);
    if (record == nullptr) {
      const bool is_another = std::exchange(last_absent_, id) != id;
      return reader_.findings.add(problems::absent_images,
                                  is_another ? Place{.file = file, .line = line, .excerpt = excerpt_of(id)} : Place{});
    }
    const ImageRecord here = reader_.record_in(file);
    const std::string code = field("labelname");
    if (code.empty()) return reader_.report(here, line, "the row has no LabelName");
    const auto at = [&](std::string_view name) { return static_cast<float>(parse_number(field(name)).value_or(NAN)); };
    const auto name = names_.find(code);
    if (name == names_.end() && code.starts_with("/m/") && !reader_.labels.entry_by_name.contains(code))
      reader_.findings.add(
          problems::unnamed_classes,
          {.file = file, .line = line, .excerpt = excerpt_of(code + " is in no class-descriptions.csv")});
    Label label{reader_.labels.class_named(name != names_.end() && !name->second.empty() ? name->second : code), line,
                std::array{at("xmin"), at("ymin"), at("xmax"), at("ymax")}};
    for (size_t i = 0; i < std::min(row.size(), header_.size()); ++i) {
      const std::string_view own = keys_[i];
      const bool is_read =
          is_one_of(own, {"imageid", "labelname", "maskpath", "boxid"}) || own.ends_with("min") || own.ends_with("max");
      if (!is_read && !contains(own, "click") && (own != "confidence" || parse_number(row[i]) != 1.0))
        reader_.take_field(here, label, header_[i], row[i]);
    }
    if (const std::string mask = field("maskpath"); mask.empty()) {
      record->labels.push_back(std::move(label));
    } else {
      add_mask(*record, std::move(label), {.file = file, .line = line, .excerpt = mask});
    }
  }

  /// A mask picture has a size of its own. `row` has its name as the excerpt.
  void add_mask(ImageRecord& record, Label label, const Place& row) {
    const Box box = box_from_numbers(label.numbers.value_or(std::array<float, 4>{}), "xyxy");
    const auto fit = [&](const Label& other) {
      return other.class_entry != label.class_entry || has_mask(other.mask) || !other.numbers
                 ? 0
                 : iou(box_from_numbers(*other.numbers, "xyxy"), box);
    };
    const auto match = std::ranges::max_element(record.labels, {}, fit);
    Label& object = match != record.labels.end() && fit(*match) > 0.8F ? *match : record.labels.emplace_back(label);
    const auto picture = pictures_.find(fs::path(row.excerpt).filename());
    if (picture == pictures_.end()) return reader_.findings.add(problems::missing_mask, row);
    reader_.used_files.insert(picture->second);
    cv::Mat bitmap = read_mask_values(picture->second).values != 0;
    Size size{bitmap.cols, bitmap.rows};
    if (record.found) Findings().attempt([&] { size = inspect_image(record.image.path).size; });
    cv::resize(bitmap, bitmap, {size.width, size.height}, 0, 0, cv::INTER_NEAREST_EXACT);
    object.mask = rle_from_bitmap(bitmap, {}, size);
    if (!record.found) record.declared = size;
  }

  Reader& reader_;
  Source& source_;
  std::unordered_map<std::string, std::string> names_;
  std::unordered_map<std::string, fs::path> pictures_;  ///< by name
  std::unordered_map<std::string, size_t> record_of_image_;
  std::optional<ImageRecord> first_absent_;
  std::optional<std::string> last_absent_;
  std::string_view split_;
  CsvRow header_;
  CsvRow keys_;  ///< of the header
};

}  // namespace

bool is_open_images_header(const CsvRow& row) {
  return std::min({column_in(row, {"imageid"}), column_in(row, {"labelname"}), column_in(row, {"xmin", "boxxmin"})}) >=
         0;
}

void read_open_images(Reader& reader) {
  if (auto tables = reader.source.files_of("open-images"); !tables.empty()) OpenImages(reader).read(std::move(tables));
}

}  // namespace lanner
