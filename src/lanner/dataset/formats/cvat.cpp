#include <fmt/format.h>
#include <opencv2/core.hpp>

#include <cmath>
#include <cstring>
#include <numbers>

#include "lanner/dataset/formats/cvat_skeletons.h"
#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/input/xml.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

std::optional<double> number_at(pugi::xml_node node, const char* name) {
  return parse_number(trim(node.attribute(name).value()));
}
float coordinate_at(pugi::xml_node node, const char* name) {
  return static_cast<float>(number_at(node, name).value_or(NAN));
}

/// The runs go row by row through the mask's own box, and start with background. Nothing where they do not fit it.
std::optional<Rle> read_cvat_mask(pugi::xml_node node, Size image, const fs::path& file) {
  const Size size = declared_size(number_at(node, "width"), number_at(node, "height"));
  const cv::Point2f corner(coordinate_at(node, "left"), coordinate_at(node, "top"));
  if (size == Size{} || image == Size{} || !(cv::norm(corner) < limits::side_pixels)) return std::nullopt;
  limits::require_within(pixel_count(size), limits::mask_pixels, "pixels in a mask", file);
  cv::Mat bitmap(size.height, size.width, CV_8U, cv::Scalar(0));
  int64_t filled = 0;
  bool inside = false;
  for (const std::string_view field : split_fields(node.attribute("rle").value(), ", \t\r\n")) {
    const int64_t run = parse_integer(field).value_or(-1);
    if (run < 0 || run > pixel_count(size) - filled) return std::nullopt;
    if (std::exchange(inside, !inside)) std::fill_n(bitmap.data + filled, run, 1);
    filled += run;
  }
  return filled == pixel_count(size) ? std::optional(rle_from_bitmap(bitmap, corner, image)) : std::nullopt;
}

class CvatFile {
 public:
  CvatFile(Reader& reader, const fs::path& file) : reader_(reader), file_(file), xml_(file, limits::list_file_bytes) {}

  /// Gives whether it has tracks.
  bool read() {
    const pugi::xml_node root = child(xml_.top(), "annotations");
    read_settings(child(root, "meta"));
    if (reader_.keeps_points()) skeletons_ = cvat_skeletons_in(child(root, "meta"), file_, reader_.findings);
    has_masks_ = !root.select_node("track/mask").node().empty();
    for (const pugi::xml_node node : root.children()) {
      const std::string tag = tag_of(node);
      if (tag == "image") read_image(node);
      if (tag == "track") read_track(node);
      if (!is_one_of(tag, {"", "image", "track", "meta"}))
        reader_.note_field(reader_.record_in(file_), xml_.line_of(node), tag, "...");
    }
    for (auto& [key, frame] : frames_) finish(frame);
    return !frames_.empty();
  }

 private:
  struct Frame {
    ImageRecord record;
    std::optional<ShapeGroups> groups;
    std::vector<DrawnPoint> points;
    std::vector<std::pair<pugi::xml_node, pugi::xml_node>> skeletons;  ///< each with what has its class and group
  };

  struct CvatTask {
    std::string subset;
    std::optional<Size> size;
    bool is_of_pictures = false;  ///< and not of a video
    std::optional<int64_t> frame_count;
    int64_t first_frame = 0;
    int64_t frame_step = 1;
  };

  void read_settings(pugi::xml_node meta) {
    for (const pugi::xpath_node& name :
         meta.select_nodes("*/labels/label[not(parent) and not(type='tag' or type='points' or type='polyline' or "
                           "type='skeleton' or type='cuboid')]/name")) {
      if (!trim(text_of(name.node())).empty()) reader_.labels.class_named(text_of(name.node()));
    }
    for (const pugi::xpath_node& found : meta.select_nodes("task | job | project/tasks/task")) {
      const pugi::xml_node node = found.node();
      const pugi::xml_node size =
          child(node, "original_size") ? child(node, "original_size") : child(meta, "original_size");
      CvatTask task{text_of(child(node, "subset"))};
      if (size) task.size = declared_size(number_in(size, "width"), number_in(size, "height"));
      task.is_of_pictures = trim(text_of(child(node, "mode"))) == "annotation";
      task.frame_count = parse_integer(trim(text_of(child(node, "size"))));
      const auto count_in = [](std::string_view text, int64_t least) {
        return std::clamp<int64_t>(parse_integer(trim(text)).value_or(least), least, INT32_MAX);
      };
      task.first_frame = count_in(text_of(child(node, "start_frame")), 0);
      const std::string filter = text_of(child(node, "frame_filter"));  // such as step=5
      task.frame_step = count_in(filter.substr(filter.find('=') + 1), 1);
      tasks_[text_of(child(node, "id"))] = task;
      reader_.note_field(reader_.record_in(file_), -1, "flipped", text_of(child(node, "flipped")));
    }
  }

