#include "lanner/export/session.h"

#include <fmt/format.h>
#include <onnxruntime_cxx_api.h>

#include "lanner/base/diagnostic.h"
#include "lanner/export/graph.h"

namespace lanner::exporting {
namespace {

auto in_runtime(const fs::path& file, const auto& work) {
  try {
    return work();
  } catch (const Ort::Exception& error) {
    fail(Failure::refused, "bad-onnx", fmt::format("ONNX Runtime cannot use {}: {:.500}", file.string(), error.what()),
         "copy the file again, or write it again with `lanner export`", {.file = file});
  }
}

}  // namespace

struct Session::Runtime {
  Ort::Env environment{ORT_LOGGING_LEVEL_FATAL};
  Ort::Session session{nullptr};
};

Session::Session(std::string_view bytes, fs::path file, int threads)
    : file_(std::move(file)), runtime_(std::make_unique<Runtime>()) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  // Or its idle threads would hold the cores that LibTorch and the decoder need between runs.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  runtime_->session =
      in_runtime(file_, [&] { return Ort::Session(runtime_->environment, bytes.data(), bytes.size(), options); });
}

Session::~Session() = default;

Metadata Session::metadata() const {
  const Ort::AllocatorWithDefaultOptions allocator;
  const Ort::ModelMetadata stored = runtime_->session.GetModelMetadata();
  Metadata metadata;
  for (const auto& key : stored.GetCustomMetadataMapKeysAllocated(allocator)) {
    metadata[key.get()] = stored.LookupCustomMetadataMapAllocated(key.get(), allocator).get();
  }
  return metadata;
}

std::vector<int64_t> Session::input_shape() const {
  return in_runtime(file_,
                    [&] { return runtime_->session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(); });
}

std::map<std::string, Tensor> Session::run(const Tensor& input) const {
  return in_runtime(file_, [&] {
    const Tensor host = input.contiguous();
    const Ort::Value value = Ort::Value::CreateTensor(
        Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU), host.data_ptr(), host.nbytes(),
        host.sizes().data(), host.dim(), static_cast<ONNXTensorElementDataType>(onnx_type(host.scalar_type())));
    const Ort::AllocatorWithDefaultOptions allocator;
    std::vector<std::string> names;
    for (size_t i = 0; i < runtime_->session.GetOutputCount(); ++i)
      names.emplace_back(runtime_->session.GetOutputNameAllocated(i, allocator).get());
    std::vector<const char*> output_names;
    for (const std::string& name : names) output_names.push_back(name.c_str());
    const std::string own_name = runtime_->session.GetInputNameAllocated(0, allocator).get();
    const char* input_name = own_name.c_str();
    std::map<std::string, Tensor> outputs;
    for (const Ort::Value& output :
         runtime_->session.Run({}, &input_name, &value, 1, output_names.data(), names.size())) {
      const auto info = output.GetTensorTypeAndShapeInfo();
      const int type = info.GetElementType();
      const Tensor tensor = at::empty(info.GetShape(), type == onnx_type(at::kLong)  ? at::kLong
                                                       : type == onnx_type(at::kInt) ? at::kInt
                                                                                     : at::kFloat);
      if (type != onnx_type(tensor.scalar_type()))
        throw Ort::Exception("an output is neither float nor integer", ORT_INVALID_GRAPH);
      std::copy_n(static_cast<const char*>(output.GetTensorRawData()), tensor.nbytes(),
                  static_cast<char*>(tensor.data_ptr()));
      outputs.emplace(names[outputs.size()], tensor);
    }
    return outputs;
  });
}

}  // namespace lanner::exporting
