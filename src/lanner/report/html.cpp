#include "lanner/report/html.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/args.h>

namespace lanner::report {
namespace {

/// The length of the option, or of the words in backticks, at the start of the text; 0 if there is neither.
size_t code_length(std::string_view text) {
  if (text.size() > 2 && text.starts_with("--") && absl::ascii_islower(text[2]))
    return std::min(text.size(), text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz0123456789"));
  const size_t end = text.starts_with('`') ? text.find('`', 1) : std::string_view::npos;
  return end == std::string_view::npos || end == 1 ? 0 : end + 1;
}

}  // namespace

Html::Html(const std::string& text)
    : markup_(absl::StrReplaceAll(Json::parse(json_text(text)).get<std::string>(),
                                  {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&#34;"}})) {}

Html Html::prose(std::string_view text) {
  Html html;
  for (size_t at = 0; at < text.size();) {
    // Within a word, as in a file's name, they are only characters.
    const size_t length = at == 0 || text[at - 1] == ' ' || text[at - 1] == '(' ? code_length(text.substr(at)) : 0;
    if (length == 0) {
      ++at;
      continue;
    }
    const size_t ticks = text[at] == '`' ? 1 : 0;
    html.markup_ += Html(std::string(text.substr(0, at))).markup_;
    html.add("code", {{"text", std::string(text.substr(at + ticks, length - 2 * ticks))}});
    text.remove_prefix(at + length);
    at = 0;
  }
  html.markup_ += Html(std::string(text)).markup_;
  return html;
}

Html Html::json(const Json& data) {
  Html html;
  html.markup_ = absl::StrReplaceAll(json_text(data, -1), {{"<", "\\u003c"}});
  return html;
}

Html& Html::add(std::string_view id, Fields fields) {
  const std::string opening = fmt::format("<template id=\"{}\">", id);
  const std::string_view all = page_file("templates.html");
  const std::string_view rest = all.substr(all.find(opening)).substr(opening.size());  // throws if there is none
  return fill(rest.substr(0, rest.find("</template>")), fields);
}

Html& Html::fill(std::string_view source, Fields fields) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const auto& [name, value] : fields) arguments.push_back(fmt::arg(name, std::string_view(value.markup_)));
  fmt::vformat_to(std::back_inserter(markup_), source, arguments);
  return *this;
}

}  // namespace lanner::report