  CvatTask task_of(pugi::xml_node node) const {
    const auto found = tasks_.size() == 1 ? tasks_.begin() : tasks_.find(node.attribute("task_id").value());
    CvatTask task = found != tasks_.end() ? found->second : CvatTask{};
    task.subset = node.attribute("subset").as_string(task.subset.c_str());
    return task;
  }

  /// A project keeps each subset's pictures in a folder of that name.
  ImageRecord record_for(const std::string& name, const CvatTask& task) const {
    ImageRecord record = reader_.record_in(file_);
    const std::string folder = "images/" + task.subset;
    const bool has_folder = !task.subset.empty() && reader_.source.folders.resolve(file_.parent_path(), folder);
    record.image.path = has_folder ? fmt::format("{}/{}", folder, name) : name;
    if (!take_split(record, "subset", task.subset) && fold(task.subset) != "default")
      reader_.note_field(record, -1, "subset", task.subset);
    return record;
  }

  /// A task's pictures, one for each frame, where they are not called after their frames. Empty where they are, or
  /// where there are none. CVAT orders pictures by name unless it is told otherwise, and the file does not say if it
  /// was.
  std::vector<fs::path> pictures_in_order(const CvatTask& task) {
    Source& source = reader_.source;
    if (source.options.edition == Edition::first || source.options.labels_only) return {};
    std::optional<fs::path> folder;
    for (const std::string& name : {"images/" + task.subset, std::string("images"), std::string(".")}) {
      if (!folder) folder = source.folders.resolve(file_.parent_path(), name);
    }
    std::vector<fs::path> pictures =
        ImageFinder(source.folders, source.options.images.empty() && folder ? *folder : source.image_root).all();
    std::ranges::sort(pictures, [&](const fs::path& a, const fs::path& b) {
      return task.is_of_pictures ? a.native() < b.native() : ::strverscmp(a.c_str(), b.c_str()) < 0;
    });
    const auto subset_of = [](const CvatTask& own) { return own.subset.empty() ? "default" : own.subset; };
    const bool shares_folder =
        std::ranges::count(tasks_, subset_of(task), [&](const auto& entry) { return subset_of(entry.second); }) > 1;
    const bool is_whole = !shares_folder && std::ssize(pictures) == task.frame_count.value_or(std::ssize(pictures));
    if (pictures.empty()) return {};
    const auto is_called_after_frame = [&](size_t place) {
      return pictures[place].stem() ==
             fmt::format("frame_{:06}", task.first_frame + task.frame_step * static_cast<int64_t>(place));
    };
    if (is_called_after_frame(0) && (!task.is_of_pictures || (is_whole && is_called_after_frame(pictures.size() - 1))))
      return {};
    if (!task.is_of_pictures && (!is_whole || !task.frame_count)) return {};
    const std::string first = fmt::format("took {} for frame {}, and the rest in order of name",
                                          pictures[0].filename().string(), task.first_frame);
    const std::string fault =
        shares_folder ? "the pictures of several tasks lie in one folder"
                      : fmt::format("it has {}, and there are {}", count_of(task.frame_count.value_or(0), "frame"),
                                    count_of(std::ssize(pictures), "picture"));
    reader_.report(reader_.record_in(file_), -1, is_whole ? first : fault,
                   is_whole ? problems::guessed_image : problems::unmatched_frames);
    return pictures;
  }

