#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lanner/archive/tensor_file.h"

namespace lanner {

/// A value in a pickle. Where Python would call a function or build an object, this only notes what was asked for.
/// Values may refer to each other in cycles.
struct Pickled {
  enum class Kind : uint8_t {
    other,  ///< None, or a very large integer
    integer,
    real,        ///< a float, whose bits are in `integer`
    text,        ///< a string or bytes, as the file has it
    sequence,    ///< a tuple, list or set
    mapping,     ///< its items are keys and values in turn
    global,      ///< a function or class: `text` is its name, without the module
    call,        ///< of `callee` with `arguments`; it may then be given `items`, as a mapping has them, and a `state`
    persistent,  ///< a reference to data outside the pickle, which `arguments` describes
  };

  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string_view text;
  std::vector<const Pickled*> items;
  const Pickled* callee = nullptr;
  const Pickled* arguments = nullptr;
  const Pickled* state = nullptr;

  bool calls(std::string_view name) const { return kind == Kind::call && callee->text == name; }
  /// These throw std::invalid_argument for a value of another kind, or an index past the end.
  const Pickled& at(size_t index) const;
  int64_t as_integer() const;
  /// The keys and values of a dict or an OrderedDict; none for anything else.
  std::vector<std::pair<const Pickled*, const Pickled*>> pairs() const;
  /// Null where there is no such key.
  const Pickled* find(std::string_view key) const;
};

/// One pickle of protocol 2 to 5, as inert data. Its text points into the bytes that it was read from.
class Pickle {
 public:
  static constexpr size_t most_instructions = 4'000'000;

  /// Reads from the front of `bytes`, and leaves what follows. Throws std::invalid_argument with the cause.
  explicit Pickle(std::string_view& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& values() const { return values_; }

 private:
  std::deque<Pickled> values_;
  const Pickled* root_;
};

/// Removes and gives the first `count` bytes. Throws std::invalid_argument if there are fewer.
std::string_view take_bytes(std::string_view& bytes, uint64_t count);
/// The same for an unsigned little-endian number of at most 8 bytes.
uint64_t take_number(std::string_view& bytes, size_t count);

// How PyTorch and NumPy put tensors into a pickle. Whatever is malformed throws std::invalid_argument.

/// A flat run of elements. PyTorch keeps them outside the pickle under a key, and NumPy inside it.
struct PickledStorage {
  std::string dtype;
  int64_t bytes = 0;
  std::string_view key;
  std::string_view data;      ///< where there is no key
  bool data_is_text = false;  ///< each byte was written as a character, in UTF-8
};

/// Every element lies inside the storage.
struct PickledTensor {
  TensorEntry entry;
  PickledStorage storage;
  int64_t offset = 0;  ///< in elements, as the strides are
  std::vector<int64_t> strides;
};

struct PickledModel {
  std::vector<PickledTensor> tensors;    ///< under the names that a state dict would give them
  std::vector<std::string> class_names;  ///< a pickled module's `names`, or `class_names` among the `args` beside it
  ModuleSettings settings;
};

/// Nothing for a reference to anything but a storage.
std::optional<PickledStorage> storage_in(const Pickled& persistent);

/// The model in a state dict, a module, or a trainer's dict that holds one of them.
PickledModel model_in(const Pickled& root);

}  // namespace lanner
