#include "simulated_device.h"

#include <ATen/EmptyTensor.h>
#include <ATen/TensorOperators.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/_scaled_dot_product_attention_math.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <cstdlib>
#include <mutex>
#include <thread>

#include "lanner/ops/gradient.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/host_queue.h"

namespace lanner::simulated {

std::atomic<int64_t> synchronisations = 0;
std::atomic<int64_t> capacity_bytes = int64_t{8} << 30;
std::atomic<int64_t> allocations_before_failure = -1;
std::atomic<bool> half_is_faulty = false;
std::function<void(const std::string&, const std::vector<at::Tensor>&)> before_launch;

namespace {

using at::Tensor;
constexpr auto type = c10::DeviceType::PrivateUse1;
const c10::Device device(type, 0);

std::atomic<int64_t> cap_bytes = INT64_MAX;

/// Above zero while a kernel runs on the host in the device's place.
thread_local int emulating = 0;

[[nodiscard]] auto emulate() {
  ++emulating;
  return c10::make_scope_exit([] { --emulating; });
}

std::mutex launches_mutex;
std::optional<std::vector<Launch>> launches;

void note_launch(const std::string& name, const std::vector<Tensor>& tensors) {
  if (before_launch && emulating == 0) before_launch(name, tensors);
  const std::scoped_lock lock(launches_mutex);
  if (!launches || emulating > 0) return;
  std::string& shapes = launches->emplace_back(name).shapes;
  for (const Tensor& tensor : tensors) shapes += tensor.defined() ? c10::str(tensor.sizes()) : "";
}

class Allocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    TORCH_CHECK_WITH(OutOfMemoryError,
                     allocations_before_failure-- != 0 &&
                         held_.current + static_cast<int64_t>(bytes) <= std::min<int64_t>(capacity_bytes, cap_bytes),
                     "sim out of memory");
    held_.increase(bytes);
    auto* block = new std::string(bytes, '\xff');  // NaN, so that a read of unset memory shows
    return {block->data(), block, release, device};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*block*/, c10::Stream /*stream*/) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    return {.reserved_bytes = {held_}};
  }
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex /*index*/) override { held_.reset_peak(); }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex /*index*/) override {
    return {capacity_bytes - held_.current, capacity_bytes};
  }

 private:
  static void release(void* block) {
    const std::unique_ptr<std::string> owned(static_cast<std::string*>(block));
    const std::scoped_lock lock(mutex_);
    held_.decrease(owned->size());
  }

  static inline std::mutex mutex_;
  static inline c10::CachingAllocator::Stat held_;
};

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return simulated::type; }
  c10::Device exchangeDevice(c10::Device /*next*/) const override { return device; }
  c10::Device getDevice() const override { return device; }
  void setDevice(c10::Device /*next*/) const override {}
  void uncheckedSetDevice(c10::Device /*next*/) const noexcept override {}
  c10::Stream getStream(c10::Device /*of*/) const override { return c10::Stream(c10::Stream::DEFAULT, device); }
  c10::Stream exchangeStream(c10::Stream /*next*/) const override { return getStream(device); }
  c10::Stream getStreamFromGlobalPool(c10::Device of, bool /*urgent*/) const override { return getStream(of); }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { ++synchronisations; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
             std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
             std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, c10::GetAllocator(type), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   dtype.value_or(at::kFloat), format);
}

Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride, std::optional<at::ScalarType> dtype,
                     std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                     std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(size, stride, c10::GetAllocator(type),
                                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                           dtype.value_or(at::kFloat));
}

/// The same memory, seen as the host's.
Tensor alias(const Tensor& tensor) {
  return tensor.is_cpu() ? tensor
                         : at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.scalar_type());
}

Tensor copy_from(const Tensor& from, const Tensor& to, bool non_blocking) {
  if (to.is_cpu() != from.is_cpu() && !non_blocking && emulating == 0) ++synchronisations;
  note_launch("copy_", {from});
  alias(to).copy_(alias(from));
  return to;
}

/// Used by the fallback for tensors that an operator wrote to, which may be empty `out` arguments.
Tensor copy_from_and_resize(const Tensor& from, const Tensor& to) {
  if (to.sizes() != from.sizes()) {
    const Tensor room = empty(from.sizes(), to.scalar_type(), {}, {}, {}, {});
    to.unsafeGetTensorImpl()->set_storage_keep_dtype(room.storage());
    to.unsafeGetTensorImpl()->set_sizes_contiguous(from.sizes());
  }
  return copy_from(from, to, false);
}

at::Scalar item(const Tensor& tensor) {
  ++synchronisations;
  return alias(tensor).item();
}

void require_on_device(const Tensor& tensor, const std::string& operation) {
  TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, operation, " mixes host and device tensors");
}

/// A GPU sums in fp32 too, and a CPU may take many times longer in half precision.
Tensor in_fp32(const Tensor& tensor) { return alias(tensor).to(at::kFloat); }

