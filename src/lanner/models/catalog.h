#pragma once

#include <functional>

#include "lanner/models/family.h"

namespace lanner {

const std::vector<Family>& families();

/// By family, and smallest first within one.
const std::vector<const ModelSpec*>& all_specs();

/// Null for an unknown name.
const ModelSpec* find_spec(std::string_view name);

/// The model that `file` names. Throws `newer-format` for an unknown one.
const ModelSpec& spec_called(std::string_view name, const fs::path& file);

/// The first model for the task that passes a test. Throws `not-supported` if none does, as the next four may.
const ModelSpec& first_spec(Task task, const std::function<bool(const ModelSpec&)>& suits);
/// The default among the models that train whole. On a CPU, this is also the one that needs the least memory.
const ModelSpec& default_spec(bool on_cpu, Task task);

/// The model that trains on a frozen encoder's features, which a CPU prefers where it can.
const ModelSpec& encoder_spec(Task task);

/// The model that such features teach, which predicts fastest for what it learns.
const ModelSpec& pupil_spec(Task task);

/// The model that a GPU prefers, where its best weights can be had.
const ModelSpec& gpu_spec(Task task);

/// The names of the models that pass a test, for messages.
std::vector<std::string> model_names(const std::function<bool(const ModelSpec&)>& wanted = nullptr);

/// Some model's published weights by this name, or null.
const PublishedWeights* any_weights_called(std::string_view name);

/// The parameters of a model with this many classes.
int64_t parameter_count(const ModelSpec& spec, int classes);

}  // namespace lanner
