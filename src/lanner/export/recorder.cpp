#include "lanner/export/recorder.h"

#include <ATen/record_function.h>

#include <set>

namespace lanner::exporting {
namespace {

std::vector<Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
    if (value.isTensorList()) std::ranges::copy(value.toTensorVector(), std::back_inserter(tensors));
  }
  return tensors;
}

/// Sees this thread's outermost calls while it lives.
class Recorder {
 public:
  explicit Recorder(Graph& graph) : graph_(graph) {
    active = this;
    const auto on_start = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
      if (active->depth_++ == 0) active->attempt([&] { active->begin(call); });
      return nullptr;
    };
    const auto on_end = [](const at::RecordFunction& call, at::ObserverContext*) {
      if (active->depth_ == 1) active->attempt([&] { active->end(call); });
      --active->depth_;
    };
    handle_ =
        at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end).needsInputs(true).needsOutputs(true));
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { at::removeCallback(handle_); }

  void bind(const Tensor& tensor, Value value) {
    bindings_.insert_or_assign(tensor.unsafeGetTensorImpl(), Binding{WeakTensor(tensor.getIntrusivePtr()), value});
  }

  std::optional<Value> value_of(const Tensor& tensor) const {
    const auto found = bindings_.find(tensor.unsafeGetTensorImpl());
    if (found == bindings_.end()) return std::nullopt;
    TORCH_CHECK(found->second.value, "a tensor is read after a change in place to one that shares its memory");
    return found->second.value;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  /// It lets the tensor's memory go, but keeps its address from being used again.
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  struct Binding {
    WeakTensor tensor;
    std::optional<Value> value;
  };

  /// LibTorch would swallow what a callback throws.
  void attempt(const std::function<void()>& work) {
    try {
      if (!error_) work();
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  void begin(const at::RecordFunction& call) {
    static const std::set<std::string_view> read_only_sizes{"empty_like", "full_like", "new_ones", "new_zeros"};
    std::string_view name = call.name();
    const bool is_layer = name.starts_with("lanner::");
    name.remove_prefix(name.find("::") + 2);
    arguments_.assign(call.inputs().begin(), call.inputs().end());
    const bool varies =
        std::ranges::any_of(tensors_in(arguments_), [&](const Tensor& one) { return value_of(one).has_value(); });
    rule_ = nullptr;
    // A layer on a constant is recorded too, since its result is far larger than its input.
    if (!is_layer && (!varies || read_only_sizes.contains(name))) return;
    in_place_ = name.ends_with('_');
    if (in_place_) name.remove_suffix(1);
    if (in_place_ && !value_of(arguments_[0].toTensor())) arguments_[0] = arguments_[0].toTensor().clone();
    const Rules& rules = is_layer ? layer_rules() : aten_rules();
    TORCH_CHECK(rules.contains(name), "there is no ONNX rule for ", call.name());
    rule_ = &rules.at(name);
  }

  void end(const at::RecordFunction& record) {
    const Call call{graph_, [this](const Tensor& tensor) { return value_of(tensor); }, std::exchange(arguments_, {}),
                    tensors_in(record.outputs())};
    if (rule_ == nullptr || call.results.empty()) return;
    const std::vector<Value> values = (*rule_)(call);
    if (in_place_) forget_views_of(call.results[0]);
    for (size_t i = 0; i < call.results.size(); ++i) bind(call.results[i], values.at(i));
  }

  void forget_views_of(const Tensor& changed) {
    for (auto& [address, binding] : bindings_) {
      const auto tensor = binding.tensor.lock();
      if (tensor && tensor->storage().is_alias_of(changed.storage())) binding.value.reset();
    }
  }

  static inline thread_local Recorder* active = nullptr;

  Graph& graph_;
  at::CallbackHandle handle_;
  std::map<const c10::TensorImpl*, Binding> bindings_;
  std::exception_ptr error_;
  int depth_ = 0;
  const Rule* rule_ = nullptr;  ///< of the call in progress; null if it is a constant's
  bool in_place_ = false;
  std::vector<c10::IValue> arguments_;
};

}  // namespace

std::vector<Value> record(Graph& graph, const std::vector<std::pair<Tensor, Value>>& inputs,
                          const std::function<std::vector<Tensor>()>& function) {
  const at::NoGradGuard no_gradient;
  Recorder recorder(graph);
  for (const auto& [tensor, value] : inputs) recorder.bind(tensor, value);
  const std::vector<Tensor> results = function();
  recorder.rethrow();
  std::vector<Value> values;
  for (const Tensor& result : results) values.push_back(recorder.value_of(result).value());
  return values;
}

}  // namespace lanner::exporting
