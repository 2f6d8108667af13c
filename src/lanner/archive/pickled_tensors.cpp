#include <algorithm>
#include <bit>
#include <stdexcept>

#include "lanner/archive/pickle.h"

namespace lanner {
namespace {

constexpr size_t most_dimensions = 8;
constexpr size_t longest_tensor_name = 300;
constexpr int64_t most_visits = 1'000'000;

std::string dtype_called(std::string_view name) {
  static const std::map<std::string_view, std::string> dtypes{{"FloatStorage", "F32"},
                                                              {"HalfStorage", "F16"},
                                                              {"BFloat16Storage", "BF16"},
                                                              {"DoubleStorage", "F64"},
                                                              {"LongStorage", "I64"},
                                                              {"IntStorage", "I32"},
                                                              {"ShortStorage", "I16"},
                                                              {"CharStorage", "I8"},
                                                              {"ByteStorage", "U8"},
                                                              {"BoolStorage", "BOOL"},
                                                              {"f4", "F32"},
                                                              {"f2", "F16"},
                                                              {"f8", "F64"},
                                                              {"i8", "I64"},
                                                              {"i4", "I32"},
                                                              {"u1", "U8"}};
  const auto found = dtypes.find(name);
  return found == dtypes.end() ? "" : found->second;
}

std::vector<int64_t> extents_in(const Pickled& sequence) {
  if (sequence.items.size() > most_dimensions) throw std::invalid_argument("a tensor has too many dimensions");
  std::vector<int64_t> values;
  for (const Pickled* item : sequence.items) values.push_back(item->as_integer());
  return values;
}

void require_inside_storage(const PickledTensor& tensor) {
  const auto& [entry, storage, offset, strides] = tensor;
  const int64_t bytes = byte_size(entry);
  bool sound = bytes >= 0 && offset >= 0 && strides.size() == entry.shape.size();
  int64_t last = offset;
  for (size_t i = 0; sound && bytes > 0 && i < strides.size(); ++i) {
    int64_t reach = 0;
    sound = strides[i] >= 0 && !__builtin_mul_overflow(entry.shape[i] - 1, strides[i], &reach) &&
            !__builtin_add_overflow(last, reach, &last);
  }
  if (!sound || (bytes > 0 && last >= storage.bytes / byte_size({"", entry.dtype, {}}))) {
    throw std::invalid_argument("a tensor does not fit its data");
  }
}

std::optional<PickledTensor> torch_tensor(const Pickled& arguments) {
  const auto storage = storage_in(arguments.at(0));
  if (!storage) return std::nullopt;
  return PickledTensor{{"", storage->dtype, extents_in(arguments.at(2))},
                       *storage,
                       arguments.at(1).as_integer(),
                       extents_in(arguments.at(3))};
}

std::optional<PickledTensor> numpy_array(const Pickled& shape, const Pickled& type, bool by_column,
                                         const Pickled& data) {
  if (!type.calls("dtype") || type.state == nullptr || type.state->at(1).text == ">") return std::nullopt;
  const TensorEntry entry{"", dtype_called(type.arguments->at(0).text), extents_in(shape)};
  if (byte_size(entry) <= 0) return std::nullopt;
  const bool as_text = data.calls("encode");
  PickledTensor tensor{entry,
                       {entry.dtype, byte_size(entry), {}, (as_text ? data.arguments->at(0) : data).text, as_text}};
  if (std::ssize(tensor.storage.data) < tensor.storage.bytes) throw std::invalid_argument("an array lacks its data");
  tensor.strides.resize(entry.shape.size());
  int64_t stride = 1;
  for (size_t i = 0; i < entry.shape.size(); ++i) {
    const size_t axis = by_column ? i : entry.shape.size() - 1 - i;
    tensor.strides[axis] = std::exchange(stride, stride * entry.shape[axis]);
  }
  return tensor;
}

PickledTensor transposed(const PickledTensor& tensor, const std::vector<int64_t>& axes) {
  PickledTensor result{{"", tensor.entry.dtype, {}}, tensor.storage};
  for (const int64_t axis : axes) {
    if (axis < 0 || axis >= std::ssize(tensor.strides)) throw std::invalid_argument("an array has an unknown axis");
    result.entry.shape.push_back(tensor.entry.shape[axis]);
    result.strides.push_back(tensor.strides[axis]);
  }
  return result;
}

std::optional<PickledTensor> tensor_in(const Pickled& wrapped) {
  const bool is_parameter = wrapped.calls("_rebuild_parameter") || wrapped.calls("_rebuild_parameter_with_state");
  const Pickled& value = is_parameter ? wrapped.arguments->at(0) : wrapped;
  if (value.calls("_rebuild_tensor_v2") || value.calls("_rebuild_tensor")) return torch_tensor(*value.arguments);
  if (value.calls("_rebuild_from_type_v2")) return torch_tensor(value.arguments->at(2));
  if (value.calls("_reconstruct") && value.state != nullptr) {
    const Pickled& state = *value.state;
    return numpy_array(state.at(1), state.at(2), state.at(3).integer != 0, state.at(4));
  }
  if (value.calls("_frombuffer")) {
    const Pickled& arguments = *value.arguments;
    auto array = numpy_array(arguments.at(2), arguments.at(1), arguments.at(3).text == "F", arguments.at(0));
    return array && arguments.at(3).text == "K" ? transposed(*array, extents_in(arguments.at(4))) : array;
  }
  return std::nullopt;
}

/// Gathers tensors from nested dicts and modules. Its limits end cycles, and values that are shared many times over.
class TensorWalk {
 public:
  void visit(const Pickled& value, const std::string& name) {
    if (auto tensor = tensor_in(value)) {
      require_inside_storage(*tensor);
      tensor->entry.name = name.substr(0, name.size() - 1);
      // An expanded tensor could claim any size.
      if (byte_size(tensor->entry) <= tensor->storage.bytes) tensors.push_back(std::move(*tensor));
      return;
    }
    visit_pairs(value, name);
    if (value.state == nullptr) return;
    for (const auto& [key, member] : pairs_of(*value.state)) {
      if (key->text == "_parameters" || key->text == "_buffers" || key->text == "_modules") {
        visit_pairs(*member, name);
      } else {
        note_setting(*key, *member, name);
      }
    }
  }

