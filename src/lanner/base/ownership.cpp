#include "lanner/base/ownership.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/base/json.h"

namespace lanner {
namespace {

using namespace std::string_view_literals;

/// The start of a JPEG file and its JFIF segment, after which the comment goes.
constexpr size_t jfif_bytes = 20;

bool has_all(std::string_view bytes, std::initializer_list<std::string_view> parts) {
  return std::ranges::all_of(parts, [&](std::string_view part) { return bytes.find(part) != std::string_view::npos; });
}

std::string_view first_of(std::string_view bytes) { return bytes.substr(0, 4096); }
std::string_view last_of(std::string_view bytes) { return bytes.substr(bytes.size() - first_of(bytes).size()); }

std::string comment_segment(std::string_view picture) {
  const std::string text = fmt::format("{} {:.16}", drawing_mark, sha256(picture));
  return fmt::format("\xff\xfe{}{}{}", '\0', static_cast<char>(text.size() + 2), text);
}

bool is_drawn_picture(std::string_view bytes) {
  const size_t end = jfif_bytes + comment_segment("").size();
  return bytes.size() > end && bytes.substr(jfif_bytes + 4).starts_with(drawing_mark) &&
         bytes.substr(jfif_bytes).starts_with(comment_segment(bytes.substr(end)));
}

/// A PNG file's signature and header chunk.
constexpr size_t png_header_bytes = 33;

std::string comment_chunk(std::string_view picture) {
  const std::string body = fmt::format("tEXtComment{}{} {:.16}", '\0', drawing_mark, sha256(picture));
  uint32_t sum = ~0U;
  for (const unsigned char byte : body) {
    sum ^= byte;
    for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (sum % 2 * 0xedb88320);
  }
  const auto word = [](uint32_t value) {
    return std::string{static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
                       static_cast<char>(value)};
  };
  return word(static_cast<uint32_t>(body.size() - 4)) + body + word(~sum);
}

bool is_drawn_png(std::string_view bytes) {
  const size_t end = png_header_bytes + comment_chunk("").size();
  return bytes.size() > end && has_all(bytes.substr(0, end), {drawing_mark}) &&
         bytes.substr(png_header_bytes).starts_with(comment_chunk(bytes.substr(end)));
}

/// Empty unless the file starts as safetensors files do.
std::string_view tensors_header(std::string_view bytes) {
  uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{') return {};
  std::memcpy(&length, bytes.data(), sizeof length);
  return length <= bytes.size() - sizeof length ? bytes.substr(sizeof length, length) : "";
}

bool is_recipe(std::string_view bytes) { return has_all(bytes, {"format-version:", "model:", "batch:"}); }

bool has_lanners_form(const fs::path& extension, std::string_view bytes) {
  const std::string_view start = first_of(bytes);
  if (extension == ".yaml") return is_recipe(bytes);
  if (extension == ".csv") return has_all(start, {"step,epoch,seconds,lr,memory_bytes,AP,"});
  if (extension == ".mp4") return has_all(last_of(bytes), {drawing_mark});
  if (extension == ".jpg" || extension == ".jpeg") return is_drawn_picture(bytes);
  if (extension == ".png") return is_drawn_png(bytes);
  if (extension == ".jsonl") return start.starts_with(R"({"format_version":)") && has_all(start, {R"(,"objects":[)"});
  if (extension == ".lanner") return has_all(start, {"brain.Event:2"});
  if (extension == ".html" || extension == ".htm")
    return has_all(start, {R"(content="default-src 'none'; img-src data:;)", R"(<meta name="format-version")"});
  if (extension == ".json") {
    // A copy with someone's decisions in it is theirs.
    if (start.starts_with("{\n  \"format_version\": ") &&
        (has_all(start, {"\n  \"suspects\": ["}) || has_all(start, {"\n  \"to_label\": ["})))
      return !has_all(bytes, {R"("accepted":)"});
    const bool is_list = start.starts_with("[\n{\"file\":") || start.starts_with("[\n {\"file\":");
    return (is_list && has_all(bytes.substr(0, 1 << 16), {R"(,"class_id":)"})) || bytes == "[\n]\n" ||
           (start.starts_with("{\n \"classes\": [") &&
            has_all(bytes, {"\n \"format_version\": ", "\n \"splits\": {"})) ||
           has_all(start, {R"("format_version")", R"("step_seconds")", R"("planning_seconds")"});
  }
  constexpr std::string_view onnx_producer = "\x12\x06lanner";
  return (bytes.size() > 2 && bytes.substr(2).starts_with(onnx_producer)) ||
         has_all(tensors_header(bytes), {R"("lanner_model")", R"("lanner_sha256")"});
}

/// Nothing for a folder, a device, or what cannot be read.
std::optional<MappedFile> plain_file(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return std::nullopt;
  try {
    return MappedFile(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_damaged_run_file(const fs::path& file, std::string_view bytes) {
  const fs::path name = file.filename();
  const bool is_checkpoint = file.parent_path().filename() == "checkpoints";
  const auto recipe = plain_file((is_checkpoint ? file.parent_path() : file).parent_path() / "recipe.yaml");
  if (!recipe || !is_recipe(recipe->bytes())) return false;
  if (name == "summary.json" || name == "dataset.json")
    return !Json::accept(bytes) || has_all(bytes, {R"("format_version")"});
  const bool is_weights = is_checkpoint || name == "best.safetensors" || name == "last.safetensors";
  const std::string_view header = tensors_header(bytes);
  return is_weights && (!Json::accept(header) || has_all(header, {R"("lanner_)"}));
}

fs::path replaceable(fs::path file) {
  require_replaceable(file);
  return file;
}

}  // namespace

std::string with_drawing_mark(std::string picture) {
  const std::string_view bytes = picture;
  return bytes.starts_with("\x89PNG") ? picture.insert(png_header_bytes, comment_chunk(bytes.substr(png_header_bytes)))
                                      : picture.insert(jfif_bytes, comment_segment(bytes.substr(jfif_bytes)));
}

bool lanner_wrote(const fs::path& file) {
  const auto mapped = plain_file(file);
  return mapped && (has_lanners_form(file.extension(), mapped->bytes()) || is_damaged_run_file(file, mapped->bytes()));
}

bool may_replace(const fs::path& file) {
  std::error_code error;
  if (!fs::exists(fs::symlink_status(file, error))) return true;
  return fs::is_regular_file(file, error) && (fs::is_empty(file, error) || lanner_wrote(file));
}

void refuse_to_replace(const fs::path& file) {
  fail(Failure::refused, "not-lanners-file",
       fmt::format("{} is there already, and Lanner did not write it", file.string()),
       "choose another name or folder for the output, or move that file away", {.file = file});
}

void require_replaceable(const fs::path& file) {
  if (!may_replace(file)) refuse_to_replace(file);
}

OutputFile::OutputFile(const fs::path& target) : AtomicFile(replaceable(target)), file_(target) {}

void OutputFile::commit() {
  require_replaceable(file_);
  AtomicFile::commit();
}

void write_output(const fs::path& file, std::string_view bytes) {
  if (const auto old = plain_file(file); old && old->bytes() == bytes) return;
  write_file(replaceable(file), bytes);
}

void remove_output(const fs::path& file) {
  if (std::error_code ignored; may_replace(file)) fs::remove(file, ignored);
}

bool is_encoded_like_a_drawing(const fs::path& file) {
  // JFIF with no other segment, and then the first row of libjpeg's table for a quality of 95.
  constexpr auto jpeg_start =
      "\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0\xff\xdb\0\x43\0\2\1\1\1\1\1\2\1\1\1\2\2\2\2\2\4"sv;
  const auto mapped = plain_file(file);
  if (!mapped) return false;
  const std::string_view bytes = mapped->bytes();
  return file.extension() == ".mp4" ? has_all(last_of(bytes), {"Lavf"}) : bytes.starts_with(jpeg_start);
}

}  // namespace lanner
