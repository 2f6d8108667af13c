#include "lanner/report/page.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "lanner/base/diagnostic.h"
#include "lanner/base/ownership.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {
namespace {

constexpr std::string_view plotly_file = "plotly.min.js";

std::string jpeg_url(const cv::Mat& rgb, int quality) {
  return "data:image/jpeg;base64," + absl::Base64Escape(encode_picture(".jpg", rgb, quality));
}

std::string section_id(const std::string& title) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(title), {{" ", "-"}});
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

void Page::subtitle(const std::string& text, const std::string& lead) {
  subtitle_.add("subtitle", {{"lead", lead}, {"text", text}});
}

void Page::section(const std::string& title, Place place) { sections_.push_back({title, place}); }

void Page::paragraph(const std::string& text, const std::string& lead) {
  body().add(lead.empty() ? "paragraph" : "lead-paragraph", {{"lead", lead}, {"text", Html::prose(text)}});
}

void Page::pointer(const std::string& section, const std::string& text) {
  body().add("pointer", {{"id", section_id(section)}, {"text", text}});
}

void Page::figures(const Figures& named) {
  Html stats;
  for (const auto& [name, value] : named) stats.add("stat", {{"name", name}, {"value", value}});
  body().add("stats", {{"stats", stats}});
}

void Page::table(const Table& rows, size_t text_columns, const char* style) {
  Html table;
  for (const std::vector<Cell>& row : rows) {
    Html cells;
    for (size_t column = 0; const auto& [text, shade] : row) {
      const char* cell = shade == 0 ? "cell" : "shaded-cell";
      cells.add(&row == rows.data() ? "header-cell" : cell,
                {{"text", text},
                 {"type", column++ < text_columns ? "text" : "number"},
                 {"tone", shade > 0 ? "good" : "bad"},
                 {"opacity", fmt::format("{:.2f}", 0.04 + std::abs(shade) / 2)}});
    }
    table.add("row", {{"cells", cells}});
  }
  body().add("table", {{"rows", table}, {"style", style}});
}

void Page::gallery(const std::vector<Picture>& pictures) {
  Html items;
  for (const auto& [url, caption] : pictures) items.add("picture", {{"url", url}, {"caption", caption}});
  body().add("gallery", {{"pictures", items}});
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
  body().add("charts", {{"items", items}});
}

void Page::add_widget(Html& parent, const std::string& name, const Json& data) {
  parent.add("widget", {{"name", name}, {"data", Html::json(data)}});
  widgets_.insert(name);
}

int64_t Page::script_bytes() { return std::ssize(page_file(plotly_file)); }

void Page::write(const fs::path& file) const {
  // The large parts go straight to the file, since a run writes its page within its memory budget.
  OutputFile output(file);
  const auto write_around = [&](const Html& frame, const std::vector<std::function<void()>>& contents) {
    constexpr std::string_view slot = "<slot></slot>";
    std::string_view rest = frame.markup();
    for (const auto& write_content : contents) {
      output.write(rest.substr(0, rest.find(slot)));
      rest.remove_prefix(rest.find(slot) + slot.size());
      write_content();
    }
    output.write(rest);
  };
  const auto write_sections = [&](Place place) {
    for (const Section& one : sections_) {
      if (one.place != place) continue;
      write_around(Html().add(one.place == Place::folded ? "folded-section" : "section",
                              {{"id", section_id(one.title)}, {"title", one.title}}),
                   {[&] { output.write(one.body.markup()); }});
    }
  };
  const auto embed = [&](std::string_view tag, std::string_view name) {
    output.write(fmt::format("<{}>", tag));
    output.write(page_file(name));
    output.write(fmt::format("</{}>\n", tag));
  };
  const auto write_scripts = [&] {
    if (widgets_.contains("chart")) embed("script", plotly_file);
    for (const char* name : {"ui.js", "figures.js", "viewer.js", "page.js"}) embed("script", name);
    for (const std::string& name : widgets_) embed("script", name + ".js");
  };
  Html links;
  for (const Section& one : sections_) {
    if (one.place == Place::whole) links.add("link", {{"id", section_id(one.title)}, {"title", one.title}});
  }
  write_around(Html().fill(page_file("page.html"), {{"title", title_},
                                                    {"subtitle", subtitle_},
                                                    {"state", live_ ? "live" : "final"},
                                                    {"links", links},
                                                    {"opening", opening_}}),
               {[&] { embed("style", "style.css"); }, [&] { write_sections(Place::left); },
                [&] { write_sections(Place::right); },
                [&] {
                  write_sections(Place::whole);
                  write_sections(Place::folded);
                },
                write_scripts});
  output.commit();
}

}  // namespace lanner::report
