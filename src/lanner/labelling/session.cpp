#include "lanner/labelling/session.h"

#include <fmt/format.h>

#include <cstring>

#include "lanner/dataset/input/text.h"
#include "lanner/dataset/training_data.h"
#include "lanner/geometry/polygon.h"
#include "lanner/imaging/draw.h"
#include "lanner/labelling/page_objects.h"
#include "lanner/report/html.h"

namespace lanner {
namespace {

Answer json_answer(const Json& json) { return {json_text(json, -1)}; }

Answer not_found() {
  return refusal(404,
                 {.code = "bad-request", .message = "there is nothing at this address", .help = "reload the page"});
}

Answer page_file_answer(const std::string& name) {
  const fs::path suffix = fs::path(name).extension();
  const char* type = suffix == ".js" ? "text/javascript" : suffix == ".css" ? "text/css" : "text/html";
  try {
    return {std::string(report::page_file(name)), fmt::format("{}; charset=utf-8", type)};
  } catch (const std::logic_error&) {
    return not_found();
  }
}

/// Its own bytes where a browser shows those as Lanner decodes them.
Answer image_answer(const ImageFile& image, PixelRange range) {
  constexpr double most_side = 16'000;
  constexpr double most_pixels = 64e6;
  const double long_side = std::max(image.size.width, image.size.height);
  const double scale =
      std::min({1.0, most_side / long_side, std::sqrt(most_pixels / static_cast<double>(pixel_count(image.size)))});
  const Encoding& encoding = image.encoding;
  if (scale == 1 && image.orientation == 1 && encoding.sample_bytes == 1 && encoding.channels % 2 == 1 &&
      (encoding.codec == Codec::jpeg || encoding.codec == Codec::png))
    return {read_file(image.path), encoding.codec == Codec::png ? "image/png" : "image/jpeg"};
  return {encode_picture(".jpg", picture_of(image, range, scale * long_side)), "image/jpeg"};
}

int64_t whole_number(const std::string& text) { return parse_integer(text).value_or(-1); }

Json box_json(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }

}  // namespace

Session::Session(Project& project, const LabelOptions& options, const Observer& observer)
    : project_(project),
      queue_(project, options.seed, observer),
      assistant_(project, queue_, options, observer),
      click_tool_(options.resources, observer),
      final_run_(options, [this](bool is_busy) { assistant_.rest(is_busy); }) {}

Answer Session::answer(const Request& request) {
  const std::vector<std::string>& path = request.path;
  if (request.method == "GET" && path.empty()) return page_file_answer("label.html");
  const auto is = [&](const char* method, const char* name, size_t length = 1) {
    return request.method == method && path.size() == length && path[0] == name;
  };
  if (request.method == "GET" && path.size() == 1 && path[0].starts_with("label")) return page_file_answer(path[0]);
  if (is("POST", "next")) return json_answer(next(request.body));
  if (is("GET", "pictures")) return json_answer(listing(request.query));
  if (path.size() > 1 && path[0] == "pictures") return answer_for_picture(request, whole_number(path[1]));
  if (is("POST", "classes")) {
    change_class(std::nullopt, request.body);
  } else if (is("PUT", "classes", 2)) {
    change_class(whole_number(path[1]), request.body);
  } else if (is("POST", "train")) {
    final_run_.start();
  } else if (!is("GET", "state")) {
    return not_found();
  }
  return json_answer(state_json());
}

Answer Session::answer_for_picture(const Request& request, PictureId id) {
  constexpr double thumbnail_long_side = 384;
  if (!project_.pictures().contains(id) || request.path.size() > 3) return not_found();
  const std::string route = request.method + (request.path.size() == 3 ? " " + request.path[2] : "");
  if (route == "PUT") return save(id, request.body);
  if (route == "POST outline") return json_answer(outline(id, request.body));
  if (route == "GET image") return image_answer(image_of(id), project_.pixel_range());
  if (route == "GET thumbnail") {
    return {encode_picture(".jpg", picture_of(image_of(id), project_.pixel_range(), thumbnail_long_side), 80),
            "image/jpeg"};
  }
  if (route != "GET") return not_found();
  Queue::Lock lock(project_.mutex);
  return json_answer(picture_json(id, lock));
}

Json Session::state_json() const {
  Json state{{"folder", project_.folder().string()},
             {"outliner", click_tool_.state_json()},
             {"final", final_run_.state_json()}};
  const std::scoped_lock lock(project_.mutex);
  std::vector<int64_t> objects(project_.classes().size());
  constexpr size_t enough_for_the_task = 200;
  Dataset sample{.classes = project_.classes(), .splits = {{"train"}}};
  int64_t confirmed = 0, validation = 0, drafts = 0, suspects = 0;
  for (const auto& [id, picture] : project_.pictures()) {
    if (!picture.is_touched()) continue;
    suspects += picture.remarks.empty() ? 0 : 1;
    ++(picture.is_confirmed() ? confirmed : drafts);
    validation += picture.is_confirmed() && picture.split == "val" ? 1 : 0;
    for (const Instance& object : picture.objects) objects[object.class_index] += picture.is_confirmed() ? 1 : 0;
    if (sample.splits[0].images.size() < enough_for_the_task && !picture.objects.empty())
      sample.splits[0].images.push_back({{.size = picture.size}, picture.objects});
  }
  state["task"] = task_names.at(static_cast<size_t>(task_of(sample)));
  state["classes"] = Json::array();
  for (const Class& one : project_.classes()) {
    state["classes"].push_back(class_json(one));
    state["classes"].back()["count"] = objects[one.id];
  }
  state["counts"] = {{"pictures", project_.pictures().size()},
                     {"confirmed", confirmed},
                     {"validation", validation},
                     {"drafts", drafts},
                     {"suspects", suspects}};
  state["model"] = assistant_.state_json();
  state["change"] = project_.changes();
  return state;
}

Json Session::picture_json(PictureId id, Queue::Lock& lock) {
  const Picture& picture = project_.pictures().at(id);
  const std::shared_ptr<Candidate> candidate = picture.is_touched() ? nullptr : queue_.candidate(id, lock);
  if (candidate && !picture.is_touched()) assistant_.await_drafts(*candidate, lock);
  const Size size = candidate ? candidate->examined.image.file.size : picture.size;
  Json suspects = Json::array();
  for (const Remark& remark : picture.remarks)
    suspects.push_back(
        {{"box", box_json(remark.box)}, {"class", or_null(remark.class_index)}, {"reason", remark.reason}});
  return {{"id", id},
          {"name", picture.name},
          {"width", size.width},
          {"height", size.height},
          {"revision", picture.revision},
          {"status", picture.status_name()},
          {"split", picture.split},
          {"objects", objects_json(picture.is_touched() ? picture.objects : candidate->drafted.objects)},
          {"suspects", suspects}};
}

Json Session::next(const Json& body) {
  const auto tab = body.at("tab").get<std::string>();
  Queue::Lock lock(project_.mutex);
  if (const Json skipped = body.value("skip", Json()); !skipped.is_null()) queue_.put_off(skipped.get<PictureId>());
  const std::optional<PictureId> id = queue_.next(tab, lock);
  return id ? picture_json(*id, lock) : Json();
}

Json Session::listing(const std::map<std::string, std::string>& query) const {
  constexpr int64_t most = 500;
  const auto given = [&](const char* key, const char* otherwise) -> std::string {
    return query.contains(key) ? query.at(key) : otherwise;
  };
  const std::string status = given("status", "confirmed");
  const std::scoped_lock lock(project_.mutex);
  std::vector<const Picture*> all;
  for (const auto& [id, picture] : project_.pictures()) {
    const bool is_suspect_too = picture.is_touched() && status == (picture.is_confirmed() ? "confirmed" : "draft");
    if (is_suspect_too || picture.status_name() == status) all.push_back(&picture);
  }
  std::ranges::sort(all, [](const Picture* a, const Picture* b) {
    if (a->saved_at != b->saved_at) return a->saved_at > b->saved_at;
    const int order = ::strverscmp(a->name.c_str(), b->name.c_str());
    return order != 0 ? order < 0 : a->id < b->id;
  });
  const int64_t first = std::clamp<int64_t>(whole_number(given("offset", "0")), 0, std::ssize(all));
  const int64_t count =
      std::clamp<int64_t>(whole_number(given("limit", "60")), 0, std::min(most, std::ssize(all) - first));
  Json rows = Json::array();
  for (const Picture* one : std::span(all).subspan(first, count))
    rows.push_back(
        {{"id", one->id}, {"name", one->name}, {"status", one->status_name()}, {"count", one->objects.size()}});
  return {{"total", all.size()}, {"pictures", rows}};
}

Answer Session::save(PictureId id, const Json& body) {
  const bool confirms = body.at("confirmed").get<bool>();
  Queue::Lock lock(project_.mutex);
  const Picture& picture = project_.pictures().at(id);
  const std::shared_ptr<Candidate> candidate = picture.is_touched() ? nullptr : queue_.candidate(id, lock);
  if (body.at("revision") != picture.revision) {
    return refusal(409,
                   {.code = "changed-elsewhere",
                    .message = fmt::format("{} has been changed in another tab", picture.name),
                    .help = "choose which labels to keep"},
                   {{"picture", picture_json(id, lock)}});
  }
  const Size size = candidate ? candidate->examined.image.file.size : picture.size;
  project_.save(id, objects_from(body.at("objects"), project_.classes(), size), confirms,
                candidate ? &candidate->examined : nullptr);
  queue_.note_saved(id);
  return json_answer({{"revision", picture.revision}, {"status", picture.status_name()}});
}

ImageFile Session::image_of(PictureId id) const {
  Queue::Lock lock(project_.mutex);
  const fs::path file = project_.file_of(project_.pictures().at(id));
  lock.unlock();
  return inspect_image(file);
}

Json Session::outline(PictureId id, const Json& body) {
  constexpr size_t most_clicks = 100;
  const ImageFile image = image_of(id);
  Prompt prompt;
  if (const Json box = body.value("box", Json()); !box.is_null()) prompt.box = box_within(box, image.size);
  if (prompt.box && prompt.box->area() <= 0) throw std::invalid_argument("the box lies outside the picture");
  for (const Json& click : body.value("clicks", Json::array())) {
    const Box place = box_within({click.at(0), click.at(1), click.at(0), click.at(1)}, image.size);
    prompt.clicks.push_back({{place.x1, place.y1}, click.at(2) != 0 && click.at(2) != false});
  }
  if (prompt.clicks.size() > most_clicks) throw std::invalid_argument("an outline takes at most 100 clicks");
  const Polygons parts = click_tool_.outline(id, image, project_.pixel_range(), prompt);
  if (parts.empty()) return {{"box", nullptr}, {"outline", nullptr}};
  return {{"box", box_json(polygons_bounds(parts))}, {"outline", parts}};
}

void Session::change_class(std::optional<size_t> index, const Json& body) {
  const std::scoped_lock lock(project_.mutex);
  const std::vector<Class>& classes = project_.classes();
  if (index && *index >= classes.size()) throw std::invalid_argument("there is no such class");
  Class own = index ? classes[*index] : Class();
  if (!index || body.contains("name")) own.name = checked_name(body.at("name").get<std::string>());
  if (body.contains("points"))
    own.skeleton = with_points(own.skeleton.get(), body["points"].get<std::vector<std::string>>());
  project_.set_class(index.value_or(classes.size()), std::move(own));
}

}  // namespace lanner
