// What Python keeps between calls: a model, a video or a stream that it watches, a tracker and a dataset.

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "command_options.h"
#include "lanner/api/open_model.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/training_data.h"
#include "lanner/predictions/image_inputs.h"
#include "pictures.h"

namespace lanner::python {
namespace {

/// `name` is that of the command whose help has these options.
template <typename Options>
Options checked_options(const char* name, const OptionValues& values) {
  return options_from<Options>(
      cli::checked_arguments({.name = name, .options = options_in(option_table<Options>())}, values));
}

Json vocabulary_json(const std::vector<Class>& classes, Task task) {
  Json facts{{"classes", class_names(classes)}, {"class_ids", Json::array()}};
  Json& skeletons = facts["skeletons"] = Json::array();
  for (const Class& own : classes) {
    if (own.skeleton && task == Task::keypoints)
      skeletons.push_back({own.name, own.skeleton->names, own.skeleton->edges});
  }
  for (const Class& own : classes) facts["class_ids"].push_back(own.id);
  facts.update(shapes_json(task));
  return facts;
}

bool is_mostly_outlined(const Dataset& dataset) {
  int64_t surplus = 0;
  for (const LabelledImage& image : dataset.splits.at(0).images) {
    for (const Instance& object : image.objects) surplus += has_mask(object.mask) ? 1 : -1;
  }
  return surplus > 0;
}

class LoadedModel {
 public:
  nb::object open(const nb::dict& given, nb::handle listener) {
    const OptionValues values = values_in(given);
    Call call(listener);
    return call.run([&] {
      const auto options = checked_options<OpenOptions>("predict", values);
      const Observer& observer = call.context.observer;
      predictor_ =
          open_predictor(weights_file_of(options.model, observer), options.choices, options.resources, observer);
      resources_ = options.resources;
      const ModelDescription& model = predictor_->description();
      (call.context.document = vocabulary_json(model.classes, model.task))
          .update({{"name", model.name},
                   {"threshold", threshold_for(model, {})},
                   {"class_thresholds", thresholds_by_class(model)},
                   {"pixel_range", {model.pixel_range.low, model.pixel_range.high, model.pixel_range.is_measured}}});
    });
  }

  /// Each source is a file's name as bytes, or an array.
  std::vector<Annotated> detect(const nb::list& sources, const nb::dict& given, nb::handle listener) const {
    return detect_with(sources, checked_options<DetectOptions>("predict", values_in(given)), listener);
  }

  std::vector<Annotated> detect_with(const nb::list& sources, DetectOptions options, nb::handle listener) const {
    std::vector<ImageFile> images;
    for (const nb::handle source : sources) {
      images.push_back(nb::isinstance<nb::bytes>(source)
                           ? inspect_image(text_in(source))
                           : held_image(picture_in(nb::cast<Array<const uint8_t>>(source))));
    }
    std::vector<Annotated> results;
    Call call(listener);
    call.run([&] {
      options.reduces_jpegs = resources_.memory_bytes > 0;
      for (ImageDetections& own : detect_objects(*predictor_, images, options, call.context.observer)) {
        if (own.unreadable) throw Error(*own.unreadable);
        results.push_back({images[results.size()], predictor_->description().pixel_range, std::move(own.objects)});
      }
    });
    return results;
  }

  const Predictor& predictor() const { return *predictor_; }
  const Resources& resources() const { return resources_; }

 private:
  std::unique_ptr<Predictor> predictor_;
  Resources resources_;
};

/// The tracks and the crossings, by class index.
using Counts = std::pair<decltype(TrackCounts::tracks), decltype(TrackCounts::crossings)>;

Counts counts_of(const Tracker& tracker) {
  const TrackCounts counts = tracker.counts();
  return {counts.tracks, counts.crossings};
}

/// Pictures that Python hands over one by one, as a video.
class FollowedPictures {
 public:
  /// `model` must outlive it.
  FollowedPictures(const LoadedModel& model, const nb::dict& given)
      : model_(model),
        options_(checked_options<WatchOptions>("predict", values_in(given))),
        tracking_(model.predictor().description(), options_.detection, options_.line) {}

  Annotated next(const nb::list& source, int64_t number, nb::handle listener) {
    Annotated own = model_.detect_with(source, tracking_.detection(), listener).at(0);
    tracking_.follow(own.objects, static_cast<double>(number) / Tracking::pictures_a_second, own.image.size);
    return own;
  }

  Counts counts() const { return counts_of(tracking_.tracker()); }

