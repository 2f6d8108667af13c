#pragma once

#include <string>

#include "lanner/base/observer.h"
#include "lanner/export/profile.h"
#include "lanner/models/description.h"

namespace lanner {

class Detector;

/// The bytes of an ONNX file. The model is on the CPU.
std::string export_onnx(const Detector& model, const ModelDescription& description, const ExportForm& form,
                        const Observer& observer = {});

}  // namespace lanner