  ImageRecord record_of_frame(int64_t number, const CvatTask& task) {
    const auto [entry, is_new] = pictures_.try_emplace({task.subset, task.is_of_pictures});
    if (is_new) entry->second = pictures_in_order(task);
    ImageRecord record = record_for(fmt::format("frame_{:06}", number), task);
    record.declared = task.size;
    if (entry->second.empty()) return record;
    const int64_t place = number < task.first_frame ? -1 : (number - task.first_frame) / task.frame_step;
    if (place < 0 || place >= std::ssize(entry->second)) {
      record.image.path = fmt::format("frame {}", number);
      return record;
    }
    record.image.path = entry->second[place];
    // A task of pictures states no size, which a mask needs.
    if (!record.declared && has_masks_)
      Findings().attempt([&] { record.declared = inspect_image(record.image.path).size; });
    return record;
  }

  void note_attributes(const ImageRecord& record, pugi::xml_node node, std::initializer_list<std::string_view> read) {
    for (const pugi::xml_attribute attribute : node.attributes()) {
      if (!is_one_of(attribute.name(), read))
        reader_.note_field(record, xml_.line_of(node), attribute.name(), attribute.value());
    }
  }

  void read_image(pugi::xml_node image) {
    const std::string name(trim(image.attribute("name").value()));
    ImageRecord record = record_for(name, task_of(image));
    if (name.empty()) return reader_.report(record, xml_.line_of(image), "the image has no name");
    record.declared = declared_size(number_at(image, "width"), number_at(image, "height"));
    note_attributes(record, image, {"name", "width", "height", "subset"});
    Frame frame{std::move(record)};
    frame.groups.emplace(frame.record, frame.record.declared.value_or(Size{}));
    for (const pugi::xml_node shape : image.children()) read_shape(shape, shape, frame);
    finish(frame);
  }

  /// CVAT writes a track's shape for every frame, and not only for its keyframes.
  void read_track(pugi::xml_node track) {
    const CvatTask task = task_of(track);
    note_attributes(reader_.record_in(file_), track, {"label", "group_id", "subset"});
    for (const pugi::xml_node shape : track.children()) {
      if (tag_of(shape).empty()) continue;
      const auto number = parse_integer(trim(shape.attribute("frame").value()));
      if (!number) {
        reader_.report(reader_.record_in(file_), xml_.line_of(shape), "the shape of a track has no frame");
        continue;
      }
      Frame& frame = frames_[{task.subset, *number}];
      if (!frame.groups) {
        frame.record = record_of_frame(*number, task);
        frame.groups.emplace(frame.record, frame.record.declared.value_or(Size{}));
      }
      if (!shape.attribute("outside").as_bool()) read_shape(shape, track, frame);
    }
  }

  static std::string group_of(pugi::xml_node owner) {
    const std::string group = owner.attribute("group_id").value();
    return group == "0" ? "" : group;
  }

  /// Points come last, when every shape that may own them is there.
  void finish(Frame& frame) {
    const GroupMembers members = frame.groups->members();
    attach_points(reader_, frame.record, members, frame.points);
    for (const auto& [shape, owner] : frame.skeletons) read_skeleton(shape, owner, members, frame.record);
    reader_.labels.records.push_back(std::move(frame.record));
  }

  /// It is an object of its own, unless it is grouped with one that has no points yet.
  void read_skeleton(pugi::xml_node shape, pugi::xml_node owner, const GroupMembers& members, ImageRecord& record) {
    const std::string name = owner.attribute("label").value();
    if (trim(name).empty()) return reader_.report(record, xml_.line_of(shape), "the shape has no label");
    std::vector<std::pair<std::string, Keypoint>> joints;
    for (const pugi::xml_node joint : shape.children("points")) {
      const auto point = cvat_point_in(joint);
      if (!point) return reader_.report(record, xml_.line_of(joint), "a skeleton's joint must be one point");
      joints.emplace_back(joint.attribute("label").value(), *point);
    }
    // So a track's skeleton leaves the picture.
    if (std::ranges::none_of(joints, [](const auto& joint) { return joint.second.is_there(); })) return;
    const auto member = members.find(group_of(owner));
    const bool joins = members.count(group_of(owner)) == 1 && !record.labels[member->second].has_points();
    Label& label = joins ? record.labels[member->second]
                         : record.labels.emplace_back(Label{reader_.labels.class_named(name), xml_.line_of(shape)});
    if (skeletons_.contains(name) && declared_.emplace(label.class_entry, name).second)
      declare_points(reader_.labels.classes[label.class_entry], skeletons_[name]);
    for (const auto& [joint, point] : joints) {
      if (!add_point(reader_.labels, label, joint, point))
        reader_.report(record, xml_.line_of(shape), joint + ": its object has one of that name", problems::loose_point);
    }
    for (const pugi::xml_node field : shape.children("attribute"))
      reader_.take_field(record, label, field.attribute("name").value(), text_of(field));
  }