  void visit_options(const Pickled& options, const std::string& name) {
    for (const auto& [key, value] : pairs_of(options)) note_setting(*key, *value, name);
  }

  std::vector<PickledTensor> tensors;
  ModuleSettings settings;

 private:
  void note_setting(const Pickled& key, const Pickled& value, const std::string& name) {
    if (std::vector<double> numbers; key.text.size() < longest_tensor_name && gather_numbers(value, 2, numbers))
      settings[name + std::string(key.text)] = std::move(numbers);
  }

  /// False unless it is a number, or a short list of them, at most `depth` lists deep.
  bool gather_numbers(const Pickled& value, int depth, std::vector<double>& numbers) {
    constexpr size_t longest = 32;
    if (++visits_ > most_visits) throw std::invalid_argument("it holds too many values");
    if (value.kind == Pickled::Kind::integer) numbers.push_back(static_cast<double>(value.integer));
    if (value.kind == Pickled::Kind::real) numbers.push_back(std::bit_cast<double>(value.integer));
    if (value.kind != Pickled::Kind::sequence)
      return value.kind == Pickled::Kind::integer || value.kind == Pickled::Kind::real;
    return depth > 0 && value.items.size() <= longest && std::ranges::all_of(value.items, [&](const Pickled* item) {
             return gather_numbers(*item, depth - 1, numbers);
           });
  }

  std::vector<std::pair<const Pickled*, const Pickled*>> pairs_of(const Pickled& value) {
    auto pairs = value.pairs();
    visits_ += std::ssize(pairs);
    if (visits_ > most_visits) throw std::invalid_argument("it holds too many values");
    return pairs;
  }

  void visit_pairs(const Pickled& mapping, const std::string& name) {
    for (const auto& [key, value] : pairs_of(mapping)) {
      if (key->kind == Pickled::Kind::text && key->text.size() + name.size() < longest_tensor_name) {
        visit(*value, name + std::string(key->text) + ".");
      }
    }
  }

  int64_t visits_ = 0;
};

/// An object's attributes, or a dict itself.
const Pickled* members_of(const Pickled* value) { return value->state != nullptr ? value->state : value; }

std::vector<std::string> class_names_in(const Pickled& module, const Pickled& root) {
  const Pickled* names = module.state != nullptr ? module.state->find("names") : nullptr;
  if (const Pickled* options = root.find("args"); names == nullptr && options != nullptr)
    names = members_of(options)->find("class_names");
  if (names == nullptr) return {};
  std::vector<std::string> list;
  const size_t step = names->kind == Pickled::Kind::mapping ? 2 : 1;
  for (size_t i = step - 1; i < names->items.size(); i += step) {
    if (names->items[i]->text.empty() || names->items[i]->text.size() > longest_tensor_name) return {};
    list.emplace_back(names->items[i]->text);
  }
  return list;
}

}  // namespace

std::optional<PickledStorage> storage_in(const Pickled& persistent) {
  if (persistent.kind != Pickled::Kind::persistent) return std::nullopt;
  const Pickled& fields = *persistent.arguments;
  if (fields.at(0).text != "storage") return std::nullopt;
  const std::string dtype = dtype_called(fields.at(1).text);
  const int64_t bytes = byte_size({"", dtype, {fields.at(4).as_integer()}});
  if (bytes < 0 || fields.at(2).text.empty()) throw std::invalid_argument("a tensor has an unknown type or size");
  return PickledStorage{dtype, bytes, fields.at(2).text};
}

PickledModel model_in(const Pickled& root) {
  // A trainer's average of the weights is the better model.
  std::vector<const Pickled*> places;
  for (const char* key : {"ema", "state_dict_ema", "model", "state_dict", "model_state_dict"}) {
    if (const Pickled* value = root.find(key)) places.push_back(value);
  }
  places.push_back(&root);
  for (const Pickled* place : places) {
    TensorWalk walk;
    walk.visit(*place, "");
    if (walk.tensors.empty()) continue;
    for (const std::string key : {"args", "model_config"}) {
      if (const Pickled* options = root.find(key)) walk.visit_options(*members_of(options), key + ".");
    }
    return {std::move(walk.tensors), class_names_in(*place, root), std::move(walk.settings)};
  }
  return {};
}

}  // namespace lanner
