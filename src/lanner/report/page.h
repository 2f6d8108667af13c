#pragma once

#include <opencv2/core/mat.hpp>

#include <set>
#include <string>
#include <vector>

#include "lanner/base/files.h"
#include "lanner/report/html.h"

namespace lanner::report {

struct Picture {
  std::string url;  ///< a data URL
  std::string caption;
};

/// The long side of a page's pictures.
constexpr int picture_side = 600;

Picture picture_for_page(const cv::Mat& rgb, std::string caption);

/// A JPEG as a data URL, shrunk until that has at most about `most_bytes`.
std::string picture_url(cv::Mat rgb, int64_t most_bytes);

struct Series {
  std::string name;
  std::vector<double> x;
  std::vector<double> y;
  bool dashed = false;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Series> series;
  bool up_to_one = false;  ///< the y axis runs from 0 to 1
};

struct Cell {
  std::string text;
  double shade = 0;  ///< up to 1 for green, and down to -1 for red
};

using Figures = std::vector<std::pair<std::string, std::string>>;
using Table = std::vector<std::vector<Cell>>;

/// Throws a usage error unless the name is empty or ends in .html, so that no other kind of file is replaced.
void require_page_name(const fs::path& file, std::string_view option = "--report");

/// Where a section stands. A page opens with two columns, if it has sections for them, and ends with the folded ones.
enum class Place : uint8_t {
  left,
  right,  ///< the wider column
  whole,
  folded,  ///< until it is clicked
};

/// One HTML file that needs no other. Every string that it is given stays text.
class Page {
 public:
  /// A `live` page reloads itself in the browser.
  explicit Page(const std::string& title, bool live = false) : title_(title), live_(live) {}

  /// Beside the title. `lead` comes first, in bold.
  void subtitle(const std::string& text, const std::string& lead = {});
  /// What follows goes in it. What comes before the first stands under the title.
  void section(const std::string& title, Place place = Place::whole);
  void heading(const std::string& title) { body().add("heading", {{"title", title}}); }
  /// The page's answer, in large type.
  void verdict(const std::string& text) { body().add("verdict", {{"text", text}}); }
  /// `lead` comes first, in bold. See Html::prose.
  void paragraph(const std::string& text, const std::string& lead = {});
  /// A paragraph in small type.
  void note(const std::string& text) { body().add("note", {{"text", Html::prose(text)}}); }
  /// A link to the section with this title.
  void pointer(const std::string& section, const std::string& text);
  void preformatted(const std::string& text) { body().add("preformatted", {{"text", text}}); }
  /// Large figures, each with its name.
  void figures(const Figures& named);
  /// The first row is the header. The first `text_columns` are aligned left. `style` has classes of pages/style.css.
  void table(const Table& rows, size_t text_columns = 1, const char* style = "");
  void gallery(const std::vector<Picture>& pictures);
  /// Side by side. One with no points is left out.
  void charts(const std::vector<Chart>& charts);
  /// A part that pages/widgets/NAME.js draws from the data.
  void widget(const std::string& name, const Json& data) { add_widget(body(), name, data); }

  /// What a page with charts holds beyond its own contents.
  static int64_t script_bytes();
  void write(const fs::path& file) const;

 private:
  struct Section {
    std::string title;
    Place place;
    Html body;
  };

  Html& body() { return sections_.empty() ? opening_ : sections_.back().body; }
  void add_widget(Html& parent, const std::string& name, const Json& data);

  Html title_;
  bool live_;
  Html subtitle_;
  Html opening_;
  std::vector<Section> sections_;
  std::set<std::string> widgets_;
};

}  // namespace lanner::report
