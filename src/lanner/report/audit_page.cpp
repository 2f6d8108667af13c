#include "lanner/report/audit_page.h"

#include <fmt/format.h>

#include <map>

#include "lanner/base/units.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {
namespace {

constexpr std::string_view audit_script = R"(
const suspects = data.audit.suspects, drawn = [...data.pictures.keys()], size = 12;
const choice = (any, names) => make("select", {onchange: event => { event.target.blur(); filter(); }},
  make("option", {value: ""}, any), ...names.map(name => make("option", {value: name}, name)));
const kind = choice("any kind", data.kinds), name = choice("any class", data.classes);
const place = make("span"), grid = make("div", {className: "grid"});
let shown = drawn, current = 0;
// A browser may refuse its storage to a file. Decisions then last until the page is closed.
try {
  for (const [index, accepted] of JSON.parse(localStorage.getItem(data.key) ?? "[]")) suspects[index].accepted = accepted;
} catch {}
function filter() {
  shown = drawn.filter(index => (!kind.value || suspects[index].kind == kind.value) &&
    (!name.value || [suspects[index].class, suspects[index].suggested_class].includes(name.value)));
  go(0, false);
}
function card(index, at) {
  const one = suspects[index], {picture, view, others} = data.pictures[index];
  const around = others.map(([title, ...box]) => ({box, title, colour: "#ffffff80"}));
  const side = (box, colour, caption) => figureOf(picture, view, box ? [...around, {box, colour, title: caption}] : around, caption);
  const verdict = one.accepted === undefined ? "" : one.accepted ? "accepted" : "rejected";
  const button = (words, accepted) => make("button", {onclick: event => { event.stopPropagation(); current = at; decide(accepted); }}, words);
  return make("div", {className: `card ${verdict} ${at == current ? "current" : ""}`, onclick: () => go(at, false)},
    make("div", {}, make("b", {}, `${index + 1}. ${one.kind}`), ` ${one.score.toFixed(2)} · ${one.image}`),
    make("div", {className: "pair"},
      one.kind == "missing" ? side(null, "", "now: no label") : side(one.bbox, "#e01b24", `now: ${one.class}`),
      one.kind == "spurious" ? side(null, "", "suggested: no label") : side(one.suggested_bbox, "#2ec27e", `suggested: ${one.suggested_class}`)),
    button("Accept", true), " ", button("Reject", false), ` ${verdict}`);
}
function go(to, scrolls = true) {
  current = Math.max(0, Math.min(to, shown.length - 1));
  const first = current - current % size, judged = suspects.filter(one => "accepted" in one);
  grid.replaceChildren(...shown.slice(first, first + size).map((index, at) => card(index, first + at)));
  place.textContent = `${shown.length ? current + 1 : 0} of ${shown.length}; ${judged.length} judged, ${judged.filter(one => one.accepted).length} accepted`;
  if (scrolls) grid.querySelector(".current")?.scrollIntoView({block: "center"});
}
function decide(accepted) {
  if (!shown.length) return;
  if (accepted === undefined) delete suspects[shown[current]].accepted; else suspects[shown[current]].accepted = accepted;
  try {
    localStorage.setItem(data.key, JSON.stringify(drawn.filter(index => "accepted" in suspects[index]).map(index => [index, suspects[index].accepted])));
  } catch {}
  go(accepted === undefined ? current : current + 1);
}
function save() {
  const href = URL.createObjectURL(new Blob([JSON.stringify(data.audit, null, 1)], {type: "application/json"}));
  make("a", {href, download: "decisions.json"}).click();
}
const keys = {a: () => decide(true), r: () => decide(false), u: () => decide(), s: save,
  arrowright: () => go(current + 1), j: () => go(current + 1), arrowleft: () => go(current - 1), k: () => go(current - 1)};
document.addEventListener("keydown", event => {
  const act = keys[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName == "SELECT") return;
  event.preventDefault();
  act();
});
root.append(make("div", {className: "bar"}, kind, name, make("button", {onclick: () => go(current - size)}, "Previous"),
  make("button", {onclick: () => go(current + size)}, "Next"), make("button", {onclick: save}, "Save decisions.json"), place), grid);
go(0, false);
)";

/// The suspect with as much again around it, in whole pixels.
Box view_of(const Suspect& suspect) {
  const Box& a = suspect.box;
  const Box& b = suspect.kind == Suspect::Kind::spurious ? a : suspect.suggested_box;
  const Box both{std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
  const float reach = std::max({both.width(), both.height(), 32.0F});
  const float x = (both.x1 + both.x2) / 2;
  const float y = (both.y1 + both.y2) / 2;
  return clip(Box{std::floor(x - reach), std::floor(y - reach), std::ceil(x + reach), std::ceil(y + reach)},
              suspect.image->file.size);
}

Json picture_json(const Suspect& suspect, const Dataset& dataset, const cv::Mat& whole, int64_t most_bytes) {
  constexpr int longest_side = 288;
  const Box view = view_of(suspect);
  const cv::Mat part = whole(cv::Rect(cv::Point2f(view.x1, view.y1), cv::Point2f(view.x2, view.y2)));
  Json others = Json::array();
  for (const Instance& object : suspect.image->objects) {
    const Box& box = object.box;
    if (intersection_area(box, view) == 0 || (box == suspect.box && object.class_index == suspect.class_index) ||
        others.size() == 50)
      continue;
    others.push_back({dataset.classes[object.class_index].name, std::lround(box.x1), std::lround(box.y1),
                      std::lround(box.width()), std::lround(box.height())});
  }
  return {{"picture",
           picture_address(with_long_side(part, std::min(longest_side, std::max(part.cols, part.rows))), most_bytes)},
          {"view", {view.x1, view.y1, view.width(), view.height()}},
          {"others", std::move(others)}};
}

}  // namespace

void add_suspects(Page& page, const Dataset& dataset, std::span<const Suspect> suspects, const Json& document) {
  page.section("Suspects");
  if (suspects.empty()) return page.paragraph("No label looks wrong.");
  const size_t count = std::min(suspects.size(), most_drawn_suspects);
  std::map<const LabelledImage*, std::vector<size_t>> by_image;
  for (size_t i = 0; i < count; ++i) by_image[suspects[i].image].push_back(i);
  std::vector<Json> pictures(count);
  for (const auto& [image, indices] : by_image) {
    const cv::Mat whole = decode_image(image->file, dataset.pixel_range);
    for (const size_t i : indices)
      pictures[i] = picture_json(suspects[i], dataset, whole, 24 * mebibyte / static_cast<int64_t>(count));
  }
  std::vector<std::string> names;
  for (const Class& one : dataset.classes) names.push_back(one.name);
  page.paragraph(fmt::format(
      "The most probable come first{}. A accepts a suggestion, R rejects it and U undoes that. The arrow keys move, "
      "and S saves decisions.json. White boxes are the other labels.",
      count < suspects.size() ? fmt::format(", and the first {} are drawn", format_count(static_cast<int64_t>(count)))
                              : ""));
  page.widget({{"key", "lanner audit " + sha256(json_text(document, -1))},
               {"kinds", Suspect::kind_names},
               {"classes", names},
               {"audit", document},
               {"pictures", pictures}},
              audit_script);
}

}  // namespace lanner::report
