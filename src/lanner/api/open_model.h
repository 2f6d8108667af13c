#pragma once

#include <memory>

#include "lanner/inference/trained_model.h"

namespace lanner {

bool is_onnx_name(const fs::path& file);

/// A weights file from any source, or an ONNX file that Lanner wrote.
std::unique_ptr<Predictor> open_predictor(const fs::path& file, const ModelChoices& choices, const Resources& resources,
                                          const Observer& observer);

}  // namespace lanner
