#include "lanner/dataset/formats/file_kinds.h"

#include "lanner/base/units.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/yolo_rows.h"
#include "lanner/dataset/input/csv.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct Signature {
  std::string_view suffixes;  ///< with spaces between
  /// All must be there. In JSON each is a whole string, and [ is how the file starts.
  std::string_view words;
  FileKind kind;
  bool (*also)(std::string_view text) = nullptr;
};

bool lacks_shapes(std::string_view text) { return !contains(text, "\"bbox\"") && !contains(text, "\"segmentation\""); }

bool is_open_images_table(std::string_view text) {
  return !csv_header(text, is_open_images_header).empty() && (contains(text, "XMin") || contains(text, "/m/"));
}

bool is_box_table(std::string_view text) { return !csv_header(text, starts_box_table).empty(); }

bool has_scores(std::string_view text) {
  return column_in(csv_header(text, starts_box_table), {"score", "confidence", "conf"}) >= 0;
}

constexpr std::string_view to_coco = "export COCO instead";
constexpr FileKind coco_kind{"coco", "COCO JSON"};
constexpr FileKind labelme_kind{"labelme", "LabelMe JSON"};
constexpr FileKind studio_kind{"label-studio", "Label Studio JSON"};

// The first that fits decides.
constexpr std::array signatures{
    Signature{".json", "[ original_width", studio_kind},
    Signature{".json", "[ annotator annotation_id", studio_kind},
    Signature{".json", "[ data annotations result", studio_kind},
    Signature{".json", "[ data predictions result", studio_kind},
    Signature{".json", "[ data completions result", studio_kind},
    Signature{".json", "[ data annotations total_annotations", studio_kind},
    Signature{".json", "[ label coordinates", {"createml", "CreateML JSON"}},
    Signature{".json", "[ image annotations", {"createml", "CreateML JSON"}, lacks_shapes},
    Signature{".json",
              "[ file_name annotations",
              {"", "a list of detectron2's records", "write COCO JSON from it with detectron2's convert_to_coco_json"}},
    Signature{".json", "[ image_id score", {"", "a model's COCO results", "score it with lanner eval --results"}},
    Signature{".json", "[ tags shapes tracks", {"", "a CVAT backup", "export the task as CVAT for images"}},
    Signature{".json", "[ box2d", {"", "Scalabel or BDD100K JSON", "convert it to COCO with Scalabel's to_coco"}},
    Signature{".json", "[", {"", "a JSON list", "write COCO JSON: one object with images, annotations and categories"}},
    Signature{".json",
              "result completed_by task",
              {"", "one Label Studio annotation from a storage", "export the project as JSON"}},
    Signature{".json", "shapes imagePath", labelme_kind},
    Signature{".json", "shapes points", labelme_kind},
    Signature{".json", "shapes imageData", labelme_kind},
    Signature{".json", "shapes flags", labelme_kind},
    Signature{".json", "segments_info", {"panoptic", "COCO panoptic JSON"}},
    Signature{".json",
              "category_id image_id",
              {"", "COCO tags of whole pictures", "export the instances instead"},
              lacks_shapes},
    Signature{".json", "images file_name", coco_kind},
    Signature{".json", "category_id image_id", coco_kind},
    Signature{".json .ndjson", "data_row", {"", "a Labelbox export", "convert it to COCO"}},
    Signature{".json", "shape_attributes", {"via", "VIA JSON"}},
    Signature{".json", "filename regions file_attributes", {"via", "VIA JSON"}},
    Signature{".json", "asset regions", {"vott", "VoTT JSON"}},
    Signature{".json", "frames inputTags", {"", "a VoTT 1 file", "export Pascal VOC instead"}},
    Signature{".json", "vid_list", {"", "a VIA 3 project", "label images in VIA 2, or convert it to COCO"}},
    Signature{".json", "imgHeight objects", {"cityscapes", "Cityscapes' polygons"}},
    Signature{".json", "classTitle", {"", "Supervisely JSON", to_coco}},
    Signature{".json", "schema_ref item", {"", "Darwin JSON", to_coco}},
    Signature{".json",
              "items categories",
              {"", "Datumaro JSON", to_coco},
              [](std::string_view text) { return !contains(text, "\"file_name\""); }},
    Signature{".json", "metadata instances", {"", "SuperAnnotate JSON", to_coco}},
    Signature{".json .geojson", "FeatureCollection", {"", "GeoJSON", "convert it to COCO, in the images' pixels"}},
    Signature{".json", "annotations categories", coco_kind},
    Signature{".xml", "<annotations <track", {"cvat", "CVAT XML"}},
    Signature{".xml", "<annotations <image", {"cvat", "CVAT XML"}},
    Signature{".xml", "<annotation <imagesize", {"", "the LabelMe website's XML", to_coco}},
    Signature{".xml", "<annotation", {"voc", "Pascal VOC XML"}},
    Signature{".xml", "<dataset <box", {"", "dlib's imglab XML", "convert it to Pascal VOC"}},
    Signature{".csv", "", {"open-images", "an Open Images table"}, is_open_images_table},
    Signature{".csv", "region_shape_attributes", {"", "VIA CSV", "export the annotations as JSON instead"}},
    Signature{".csv .tsv", "original_width annotation_id", {"", "Label Studio's table", "export JSON instead"}},
    Signature{".csv .tsv",
              "",
              {"", "a table of a model's boxes, with scores", "delete the column of scores to train on them"},
              has_scores},
    Signature{".csv .tsv", "", {"csv", "a table of boxes"}, is_box_table},
    Signature{".txt", "", {"dota", "DOTA text"}, is_dota_text},
    Signature{".txt", "", {"kitti", "KITTI text"}, is_kitti_text},
    Signature{".txt", "", {"yolo", "YOLO text"}, starts_with_yolo_row},
    Signature{".manifest .jsonl", "source-ref", {"", "a SageMaker Ground Truth manifest", "convert it to COCO"}},
    Signature{".tfrecord .tfrecords .record", "", {"", "a TFRecord", to_coco}},
    Signature{".parquet .arrow", "", {"", "a table with the images inside", "write the images and COCO JSON from it"}},
    Signature{".mat .npy .npz .h5 .pkl", "", {"", "arrays", "write COCO JSON or PNG masks from them"}},
    Signature{".vott", "", {"", "a VoTT project", "export VoTT JSON"}},
    Signature{".zip .tar .tgz .gz .bz2 .xz .zst", "", {"", "an archive", "name it as DATA"}},
    Signature{".rar .7z", "", {"", "an archive", "unpack it first"}},
};

