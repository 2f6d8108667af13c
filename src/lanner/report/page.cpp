#include "lanner/report/page.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <cmath>

#include "lanner/base/diagnostic.h"
#include "lanner/base/ownership.h"
#include "lanner/imaging/draw.h"

// Plotly's script, as it is on the machine that builds Lanner.
asm(".pushsection .rodata\n"
    "lanner_plotly: .incbin \"" LANNER_PLOTLY_SCRIPT
    "\"\n"
    "lanner_plotly_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char lanner_plotly;
extern "C" [[gnu::visibility("hidden")]] const char lanner_plotly_end;

namespace lanner::report {
namespace {

constexpr std::string_view style = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 1180px; margin: 0 auto; padding: 16px 24px 80px; overflow-wrap: anywhere }
h1 { margin-bottom: 4px } h2 { margin-top: 44px; border-bottom: 1px solid #d8dde6 }
nav a { margin-right: 18px; color: #1a5fb4; text-decoration: none; display: inline-block }
p { max-width: 860px } pre { background: #f4f6f9; padding: 10px 14px; white-space: pre-wrap }
.figures { display: flex; flex-wrap: wrap; gap: 12px; margin: 20px 0 }
.figures div { background: #f4f6f9; padding: 10px 18px; border-radius: 6px } .figures b { display: block; font-size: 24px }
.grid { display: grid; gap: 16px; grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)) }
.gallery { grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)) }
.plot { height: 320px } figure { margin: 0 } img { max-width: 100%; max-height: 420px } figcaption { font-size: 13px; color: #555f70 }
.table { overflow-x: auto; margin: 12px 0 } table { border-collapse: collapse; overflow-wrap: normal }
th, td { padding: 3px 12px; border-bottom: 1px solid #e6e9ef; text-align: right; font-variant-numeric: tabular-nums }
.text { text-align: left }
.bar { display: flex; flex-wrap: wrap; gap: 10px; align-items: center; padding: 10px 0; position: sticky; top: 0; background: #fff }
.bar select, .bar button { font: inherit; max-width: 260px } svg.marked { width: 100%; max-height: 440px; display: block }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 8px } .card { padding: 8px; border: 3px solid #e6e9ef; border-radius: 6px }
.card.current { border-color: #1a5fb4 } .card.accepted { background: #dcf3e6 } .card.rejected { background: #fbe3e4 }
)";

constexpr std::string_view drawing = R"(
JSON.parse(document.getElementById("plots").textContent).forEach((plot, index) =>
  Plotly.newPlot("plot" + index, plot.data, plot.layout, {displayModeBar: false, responsive: true}));
)";

/// `figureOf` draws boxes over a picture of the part `view` of an image. Both are x, y, width and height.
constexpr std::string_view widget_tools = R"(
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
function figureOf(picture, [x, y, width, height], boxes, caption) {
  const shape = (tag, attributes, ...children) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };
  const rectangles = boxes.map(({box, colour, title}) => shape("rect",
    {x: box[0], y: box[1], width: box[2], height: box[3], fill: "transparent", stroke: colour, "stroke-width": 2, "vector-effect": "non-scaling-stroke"},
    shape("title", {}, title)));
  return make("figure", {},
    shape("svg", {class: "marked", viewBox: [x, y, width, height].join(" ")},
      shape("svg", {x, y, width, height, viewBox: [x, y, width, height].join(" ")},
        shape("image", {href: picture, x, y, width, height, preserveAspectRatio: "none"}), ...rectangles)),
    make("figcaption", {}, caption));
}
)";

/// Also for Plotly's labels, which take some tags. Bytes that are not UTF-8 become U+FFFD.
std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : Json::parse(json_text(text)).get<std::string>()) {
    const size_t special = std::string_view("&<>\"").find(letter);
    safe += special == std::string_view::npos ? std::string(1, letter)
                                              : std::array{"&amp;", "&lt;", "&gt;", "&#34;"}.at(special);
  }
  return safe;
}

std::string base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  ::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
  return text;
}

Json plot_of(const Chart& chart) {
  Json data = Json::array();
  for (const Series& series : chart.series) {
    if (series.x.empty()) continue;
    data.push_back({{"name", escaped(series.name)},
                    {"x", series.x},
                    {"y", series.y},
                    {"mode", series.x.size() < 30 && !series.dashed ? "lines+markers" : "lines"},
                    {"line", {{"width", 1.6}, {"dash", series.dashed ? "dot" : "solid"}}}});
  }
  Json layout{{"title", {{"text", escaped(chart.title)}, {"x", 0.02}, {"font", {{"size", 15}}}}},
              {"margin", {{"l", 56}, {"r", 10}, {"t", 40}, {"b", 44}}},
              {"showlegend", true},
              {"xaxis", {{"title", {{"text", escaped(chart.x_label)}}}, {"rangemode", "tozero"}}},
              {"yaxis", {{"rangemode", "tozero"}, {"exponentformat", "none"}}}};
  if (chart.up_to_one) layout["yaxis"]["range"] = {0, 1.02};
  return {{"data", data}, {"layout", layout}};
}

}  // namespace

