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

/// One HTML file that needs no other. Every string that it is given stays text.
class Page {
 public:
  /// A `live` page reloads itself in the browser.
  explicit Page(const std::string& title, bool live = false) : title_(title), live_(live) {}

  void section(const std::string& title);
  void heading(const std::string& title) { body_.add("heading", {{"title", title}}); }
  /// `lead` comes first, in bold.
  void paragraph(const std::string& text, const std::string& lead = {});
  void preformatted(const std::string& text) { body_.add("preformatted", {{"text", text}}); }
  /// Large figures, each with its name.
  void figures(const Figures& named);
  /// The first row is the header. The first `text_columns` are aligned left.
  void table(const Table& rows, size_t text_columns = 1);
  void gallery(const std::vector<Picture>& pictures);
  /// Side by side. One with no points is left out.
  void charts(const std::vector<Chart>& charts);
  /// A part that pages/widgets/NAME.js draws from the data.
  void widget(const std::string& name, const Json& data) { add_widget(body_, name, data); }

  /// What a page with charts holds beyond its own contents.
  static int64_t script_bytes();
  void write(const fs::path& file) const;

 private:
  void add_widget(Html& parent, const std::string& name, const Json& data);

  Html title_;
  bool live_;
  Html links_;
  Html body_;
  int sections_ = 0;
  std::set<std::string> widgets_;
};

}  // namespace lanner::report
