#pragma once

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/family.h"

namespace lanner {

struct ResNetOptions {
  int depth = 50;  ///< 18, 50 or 101
  Norm norm = Norm::frozen;
  size_t frozen_stages = 0;  ///< the first so many are not trained, and with any of them, nor is the stem
  Conventions conventions;
};

/// What the families here use: a pretrained ResNet keeps its stem and first stage, and one from scratch trains them.
ResNetOptions usual_resnet(int depth, const ModelDescription& description);

/// A ResNet without its classifier. Its levels have strides 4, 8, 16 and 32.
std::unique_ptr<Backbone> make_resnet(Parameters& store, const ResNetOptions& options);

/// The sizes, ImageNet weights and default recipe that go with a ResNet of this depth, for a family to change.
ModelSpec resnet_model(std::string name, std::string summary, int depth, Task task, decltype(ModelSpec::build) build);

/// "-r50" or "-r101", for a file under Lanner's names.
std::string resnet_suffix(const WeightsSource& source);

/// An ImageNet classifier from timm or torchvision.
KeyScheme resnet_classifier_scheme();

/// BGR pixels in 0..255 less a mean, on a ResNet that Caffe trained.
Conventions caffe_conventions(std::array<float, 3> mean);

/// A ResNet under a pyramid from `first_level` on, from a trainer that is built on detectron2.
KeyScheme detectron2_resnet_scheme(std::string name, int first_level);

}  // namespace lanner
