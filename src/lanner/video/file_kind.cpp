#include "lanner/video/file_kind.h"

#include <opencv2/imgcodecs.hpp>

#include <map>

#include "lanner/dataset/input/text.h"
#include "lanner/imaging/pages.h"
#include "lanner/video/piped_program.h"

namespace lanner {
namespace {

/// Asking ffprobe takes far longer, and a folder may have a label file for each of its images.
bool looks_like_text(std::string_view start) {
  return !start.starts_with("YUV4MPEG") &&
         std::ranges::all_of(start, [](unsigned char byte) { return byte >= ' ' || std::isspace(byte) != 0; });
}

bool is_animated(const fs::path& file, Codec codec, std::string_view start) {
  if (codec == Codec::png) return start.find("acTL") < start.find("IDAT");
  try {
    return codec == Codec::gif && cv::imcount(file.string()) > 1;
  } catch (const cv::Exception&) {
    return false;
  }
}

}  // namespace

std::vector<std::string> file_input(const fs::path& file) {
  return {"-protocol_whitelist", "file", "-i", "file:" + file.string()};
}

VideoFacts probe_video(const fs::path& file) {
  std::vector<std::string> words = file_input(file);
  words.insert(words.end(), {"-v", "warning", "-threads", "1", "-select_streams", "V:0", "-read_intervals", "%+#2",
                             "-count_packets", "-of", "default=noprint_wrappers=1", "-show_entries",
                             "stream=pix_fmt,nb_read_packets:format=duration,format_name"});
  PipedProgram probe("ffprobe", words);
  std::map<std::string, std::string> said;
  for (std::string line = probe.read_line(); !line.empty(); line = probe.read_line())
    said.emplace(line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
  const bool has_opened = probe.finish();
  const std::vector<std::string> log = probe.new_log_lines();
  // ffmpeg can show any text as a film of a terminal.
  const bool is_a_terminal = is_one_of(said["format_name"], {"tty", "bin", "xbin", "adf", "idf"});
  return {.has_video = has_opened && said.contains("pix_fmt") && !is_a_terminal,
          .has_several_frames = parse_integer(said["nb_read_packets"]) > 1,
          .is_damaged = !has_opened && !log.empty() && log[0].starts_with('[') && !contains(log[0], "low score"),
          .complaint = log.empty() ? "" : log.back().substr(log.back().rfind(": ") + 1),
          .pixel_format = said["pix_fmt"],
          .seconds = parse_number(said["duration"]).value_or(0)};
}

InputKind kind_of(const fs::path& file) {
  const MappedFile mapped(file);
  const std::string_view start = mapped.bytes().substr(0, 1 << 16);
  const Codec codec = sniff_codec(start);
  const bool is_text = codec != Codec::pnm && looks_like_text(start.substr(0, 4096));
  if (is_text) return is_image_name(file) ? InputKind::image : InputKind::text;
  if (is_animated(file, codec, start)) return InputKind::video;
  if (pages_in(file).size() > 1) return InputKind::pages;
  if (codec != Codec::unknown && is_image_name(file)) return InputKind::image;
  // Under another name, JPEG pictures in a row are a video.
  const VideoFacts facts = probe_video(file);
  if (facts.has_several_frames && facts.has_video && codec != Codec::heic) return InputKind::video;
  if (is_image_name(file) || parse_image_header(mapped.bytes())) return InputKind::image;
  return facts.has_video || facts.is_damaged ? InputKind::video : InputKind::unknown;
}

}  // namespace lanner
