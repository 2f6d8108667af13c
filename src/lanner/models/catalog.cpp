#include "lanner/models/catalog.h"

#include <algorithm>
#include <array>

#include "lanner/models/rcnn/faster_rcnn.h"

namespace lanner {
namespace {

constexpr std::array catalog{
    ModelEntry{"faster-rcnn-lite",
               "ResNet-18 and narrow heads, for CPUs and small cards",
               "timm/resnet18.a1_in1k",
               "Apache-2.0",
               {512, 512},
               4,
               1e-3,
               true,
               [](const ModelDescription& model) { return rcnn::make_faster_rcnn(rcnn::lite_options(), model); }},
    ModelEntry{"faster-rcnn-r50",
               "torchvision's ResNet-50 FPN",
               "timm/resnet50.a1_in1k",
               "Apache-2.0",
               {800, 1333},
               8,
               2e-4,
               false,
               [](const ModelDescription& model) { return rcnn::make_faster_rcnn({.depth = 50}, model); }},
    ModelEntry{"faster-rcnn-r101",
               "the same on ResNet-101",
               "timm/resnet101.a1_in1k",
               "Apache-2.0",
               {800, 1333},
               8,
               2e-4,
               false,
               [](const ModelDescription& model) { return rcnn::make_faster_rcnn({.depth = 101}, model); }},
};

}  // namespace

std::span<const ModelEntry> model_catalog() { return catalog; }

const ModelEntry* find_model(std::string_view name) {
  const auto* found = std::ranges::find(catalog, name, &ModelEntry::name);
  return found == catalog.end() ? nullptr : found;
}

}  // namespace lanner
