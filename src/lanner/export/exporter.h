#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "lanner/base/observer.h"
#include "lanner/geometry/box.h"
#include "lanner/models/description.h"

namespace lanner {

/// What an exported file takes and gives. docs/deployment.md has each contract.
enum class Profile : uint8_t { standard, epd, raw, fixed };

constexpr std::array<std::string_view, 4> profile_names{"standard", "epd", "raw", "fixed"};

/// Of a file's layers. Its input, outputs and boxes are the same in each.
enum class FilePrecision : uint8_t { fp32, fp16, int8 };

constexpr std::array<std::string_view, 3> file_precision_names{"fp32", "fp16", "int8"};

/// The versions of ONNX's operators that can be written.
constexpr int oldest_opset = 11;
constexpr int newest_opset = 20;
constexpr int oldest_int8_opset = 13;  ///< the first with a step for each channel

struct ExportForm {
  Profile profile = Profile::standard;
  Size canvas;              ///< of a raw or a fixed file
  int most_detections = 0;  ///< 0 for the model's usual limit
  int opset = oldest_opset;
  int batch = 1;  ///< of a fixed file
  FilePrecision precision = FilePrecision::fp32;
  bool row_per_class = false;  ///< see RowRule
};

inline bool has_one_canvas(Profile profile) { return profile == Profile::raw || profile == Profile::fixed; }

/// What a fixed file's canvas has around a picture.
constexpr int fixed_padding = 114;

/// What easy_perception_deployment does, and expects.
namespace epd {

constexpr std::array<float, 3> bgr_mean{102.9801F, 115.9465F, 122.7717F};
constexpr int short_side = 800;
constexpr int side_multiple = 32;
constexpr int mask_side = 28;
/// The lines of a label list that come before the classes.
constexpr std::array<std::string_view, 2> first_labels{"__ignore__", "_background_"};

}  // namespace epd

class Detector;

namespace exporting {

struct Graph;

/// The model in fp32, whatever the form's precision. The model is on the CPU.
Graph graph_of(const Detector& model, const ModelDescription& description, const ExportForm& form,
               const Observer& observer = {});
/// What a file says of itself.
Metadata file_metadata(const Detector& model, const ModelDescription& description, const ExportForm& form,
                       const Graph& graph);

}  // namespace exporting

}  // namespace lanner