bool has_one_of(const fs::path& file, std::string_view suffixes) {
  return std::ranges::any_of(split_fields(suffixes, " "), [&](std::string_view one) { return has_suffix(file, one); });
}

}  // namespace

const FileKind& guess_file_kind(const fs::path& file) {
  static constexpr FileKind unknown;
  if (is_image_name(file)) return unknown;
  const bool is_json = has_one_of(file, ".json .geojson .ndjson");
  std::optional<std::string> peeked;
  for (const Signature& signature : signatures) {
    if (!has_one_of(file, signature.suffixes)) continue;
    if (!peeked) {
      peeked = peek_file(file, (has_suffix(file, ".txt") ? 4 : 32) * kibibyte);
      if (has_suffix(file, ".xml")) peeked = fold(*peeked);
      // UTF-16 is recognised too, so that it is refused with its remedy.
      if (peeked->starts_with("\xff\xfe") || peeked->starts_with("\xfe\xff")) peeked->erase(0, 2);
    }
    const std::string_view text = trim(*peeked);
    const auto is_there = [&](std::string_view word) {
      return word == "[" ? text.starts_with(word)
                         : contains(text, is_json ? '"' + std::string(word) + '"' : std::string(word));
    };
    if (std::ranges::all_of(split_fields(signature.words, " "), is_there) &&
        (signature.also == nullptr || signature.also(text)))
      return signature.kind;
  }
  return unknown;
}

bool may_hold_labels(const fs::path& file) {
  const auto has_its_suffix = [&](const Signature& signature) { return has_one_of(file, signature.suffixes); };
  return !is_image_name(file) &&
         (std::ranges::any_of(signatures, has_its_suffix) || has_one_of(file, ".yaml .yml .names .pbtxt .xlsx")) &&
         !has_word(file.stem().native(), {"readme", "license", "licence", "requirements", "changelog", "citation"});
}

}  // namespace lanner