  /// `owner` has the class and the group.
  void read_shape(pugi::xml_node shape, pugi::xml_node owner, Frame& frame) {
    const ImageRecord& record = frame.record;
    const std::string tag = tag_of(shape);
    if (tag.empty()) return;
    const std::string name = owner.attribute("label").value();
    Label label{.position = xml_.line_of(shape)};
    const auto at = [&](const char* attribute) { return coordinate_at(shape, attribute); };
    if (tag == "tag") return reader_.note_field(record, label.position, tag, name);
    if (reader_.reads_finer_shapes() && tag == "skeleton") return frame.skeletons.push_back({shape, owner});
    if (const auto point = reader_.reads_finer_shapes() && tag == "points" ? cvat_point_in(shape) : std::nullopt)
      return frame.points.push_back({name, *point, group_of(owner), label.position});
    if (tag == "box") {
      label.numbers = {at("xtl"), at("ytl"), at("xbr"), at("ybr")};
    } else if (tag == "polygon") {
      Polygon points;
      for (const std::string_view field : split_fields(shape.attribute("points").value(), ",; \t\r\n"))
        points.push_back(static_cast<float>(parse_number(field).value_or(NAN)));
      label.mask = outline_in(file_, std::move(points));
    } else if (tag == "ellipse") {
      const double radians = number_at(shape, "rotation").value_or(0) * std::numbers::pi / 180;
      label.mask = Polygons{ellipse_outline(at("cx"), at("cy"), at("rx"), at("ry"), radians)};
    } else if (tag != "mask") {
      return reader_.report(record, label.position, fmt::format("{}: {}", name, tag), problems::skipped_shape);
    } else if (auto rle = read_cvat_mask(shape, record.declared.value_or(Size{}), file_)) {
      label.mask = std::move(*rle);
    } else {
      return reader_.report(record, label.position, "the mask's runs do not fill its box, or the image has no size");
    }
    if (trim(name).empty()) return reader_.report(record, label.position, "the shape has no label");
    label.class_entry = reader_.labels.class_named(name);
    for (const pugi::xml_attribute attribute : shape.attributes()) {
      if (tag == "ellipse" && attribute.name() == std::string_view("rotation")) continue;
      if (!is_one_of(attribute.name(), {"label", "group_id", "frame", "outside", "xtl", "ytl", "xbr", "ybr", "points",
                                        "cx", "cy", "rx", "ry", "rle", "left", "top", "width", "height"}))
        reader_.take_field(record, label, attribute.name(), attribute.value());
    }
    for (const pugi::xml_node field : shape.children()) {
      if (!tag_of(field).empty())
        reader_.take_field(record, label, field.attribute("name").as_string(field.name()), text_of(field));
    }
    frame.groups->add(std::move(label), group_of(owner));
  }

  Reader& reader_;
  const fs::path& file_;
  XmlFile xml_;
  std::map<std::string, CvatTask> tasks_;
  std::map<std::pair<std::string, int64_t>, Frame> frames_;                 ///< by subset and number
  std::map<std::pair<std::string, bool>, std::vector<fs::path>> pictures_;  ///< by subset and kind of task
  std::map<std::string, Skeleton> skeletons_;
  std::set<std::pair<int, std::string>> declared_;  ///< the classes that have been given each skeleton
  bool has_masks_ = false;
};

}  // namespace

void read_cvat(Reader& reader) {
  bool has_tracks = false;
  read_listings(reader, reader.source.files_of("cvat"),
                [&](const fs::path& file) { has_tracks |= CvatFile(reader, file).read(); });
  // A video's file does not list the frames that no track reaches.
  if (!has_tracks) return;
  add_unlabelled_images(reader);
  for (ImageRecord& record : reader.labels.records) record.needs_no_label_file = true;
}

}  // namespace lanner
