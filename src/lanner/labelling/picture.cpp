#include "lanner/labelling/picture.h"

#include "lanner/labelling/page_objects.h"

namespace lanner {

PictureId id_of_source(const fs::path& source) { return content_hash_of(sha256(source.native())) >> 12; }

std::string_view Picture::status_name() const {
  return !remarks.empty() ? "suspect" : is_confirmed() ? "confirmed" : is_touched() ? "draft" : "new";
}

Json record_json(const Picture& picture) {
  return {{"id", picture.id},
          {"name", picture.name},
          {"split", picture.split},
          {"confirmed", picture.is_confirmed()},
          {"revision", picture.revision},
          {"saved_at", picture.saved_at},
          {"copy", picture.copy_name},
          {"width", picture.size.width},
          {"height", picture.size.height},
          {"source_hash", picture.source_hash},
          {"copy_hash", picture.copy_hash},
          {"reviewed_audit", picture.reviewed_audit},
          {"thumbnail", picture.thumbnail},
          {"objects", objects_json(picture.objects)}};
}

Picture picture_from(const Json& record, const std::vector<Class>& classes) {
  Picture picture{.id = record.at("id"),
                  .name = record.at("name"),
                  .split = record.at("split"),
                  .status = record.at("confirmed").get<bool>() ? Picture::Status::confirmed : Picture::Status::draft,
                  .revision = record.at("revision"),
                  .saved_at = record.at("saved_at"),
                  .copy_name = record.at("copy"),
                  .size = {record.at("width"), record.at("height")},
                  .source_hash = record.at("source_hash"),
                  .copy_hash = record.at("copy_hash"),
                  .thumbnail = record.at("thumbnail").get<Thumbnail>(),
                  .reviewed_audit = record.at("reviewed_audit")};
  const bool has_a_split = picture.split == "train" || picture.split == "val" || picture.split == "test";
  if (!has_a_split || fs::path(picture.copy_name).has_parent_path() || !is_image_name(picture.copy_name))
    throw std::invalid_argument("it names a picture outside the folder");
  picture.objects = objects_from(record.at("objects"), classes, picture.size);
  return picture;
}

Examined examine(const fs::path& file) {
  const std::string bytes = read_file(file);
  ImageFile image = inspect_image(file, bytes);
  image.encoding.file_bytes = std::ssize(bytes);
  // Not inside the braces: GCC 14 destroys a nested aggregate twice if a later member throws.
  const Thumbnail thumbnail = examine_pixels(image, bytes).thumbnail;
  return {{.file = image, .content_hash = content_hash_of(sha256(bytes))}, thumbnail};
}

}  // namespace lanner
