#pragma once

#include <map>
#include <memory>
#include <string>

#include "lanner/archive/tensor_file.h"
#include "lanner/runtime/tensor.h"

namespace lanner::exporting {

/// An ONNX file with one input, in ONNX Runtime on the CPU. What that refuses throws `bad-onnx`.
class Session {
 public:
  /// `file` is for messages.
  Session(std::string_view bytes, fs::path file, int threads);
  ~Session();

  Metadata metadata() const;
  /// With -1 for an extent that varies.
  std::vector<int64_t> input_shape() const;
  std::map<std::string, Tensor> run(const Tensor& input) const;

 private:
  struct Runtime;
  fs::path file_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace lanner::exporting