 private:
  const LoadedModel& model_;
  WatchOptions options_;
  Tracking tracking_;
};

class WatchedSource {
 public:
  /// `model` must outlive it.
  WatchedSource(const LoadedModel& model, const nb::bytes& source, const nb::dict& given) {
    auto options = checked_options<WatchOptions>("predict", values_in(given));
    options.threads = model.resources().threads;
    options.memory_bytes = model.resources().memory_bytes;
    watcher_ = std::make_unique<Watcher>(model.predictor(), text_in(source), options);
  }

  std::optional<Annotated> next(nb::handle listener) {
    std::optional<FrameDetections> own;
    Call call(listener);
    call.run([&] { own = watcher_->next(call.context.observer); });
    if (!own) return std::nullopt;
    return Annotated{held_image(own->frame.pixels, watcher_->name()),
                     {},
                     std::move(own->found.objects),
                     own->frame.number,
                     own->frame.seconds};
  }

  Counts counts() const { return counts_of(*watcher_->tracker()); }
  void close() { watcher_.reset(); }

 private:
  std::unique_ptr<Watcher> watcher_;
};

class OpenDataset {
 public:
  nb::object open(const nb::dict& given, nb::handle listener) {
    const OptionValues values = values_in(given);
    Call call(listener);
    return call.run([&] {
      const auto options = checked_options<CheckOptions>("check", values);
      dataset_ = load_dataset(options.data, options.load, call.context.observer, options.more_data);
      const Task task = options.load.task.value_or(task_of(dataset_));
      Json& facts = call.context.document = vocabulary_json(dataset_.classes, task);
      if (task == Task::keypoints) facts["masks"] = is_mostly_outlined(dataset_);
      facts.update({{"format", dataset_.format}, {"splits", Json::object()}});
      for (const Split& split : dataset_.splits) facts["splits"][split.name] = split.images.size();
    });
  }

  Annotated image(size_t split, size_t index) const {
    const LabelledImage& own = dataset_.splits.at(split).images.at(index);
    Annotated result{own.file, dataset_.pixel_range, own.objects};
    std::erase_if(result.objects, [](const Instance& one) { return one.crowd; });
    for (Instance& one : result.objects) one.score = 1;
    return result;
  }

 private:
  Dataset dataset_;
};

nb::list images_in(const nb::bytes& folder, nb::handle listener) {
  const fs::path name = text_in(folder);
  std::vector<Input> inputs;
  Call call(listener);
  call.run([&] { inputs = images_among({name}, {}, call.context.observer); });
  nb::list files;
  for (const Input& input : inputs) files.append(nb::bytes(input.file.c_str()));
  return files;
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<LoadedModel>(module, "Model")
      .def(nb::init())
      .def("open", &LoadedModel::open)
      .def("detect", &LoadedModel::detect);
  nb::class_<WatchedSource>(module, "Watcher")
      .def(nb::init<const LoadedModel&, const nb::bytes&, const nb::dict&>(), nb::keep_alive<1, 2>())
      .def("next", &WatchedSource::next)
      .def("counts", &WatchedSource::counts)
      .def("close", &WatchedSource::close);
  nb::class_<Tracker>(module, "Tracker")
      .def("__init__",
           [](Tracker* own, const nb::dict& given) {
             // In the rows that it is given, a track of 1 marks the sure detections.
             new (own) Tracker([](const Instance& one) { return one.track_id == 1; },
                               checked_options<WatchOptions>("predict", values_in(given)).line);
           })
      .def(
          "update",
          [](Tracker& own, const Array<const double>& rows, const Poses& poses, double seconds, int width, int height) {
            std::vector<std::pair<int, int>> results;
            for (const auto [id, class_index] : own.update(objects_in(rows, poses), seconds, {width, height}))
              results.emplace_back(id, class_index);
            return results;
          })
      .def("counts", counts_of);
  nb::class_<FollowedPictures>(module, "Follower")
      .def(nb::init<const LoadedModel&, const nb::dict&>(), nb::keep_alive<1, 2>())
      .def("next", &FollowedPictures::next)
      .def("counts", &FollowedPictures::counts);
  nb::class_<OpenDataset>(module, "Dataset")
      .def(nb::init())
      .def("open", &OpenDataset::open)
      .def("image", &OpenDataset::image);
  module.def("images_in", images_in);
  module.def("is_moving", [](const nb::bytes& source) { return has_frames(text_in(source)); });
}

}  // namespace lanner::python
