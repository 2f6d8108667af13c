#include "lanner/runs/draft_record.h"

#include <fmt/format.h>

#include "lanner/base/json.h"
#include "lanner/base/ownership.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr int drafts_version = 1;

/// A name that is not UTF-8 is a list of its bytes.
Json name_json(const std::string& name) {
  return Json::parse(json_text(name)) == name ? Json(name) : Json(std::vector<uint8_t>(name.begin(), name.end()));
}

std::string name_in(const Json& json) {
  if (json.is_string()) return json;
  const auto bytes = json.get<std::vector<uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

Instance draft_from(const Json& row, int64_t classes) {
  const auto [x1, y1, x2, y2] = row.at("corners").get<std::array<float, 4>>();
  Instance object{.class_index = row.at("class"), .box = {x1, y1, x2, y2}, .crowd = row.at("ignored")};
  object.area = object.box.area();
  if (row.contains("segmentation")) {
    const Json& mask = row["segmentation"];
    const Rle runs{{mask.at("size").at(1), mask.at("size").at(0)},
                   parse_rle_counts(mask.at("counts").get<std::string>()).value()};
    if (!rle_is_whole(runs)) throw std::invalid_argument("a mask does not fill its picture");
    object.mask = runs;
  }
  if (object.class_index < 0 || object.class_index >= classes) throw std::invalid_argument("a class is unknown");
  return object;
}

std::vector<LabelledImage> drafts_in(const fs::path& file, int64_t classes) {
  try {
    const Json record = Json::parse(read_file(file));
    require_known_format(file, record.at("format_version").dump(), drafts_version);
    std::vector<LabelledImage> pictures;
    for (const Json& one : record.at("pictures")) {
      pictures.push_back({.file = {.path = file.parent_path() / name_in(one.at("file"))},
                          .content_hash = content_hash_of(one.at("digest")),
                          .is_draft = true});
      for (const Json& row : one.at("objects")) pictures.back().objects.push_back(draft_from(row, classes));
    }
    return pictures;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(Failure::refused, "damaged-run", fmt::format("{} is damaged: {}", file.string(), error.what()),
         "put that file back; or delete it, and the pictures are labelled again", {.file = file});
  }
}

}  // namespace

void write_drafts(const fs::path& file, std::span<const LabelledImage> pictures) {
  Json all = Json::array();
  for (const LabelledImage& picture : pictures) {
    Json rows = Json::array();
    for (const Instance& object : picture.objects) {
      const auto [x1, y1, x2, y2] = object.box;
      rows.push_back({{"class", object.class_index}, {"corners", {x1, y1, x2, y2}}, {"ignored", object.crowd}});
      if (object.rle() != nullptr) rows.back()["segmentation"] = rle_json(*object.rle());
    }
    const fs::path& path = picture.file.path;
    all.push_back({{"file", name_json(path.parent_path() == file.parent_path() ? path.filename() : path)},
                   {"digest", fmt::format("{:016x}", picture.content_hash)},
                   {"objects", rows}});
  }
  write_output(file, json_text({{"format_version", drafts_version}, {"pictures", all}}, -1) + "\n");
}

std::vector<LabelledImage> read_drafts(const fs::path& file, int64_t classes, const LoadOptions& options,
                                       const Observer& observer) {
  std::vector<LabelledImage> recorded = drafts_in(file, classes), pictures;
  std::vector<DecodedImage> decoded;
  for (const LabelledImage& picture : recorded) decoded.push_back({picture.file});
  decode_all(decoded, fs::absolute(file), false, options, observer);
  Diagnostic lost{.code = "unlabelled-unreadable",
                  .severity = Severity::warning,
                  .count = 0,
                  .help = "bring them back, and the run learns from them again"};
  for (size_t i = 0; i < recorded.size(); ++i) {
    if (!decoded[i].fault && decoded[i].content_hash == recorded[i].content_hash) {
      pictures.emplace_back(std::move(recorded[i])).file = decoded[i].file;
    } else if (lost.count++ < 10) {
      lost.examples.push_back({.file = recorded[i].file.path});
    }
  }
  lost.message = fmt::format("left out {} that went missing or changed", count_of(lost.count, "unlabelled picture"));
  if (lost.count > 0) observer.diagnostic(lost);
  return pictures;
}

}  // namespace lanner
