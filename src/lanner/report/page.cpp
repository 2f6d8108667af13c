#include "lanner/report/page.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <cmath>

#include "lanner/base/diagnostic.h"
#include "lanner/base/ownership.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {
namespace {

constexpr std::string_view plotly_file = "plotly.min.js";

std::string jpeg_url(const cv::Mat& rgb, int quality) {
  return "data:image/jpeg;base64," + absl::Base64Escape(encode_picture(".jpg", rgb, quality));
}

}  // namespace

Picture picture_for_page(const cv::Mat& rgb, std::string caption) { return {jpeg_url(rgb, 82), std::move(caption)}; }

std::string picture_url(cv::Mat rgb, int64_t most_bytes) {
  while (true) {
    std::string url = jpeg_url(rgb, 70);
    const int side = std::max(rgb.cols, rgb.rows);
    if (std::ssize(url) <= most_bytes || side <= 32) return url;
    rgb = with_long_side(
        rgb, side * std::min(0.9, std::sqrt(static_cast<double>(most_bytes) / static_cast<double>(url.size()))));
  }
}

void require_page_name(const fs::path& file, std::string_view option) {
  if (file.empty()) return;
  if (file.extension() == ".html" || file.extension() == ".htm") return require_replaceable(file);
  fail(Failure::usage, "bad-value", fmt::format("{} cannot be \"{}\"", option, file.string()),
       "give a file whose name ends in .html");
}

void Page::section(const std::string& title) {
  const Html::Fields fields{{"number", std::to_string(++sections_)}, {"title", title}};
  links_.add("link", fields);
  body_.add("section", fields);
}

void Page::paragraph(const std::string& text, const std::string& lead) {
  body_.add(lead.empty() ? "paragraph" : "lead-paragraph", {{"lead", lead}, {"text", text}});
}

void Page::figures(const Figures& named) {
  Html stats;
  for (const auto& [name, value] : named) stats.add("stat", {{"name", name}, {"value", value}});
  body_.add("stats", {{"stats", stats}});
}

void Page::table(const Table& rows, size_t text_columns) {
  Html table;
  for (const std::vector<Cell>& row : rows) {
    Html cells;
    for (size_t column = 0; const auto& [text, shade] : row) {
      const char* cell = shade == 0 ? "cell" : "shaded-cell";
      cells.add(&row == rows.data() ? "header-cell" : cell,
                {{"text", text},
                 {"type", column++ < text_columns ? "text" : "number"},
                 {"tone", shade > 0 ? "good" : "bad"},
                 {"opacity", fmt::format("{:.2f}", 0.08 + std::abs(shade) / 2)}});
    }
    table.add("row", {{"cells", cells}});
  }
  body_.add("table", {{"rows", table}});
}

void Page::gallery(const std::vector<Picture>& pictures) {
  Html items;
  for (const auto& [url, caption] : pictures) items.add("picture", {{"url", url}, {"caption", caption}});
  body_.add("gallery", {{"pictures", items}});
}

void Page::charts(const std::vector<Chart>& charts) {
  Html items;
  for (const auto& [title, x_label, all, up_to_one] : charts) {
    Json series;
    for (const auto& [name, x, y, dashed] : all) {
      if (!x.empty()) series.push_back({{"name", name}, {"x", x}, {"y", y}, {"dashed", dashed}});
    }
    if (!series.empty())
      add_widget(items, "chart",
                 {{"title", title}, {"x_label", x_label}, {"series", series}, {"up_to_one", up_to_one}});
  }
  body_.add("grid", {{"items", items}});
}

void Page::add_widget(Html& parent, const std::string& name, const Json& data) {
  parent.add("widget", {{"name", name}, {"data", Html::json(data)}});
  widgets_.insert(name);
}

int64_t Page::script_bytes() { return std::ssize(page_file(plotly_file)); }

void Page::write(const fs::path& file) const {
  const Html head = live_ ? Html().add("refresh") : Html();
  const std::string frame =
      Html().fill(page_file("page.html"), {{"title", title_}, {"head", head}, {"links", links_}}).markup();
  const size_t head_end = frame.find("</head>");
  const size_t body_end = frame.find("</body>");
  // The large parts go straight to the file, since a run writes its page within its memory budget.
  OutputFile output(file);
  const auto embed = [&](std::string_view tag, std::string_view name) {
    output.write(fmt::format("<{}>", tag));
    output.write(page_file(name));
    output.write(fmt::format("</{}>\n", tag));
  };
  output.write(frame.substr(0, head_end));
  embed("style", "style.css");
  output.write(frame.substr(head_end, body_end - head_end));
  output.write(body_.markup());
  if (widgets_.contains("chart")) embed("script", plotly_file);
  if (!widgets_.empty()) embed("script", "ui.js");
  for (const std::string& name : widgets_) embed("script", name + ".js");
  output.write(frame.substr(body_end));
  output.commit();
}

}  // namespace lanner::report
