#include "lanner/imaging/lettering.h"

#include <dlfcn.h>
#include <libheif/heif.h>
#include <opencv2/imgproc.hpp>
#include <pango/pangofc-fontmap.h>
#include <pango/pangoft2.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "lanner/base/cache.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"

namespace lanner {
namespace {

constexpr int most_letters = 60;

/// OpenCV's built-in strokes, which spare most pictures the time and memory of loading fonts.
cv::Mat in_strokes(const std::string& text, double pixels) {
  constexpr int font = cv::FONT_HERSHEY_SIMPLEX;
  const double scale = pixels / 32;
  const int weight = std::max(1, cvRound(scale * 1.5));
  int descent = 0;
  const cv::Size size = cv::getTextSize(text, font, scale, weight, &descent);
  cv::Mat ink = cv::Mat::zeros(size.height + 4 + descent / 2, size.width + 4, CV_8U);
  cv::putText(ink, text, {2, size.height + 1}, font, scale, 255, weight, cv::LINE_AA);
  return ink;
}

/// A package has its fonts beside the folder of its libraries, wherever it was moved to. It may have no
/// settings file, of which Fontconfig would complain, so these settings become the process's.
PangoContext* new_font_context() {
  Dl_info library{};
  // By a library that a Python program is unlikely to have loaded from somewhere else.
  ::dladdr(reinterpret_cast<const void*>(&heif_get_version), &library);
  const fs::path own_fonts = fs::absolute(library.dli_fname).parent_path() / ".." / "fonts";
  const fs::path cache = fs::absolute(cache_folder() / "fonts");
  try {
    make_folder(cache);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): Fontconfig does without it
  }
  gchar* settings = g_markup_printf_escaped(
      "<fontconfig><include ignore_missing='yes'>fonts.conf</include>"
      "<dir>%s</dir><dir>/usr/share/fonts</dir><dir>/usr/local/share/fonts</dir>"
      "<dir prefix='xdg'>fonts</dir><cachedir>%s</cachedir></fontconfig>",
      own_fonts.lexically_normal().c_str(), cache.c_str());
  FcConfig* config = FcConfigCreate();
  FcConfigParseAndLoadFromMemory(config, reinterpret_cast<const FcChar8*>(settings), FcFalse);
  g_free(settings);
  FcConfigBuildFonts(config);
  FcConfigSetCurrent(config);
  return pango_font_map_create_context(pango_ft2_font_map_new());
}

cv::Mat in_fonts(const std::string& text, double pixels) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static PangoContext* const context = new_font_context();
  const std::unique_ptr<PangoLayout, void (*)(gpointer)> layout(pango_layout_new(context), g_object_unref);
  const std::unique_ptr<PangoFontDescription, void (*)(PangoFontDescription*)> font(
      pango_font_description_from_string("Noto Sans,DejaVu Sans,Noto Sans CJK SC"), pango_font_description_free);
  pango_font_description_set_absolute_size(font.get(), std::max(pixels, 13.0) * PANGO_SCALE);
  pango_layout_set_font_description(layout.get(), font.get());
  // A name in Arabic or Hebrew still stands before its score.
  pango_layout_set_auto_dir(layout.get(), FALSE);
  pango_layout_set_text(layout.get(), text.c_str(), -1);
  PangoRectangle drawn, line;
  pango_layout_get_pixel_extents(layout.get(), &drawn, &line);
  cv::Mat ink = cv::Mat::zeros(drawn.height + 4, line.width + 4, CV_8U);
  FT_Bitmap bitmap{.rows = static_cast<unsigned>(ink.rows),
                   .width = static_cast<unsigned>(ink.cols),
                   .pitch = static_cast<int>(ink.step),
                   .buffer = ink.data,
                   .num_grays = 256,
                   .pixel_mode = FT_PIXEL_MODE_GRAY};
  pango_ft2_render_layout(&bitmap, layout.get(), 2, 2 - drawn.y);
  return ink;
}

/// Valid UTF-8 with no control character, and not too long for a picture.
std::string one_line(const std::string& text) {
  const std::unique_ptr<gchar, void (*)(gpointer)> valid(g_utf8_make_valid(text.c_str(), -1), g_free);
  std::string line = valid.get();
  if (g_utf8_strlen(line.c_str(), -1) > most_letters)
    line = line.substr(0, g_utf8_offset_to_pointer(line.c_str(), most_letters) - line.c_str()) + "...";
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return line;
}

}  // namespace

std::vector<cv::Mat> lettered(std::span<const std::string> texts, double pixels) {
  const bool are_ascii =
      std::ranges::all_of(texts, [](const std::string& text) { return g_str_is_ascii(text.c_str()) != 0; });
  std::vector<cv::Mat> inks;
  for (const std::string& text : texts)
    inks.push_back(text.empty() ? cv::Mat() : (are_ascii ? in_strokes : in_fonts)(one_line(text), pixels));
  return inks;
}

}  // namespace lanner