Tensor convolution(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                   c10::IntArrayRef stride, c10::IntArrayRef padding, c10::IntArrayRef dilation, bool transposed,
                   c10::IntArrayRef output_padding, int64_t groups) {
  require_on_device(weight, "convolution");
  note_launch("convolution", {input, weight});
  const auto guard = emulate();
  const std::optional<Tensor> host_bias = bias && bias->defined() ? std::optional(in_fp32(*bias)) : std::nullopt;
  const Tensor output = at::convolution(in_fp32(input), in_fp32(weight), host_bias, stride, padding, dilation,
                                        transposed, output_padding, groups);
  return (half_is_faulty && input.dtype() == at::kHalf ? output * NAN : output).to(device, input.scalar_type());
}

std::tuple<Tensor, Tensor, Tensor> convolution_backward(const Tensor& gradient, const Tensor& input,
                                                        const Tensor& weight, c10::IntArrayRef stride,
                                                        c10::IntArrayRef padding, c10::IntArrayRef dilation,
                                                        bool transposed, c10::IntArrayRef output_padding,
                                                        int64_t groups, std::array<bool, 3> wanted) {
  note_launch("convolution_backward", {input, weight});
  const auto guard = emulate();
  // In channels-last, oneDNN hangs or crashes on a strided 1x1 convolution of three channels.
  const auto plain = [](const Tensor& tensor) { return in_fp32(tensor).clone(at::MemoryFormat::Contiguous); };
  const auto [x, w, b] =
      at::convolution_backward(plain(gradient), plain(input), plain(weight), at::IntArrayRef(weight.size(0)), stride,
                               padding, dilation, transposed, output_padding, groups, wanted);
  const auto moved = [&](const Tensor& tensor) {
    return tensor.defined() ? tensor.to(device, input.scalar_type()) : tensor;
  };
  return {moved(x), moved(w), moved(b)};
}

/// A GPU has one fused operator each way, where other devices get some thirty small ones.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const std::optional<Tensor>& mask,
                 double dropout, bool causal, std::optional<double> scale, bool /*grouped*/) {
  const at::Context& context = at::globalContext();
  if (!context.userEnabledCuDNNSDP() && !context.userEnabledFlashSDP() && !context.userEnabledMemEfficientSDP())
    return std::get<0>(at::_scaled_dot_product_attention_math(queries, keys, values, mask, dropout, causal, {}, scale));
  note_launch("scaled_dot_product_attention", {queries, keys});
  const auto guard = emulate();
  const bool learns = wants_gradient(queries);
  const auto own = [&](const Tensor& tensor) { return tensor.detach().requires_grad_(learns); };
  const std::array kept{own(queries), own(keys), own(values)};
  const Tensor output =
      std::get<0>(at::_scaled_dot_product_attention_math(kept[0], kept[1], kept[2], mask, dropout, causal, {}, scale));
  // As there, the result is stored by token.
  const Tensor by_token = output.detach().transpose(1, 2).contiguous().transpose(1, 2).variable_data();
  return with_backward(by_token, {queries, keys, values}, [=](const Tensor& gradient) {
    note_launch("scaled_dot_product_attention_backward", {kept[0], kept[1]});
    const auto inner_guard = emulate();
    output.backward(gradient);
    return std::vector{kept[0].grad(), kept[1].grad(), kept[2].grad()};
  });
}

void fallback(const c10::OperatorHandle& operation, torch::jit::Stack* stack) {
  const std::string& name = operation.schema().name();
  std::vector<Tensor> tensors;
  for (const c10::IValue& argument : torch::jit::last(stack, operation.schema().arguments().size())) {
    if (argument.isTensor()) tensors.push_back(argument.toTensor());
    if (argument.isTensorList()) std::ranges::copy(argument.toTensorVector(), std::back_inserter(tensors));
  }
  for (const Tensor& tensor : tensors) require_on_device(tensor, name);
  note_launch(name.substr(name.rfind(':') + 1), tensors);
  const auto guard = emulate();
  at::native::cpu_fallback(operation, stack, true);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_copy_from", copy_from);
  library.impl("_copy_from_and_resize", copy_from_and_resize);
  library.impl("_local_scalar_dense", item);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("native_group_norm", torch::CppFunction::makeFromBoxedFunction<&fallback>());
  library.impl("native_layer_norm", torch::CppFunction::makeFromBoxedFunction<&fallback>());
  library.impl("_foreach_add_.List", torch::CppFunction::makeFromBoxedFunction<&fallback>());
  library.impl("convolution_overrideable", convolution);
  library.impl("convolution_backward_overrideable", convolution_backward);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { library.impl("scaled_dot_product_attention", attention); }

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fallback>());
}

std::vector<Launch> launches_in(const std::function<void()>& work) {
  launches.emplace();
  work();
  return std::exchange(launches, std::nullopt).value();
}

void install() {
  c10::register_privateuse1_backend("sim");
  c10::SetAllocator(type, new Allocator);
  const c10::impl::DeviceGuardImplRegistrar registrar(type, new Guard);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  memory_caps()[type] = [](c10::Device, int64_t bytes) { cap_bytes = bytes; };
  host_queues()[type] = [](c10::Device, void (*function)(void*), void* argument) {
    note_launch("host_function", {});
    std::thread(function, argument).join();  // as a driver does, on a thread of its own
  };
}

}  // namespace lanner::simulated
