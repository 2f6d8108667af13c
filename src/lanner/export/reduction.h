#pragma once

#include "lanner/export/verification.h"
#include "lanner/inference/trained_model.h"

namespace lanner {

/// A file in fewer bits, beside the same in fp32.
struct Reduction {
  int64_t layers = 0;
  int64_t float_layers = 0;  ///< of those, left in fp32
  int64_t fp32_bytes = 0;
  double fp32_image_seconds = 0;
  int64_t judged_images = 0;  ///< 0 where there are no labels
  std::optional<double> model_ap;
  std::optional<double> file_ap;
};

/// The images that such a file is calibrated on, and those that it is judged on.
struct ReductionData {
  std::vector<ImageFile> images;
  std::optional<Split> judged;
  std::vector<Class> classes;      ///< of that split
  std::vector<Class> own_classes;  ///< the model's, under the names by which they meet those
};

struct ReducedFile {
  std::string bytes;
  double image_seconds = 0;
  Reduction reduction;  ///< without the figures of fp32
};

/// The graph in the form's precision. It warns if that loses accuracy, or if nothing shows whether it does.
ReducedFile reduced_file(const exporting::Graph& graph, const TrainedModel& model, const ExportForm& form,
                         const ReductionData& data, int threads, const Observer& observer);

}  // namespace lanner
