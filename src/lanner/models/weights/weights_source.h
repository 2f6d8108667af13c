#pragma once

#include <map>
#include <memory>
#include <optional>

#include "lanner/archive/tensor_file.h"
#include "lanner/models/description.h"
#include "lanner/models/family.h"
#include "lanner/models/parameters.h"

namespace lanner {

/// A weights file of Lanner's or of another trainer's, seen under Lanner's names and in its layout.
class WeightsSource {
 public:
  /// Refuses a file whose names follow no scheme.
  explicit WeightsSource(const fs::path& file);

  const fs::path& file() const { return tensors_->file(); }
  const KeyScheme& scheme() const { return scheme_; }
  bool is_lanners() const { return tensors_->metadata().contains("lanner_model"); }
  /// Nothing for a backbone alone.
  const std::optional<ModelDescription>& description() const { return description_; }

  bool has(const std::string& name) const { return their_names_.contains(name); }
  /// An extent of a tensor, or 0.
  int64_t extent_of(const std::string& name, size_t axis) const;
  int64_t rows_of(const std::string& name) const { return extent_of(name, 0); }
  /// A tensor or a setting, by the trainer's name for it.
  std::optional<std::vector<double>> numbers_at(const std::string& key) const;
  /// The classes' names, where another trainer's file has them.
  std::vector<std::string> listed_names() const;

  /// The parameter's values on the host; for one that depends on the classes, with the rows of the file's own classes.
  /// Refuses a tensor that is missing, has another shape or is not finite.
  Tensor read(const Parameter& parameter) const;
  /// The file's names for the tensors that the model has no place for, but for known spares.
  std::vector<std::string> left_over(const Parameters& store, std::string_view own_prefix = "") const;
  /// Refuses a file that has any.
  void require_all_used(const Parameters& store, const std::string& model) const;

  /// Where the file shows that it was trained with other settings than Lanner assumes: the first, in words.
  std::optional<std::string> unusual_setting() const;

 private:
  void recognise();
  bool is_spare(const std::string& their_name) const;

  std::unique_ptr<TensorFile> tensors_;
  KeyScheme scheme_{.name = "Lanner"};
  std::map<std::string, std::string> their_names_;
  std::optional<ModelDescription> description_;
};

}  // namespace lanner