Picture picture_for_page(const cv::Mat& rgb, std::string caption) {
  return {encode_picture(".jpg", rgb, 82), std::move(caption)};
}

std::string picture_address(cv::Mat rgb, int64_t most_bytes) {
  while (true) {
    std::string address = "data:image/jpeg;base64," + base64(encode_picture(".jpg", rgb, 70));
    const int side = std::max(rgb.cols, rgb.rows);
    if (std::ssize(address) <= most_bytes || side <= 32) return address;
    rgb = with_long_side(
        rgb, side * std::min(0.9, std::sqrt(static_cast<double>(most_bytes) / static_cast<double>(address.size()))));
  }
}

void require_page_name(const fs::path& file, std::string_view option) {
  if (file.empty()) return;
  if (file.extension() == ".html" || file.extension() == ".htm") return require_replaceable(file);
  fail(Failure::usage, "bad-value", fmt::format("{} cannot be \"{}\"", option, file.string()),
       "give a file whose name ends in .html");
}

Page::Page(const std::string& title, bool live)
    : head_(fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
{}<meta name="format-version" content="1"><title>{}</title><style>{}</style></head>
<body><h1>{}</h1>
)",
                        live ? R"(<meta http-equiv="refresh" content="60">)" : "", escaped(title), style,
                        escaped(title))) {}

void Page::section(const std::string& title) {
  contents_ += fmt::format(R"(<a href="#part{}">{}</a>)", ++sections_, escaped(title));
  body_ += fmt::format("<h2 id=\"part{}\">{}</h2>\n", sections_, escaped(title));
}

void Page::heading(const std::string& title) { body_ += fmt::format("<h3>{}</h3>\n", escaped(title)); }

void Page::paragraph(const std::string& text, const std::string& lead) {
  body_ += fmt::format("<p>{}{}</p>\n", lead.empty() ? "" : fmt::format("<b>{}</b> ", escaped(lead)), escaped(text));
}

void Page::preformatted(const std::string& text) { body_ += fmt::format("<pre>{}</pre>\n", escaped(text)); }

void Page::figures(const Figures& named) {
  body_ += R"(<div class="figures">)";
  for (const auto& [name, figure] : named)
    body_ += fmt::format("<div><b>{}</b>{}</div>", escaped(figure), escaped(name));
  body_ += "</div>\n";
}

void Page::table(const Table& rows, size_t text_columns) {
  body_ += R"(<div class="table"><table>)";
  for (const std::vector<Cell>& row : rows) {
    body_ += "<tr>";
    for (size_t column = 0; const auto& [text, shade] : row) {
      const std::string colour =
          shade == 0 ? ""
                     : fmt::format(R"x( style="background: rgba({}, {:.2f})")x",
                                   shade > 0 ? "38, 162, 105" : "224, 27, 36", 0.08 + std::abs(shade) / 2);
      body_ += fmt::format("<{0}{1}{2}>{3}</{0}>", &row == rows.data() ? "th" : "td",
                           column++ < text_columns ? R"( class="text")" : "", colour, escaped(text));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::gallery(const std::vector<Picture>& pictures) {
  body_ += R"(<div class="grid gallery">)";
  for (const auto& [jpeg, caption] : pictures) {
    body_ += fmt::format(
        "<figure><img alt=\"{1}\" src=\"data:image/jpeg;base64,{0}\"><figcaption>{1}</figcaption></figure>\n",
        base64(jpeg), escaped(caption));
  }
  body_ += "</div>\n";
}

void Page::charts(const std::vector<Chart>& charts) {
  body_ += R"(<div class="grid">)";
  for (const Chart& chart : charts) {
    Json plot = plot_of(chart);
    if (plot["data"].empty()) continue;
    body_ += fmt::format(R"(<div class="plot" id="plot{}"></div>)", plots_.size());
    plots_.push_back(std::move(plot));
  }
  body_ += "</div>\n";
}

void Page::widget(const Json& data, std::string_view script) {
  if (widgets_++ == 0) body_ += fmt::format("<script>{}</script>", widget_tools);
  body_ += fmt::format(R"(<div id="widget{0}"></div><script type="application/json" id="data{0}">)", widgets_);
  for (const char letter : json_text(data, -1)) letter == '<' ? body_ += "\\u003c" : body_ += letter;
  body_ += fmt::format(
      R"x(</script><script>((root, data) => {{{1}}})(document.getElementById("widget{0}"), JSON.parse(document.getElementById("data{0}").textContent))</script>)x",
      widgets_, script);
}

int64_t Page::script_bytes() { return &lanner_plotly_end - &lanner_plotly; }

void Page::write(const fs::path& file) const {
  OutputFile output(file);
  output.write(fmt::format("{}<nav>{}</nav>\n{}", head_, contents_, body_));
  if (!plots_.empty()) {
    output.write(fmt::format(R"(<script type="application/json" id="plots">{}</script><script id="plotly">)",
                             json_text(plots_, -1)));
    output.write({&lanner_plotly, &lanner_plotly_end});
    output.write(fmt::format(R"(</script><script id="drawing">{}</script>)", drawing));
  }
  output.write("</body></html>\n");
  output.commit();
}

}  // namespace lanner::report
