#include "lanner/api/models.h"

#include "lanner/archive/download.h"
#include "lanner/train/trained_model.h"

namespace lanner {

std::vector<ModelReport> list_models() {
  std::vector<ModelReport> reports;
  for (const ModelEntry& entry : model_catalog()) {
    reports.push_back({&entry, parameter_count(entry, 80),
                       (entry.has_imagenet_backbone() &&
                        fs::exists(hub_cache_file(entry.imagenet_repository, "model.safetensors"))) ||
                           (entry.has_coco_weights() && fs::exists(torchvision_cache_file(entry.coco_weights)))});
  }
  return reports;
}

}  // namespace lanner
