#include "lanner/models/weights.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "lanner/base/json.h"
#include "lanner/models/resnet.h"

namespace lanner {
namespace {

constexpr int format_version = 1;
const std::vector<std::string> norm_names{"frozen", "group", "batch"};

Norm norm_called(const std::string& name) {
  const auto found = std::ranges::find(norm_names, name);
  if (found == norm_names.end()) throw std::invalid_argument("its norm is unknown");
  return static_cast<Norm>(found - norm_names.begin());
}

[[noreturn]] void refuse_mismatch(const SafetensorsReader& reader, const std::string& cause) {
  fail(Failure::refused, "weights-mismatch",
       fmt::format("{} does not fit this model: {}", reader.file().string(), cause),
       "use weights made for this model, or choose their model with --model", {.file = reader.file()});
}

StoredTensor stored(const Parameter& parameter, const std::string& name, const Tensor& value) {
  return {{name, "F32", parameter.stored_shape()}, value.detach()};
}

}  // namespace

std::vector<StoredTensor> stored_tensors(const Parameters& store, const Tensor& buffer, const std::string& prefix) {
  std::vector<StoredTensor> tensors;
  for (const Parameter& parameter : store.all()) {
    if (buffer.defined() && !parameter.trained()) continue;
    tensors.push_back(stored(parameter, prefix + parameter.name,
                             buffer.defined() ? store.view_in(buffer, parameter) : parameter.value));
  }
  return tensors;
}

void save_weights(const fs::path& file, const std::vector<StoredTensor>& tensors, const ModelDescription& description,
                  Metadata metadata) {
  Json classes = Json::array();
  for (const Class& one : description.classes) classes.push_back({{"name", one.name}, {"id", one.id}});
  metadata["format_version"] = std::to_string(format_version);
  metadata["lanner_model"] = json_text({{"name", description.name},
                                        {"classes", classes},
                                        {"norm", norm_names.at(static_cast<size_t>(description.norm))},
                                        {"size", to_string(description.size)},
                                        {"pixel_range", {description.pixel_range.low, description.pixel_range.high}}},
                                       -1);
  std::vector<TensorEntry> entries;
  entries.reserve(tensors.size());
  for (const StoredTensor& tensor : tensors) entries.push_back(tensor.entry);
  Tensor host;
  write_safetensors(file, entries, metadata, [&](size_t index) {
    host = download(tensors[index].value);
    return std::string_view(static_cast<const char*>(host.const_data_ptr()), host.nbytes());
  });
}

bool is_lanner_file(const SafetensorsReader& reader) { return reader.metadata().contains("lanner_model"); }

ModelDescription read_description(const SafetensorsReader& reader) {
  const Place place{.file = reader.file()};
  if (!is_lanner_file(reader)) {
    fail(Failure::refused, "not-lanner-weights",
         fmt::format("{} does not say which model and classes it is for", place.file),
         "give a run folder, or the best.safetensors or last.safetensors in one", place);
  }
  try {
    const std::string& version = reader.metadata().at("format_version");
    if (version != std::to_string(format_version)) {
      fail(Failure::refused, "newer-format",
           fmt::format("{} has format version {}, and this Lanner reads version {}", place.file, version,
                       format_version),
           "update Lanner", place);
    }
    const Json json = Json::parse(reader.metadata().at("lanner_model"));
    ModelDescription description{.name = json.at("name"),
                                 .norm = norm_called(json.at("norm")),
                                 .size = parse_size_rule(json.at("size").get<std::string>()).value(),
                                 .pixel_range = {json.at("pixel_range").at(0), json.at("pixel_range").at(1)}};
    for (const Json& one : json.at("classes")) description.classes.push_back({one.at("name"), one.at("id")});
    if (description.classes.empty()) throw std::invalid_argument("it has no classes");
    return description;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(Failure::refused, "damaged-weights",
         fmt::format("the model's description in {} is damaged: {}", place.file, error.what()),
         "copy the file again from where it was written", place);
  }
}

void load_tensors(const SafetensorsReader& reader, const std::vector<StoredTensor>& tensors) {
  static const std::map<std::string, at::ScalarType> types{
      {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}, {"F64", at::kDouble}};
  for (const auto& [wanted, value] : tensors) {
    const TensorEntry* entry = reader.find(wanted.name);
    if (entry == nullptr) refuse_mismatch(reader, fmt::format("it has no {}", wanted.name));
    if (entry->shape != wanted.shape || !types.contains(entry->dtype)) {
      refuse_mismatch(reader, fmt::format("its {} is {} {}, where floats {} are needed", wanted.name, entry->dtype,
                                          entry->shape, wanted.shape));
    }
    const Tensor host = at::empty(value.sizes(), types.at(entry->dtype));
    reader.read(*entry, {static_cast<char*>(host.data_ptr()), host.nbytes()});
    if (!std::isfinite(host.sum(at::kFloat).item<float>())) {
      fail(Failure::refused, "damaged-weights",
           fmt::format("{} holds NaN or infinity in {}", reader.file().string(), wanted.name),
           "use weights from before their run diverged", {.file = reader.file()});
    }
    value.copy_(host);
  }
}

void load_starting_weights(const Parameters& store, const ModelDescription& description, const fs::path& file,
                           uint64_t seed, const Observer& observer) {
  if (file.empty()) {
    for (const Parameter& parameter : store.all()) Parameters::initialise(parameter, seed);
    return;
  }
  const SafetensorsReader reader(file);
  reader.verify();
  const bool backbone_only = description.norm != Norm::batch && reader.find("conv1.weight") != nullptr;
  const bool other_classes =
      is_lanner_file(reader) && class_names(read_description(reader).classes) != class_names(description.classes);
  std::vector<StoredTensor> wanted;
  std::set<std::string> names;
  int64_t replaced = 0;
  for (const Parameter& parameter : store.all()) {
    const TensorEntry* entry = reader.find(parameter.name);
    const bool replace =
        parameter.per_class && entry != nullptr && (other_classes || entry->shape != parameter.stored_shape());
    replaced += replace ? 1 : 0;
    if (replace || (backbone_only && !parameter.name.starts_with(ResNet::prefix))) {
      Parameters::initialise(parameter, seed);
      continue;
    }
    wanted.push_back(
        stored(parameter, parameter.name.substr(backbone_only ? ResNet::prefix.size() : 0), parameter.value));
    names.insert(wanted.back().entry.name);
  }
  load_tensors(reader, wanted);
  // A deeper backbone has every tensor of a shallower one.
  const std::string stages = fmt::format("{}layer", backbone_only ? "" : ResNet::prefix);
  for (const TensorEntry& entry : reader.entries()) {
    if (entry.name.starts_with(stages) && entry.name.ends_with(".weight") && !names.contains(entry.name)) {
      refuse_mismatch(reader, fmt::format("its backbone also has {}", entry.name));
    }
  }
  if (replaced == 0) return;
  observer.diagnostic(
      {.code = "new-class-layers",
       .severity = Severity::note,
       .message = fmt::format("{} was trained on other classes: {} tensors were loaded, and the {} that "
                              "depend on the classes start afresh",
                              file.string(), wanted.size(), replaced)});
}

}  // namespace lanner
