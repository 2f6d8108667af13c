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
enum class Profile : uint8_t { standard, epd, raw };

constexpr std::array<std::string_view, 3> profile_names{"standard", "epd", "raw"};

/// The versions of ONNX's operators that can be written.
constexpr int oldest_opset = 11;
constexpr int newest_opset = 20;

struct ExportForm {
  Profile profile = Profile::standard;
  Size canvas;              ///< of a raw file
  int most_detections = 0;  ///< 0 for the model's own limit
  int opset = oldest_opset;
};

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

/// The bytes of an ONNX file. The model is on the CPU.
std::string export_onnx(const Detector& model, const ModelDescription& description, const ExportForm& form,
                        const Observer& observer = {});

}  // namespace lanner
