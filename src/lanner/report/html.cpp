#include "lanner/report/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/args.h>

namespace lanner::report {

Html::Html(const std::string& text)
    : markup_(absl::StrReplaceAll(Json::parse(json_text(text)).get<std::string>(),
                                  {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&#34;"}})) {}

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
