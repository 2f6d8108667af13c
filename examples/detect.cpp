// Finds objects with a file that `lanner export` wrote, using ONNX Runtime alone.
// usage: detect MODEL.onnx WIDTH HEIGHT < FRAME.rgb     (8-bit RGB, row by row, as a camera gives it)
// build: c++ -std=c++20 detect.cpp -I ONNXRUNTIME/include -L ONNXRUNTIME/lib -lonnxruntime -o detect

#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdio>
#include <sstream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: detect MODEL.onnx WIDTH HEIGHT < FRAME.rgb");
  const std::array<int64_t, 3> shape{std::stoi(argv[3]), std::stoi(argv[2]), 3};
  std::vector<uint8_t> pixels(shape[0] * shape[1] * shape[2]);
  if (std::fread(pixels.data(), 1, pixels.size(), stdin) != pixels.size()) throw std::runtime_error("too few pixels");

  const Ort::Env environment;
  Ort::Session session(environment, argv[1], Ort::SessionOptions());
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
  const auto image = Ort::Value::CreateTensor(memory, pixels.data(), pixels.size(), shape.data(), shape.size());
  const std::array inputs{"image"};
  const std::array outputs{"boxes", "labels", "scores"};
  const auto results = session.Run({}, inputs.data(), &image, 1, outputs.data(), outputs.size());

  // A label is an index into the JSON lists under the metadata keys "classes" and "class_thresholds".
  const auto list = session.GetModelMetadata().LookupCustomMetadataMapAllocated("class_thresholds",
                                                                                Ort::AllocatorWithDefaultOptions());
  if (!list) throw std::runtime_error("the file has no thresholds: export it again");
  std::vector<double> thresholds;
  std::istringstream text(list.get());
  for (double value = 0; text.ignore() >> value;) thresholds.push_back(value);

  const auto* labels = results[1].GetTensorData<int64_t>();
  const auto* scores = results[2].GetTensorData<float>();
  for (size_t row = 0; row < results[2].GetTensorTypeAndShapeInfo().GetElementCount(); ++row) {
    if (scores[row] < thresholds.at(labels[row])) continue;
    const float* box = results[0].GetTensorData<float>() + 4 * row;
    std::printf("%d %.2f %.0f %.0f %.0f %.0f\n", static_cast<int>(labels[row]), scores[row], box[0], box[1], box[2],
                box[3]);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
