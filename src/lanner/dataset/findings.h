#pragma once

#include <functional>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/problems.h"

namespace lanner {

constexpr size_t most_examples = 20;

/// Gathers the problems of one pass, one diagnostic for each code.
class Findings {
 public:
  void add(const Problem& problem, Place place, int64_t count = 1);
  /// A later diagnostic with the same code adds its count and examples to the first.
  void add(Diagnostic diagnostic);
  void add(const Findings& other);

  /// Runs a step that may throw Error, and records what it throws. False if it threw.
  bool attempt(const std::function<void()>& step);

  /// Whether `add` would keep a place, for callers to whom making one is dear.
  bool wants_example(const Problem& problem) const;
  bool has_errors() const;
  int64_t lost(Loss loss) const;
  std::vector<Place> examples_of(Loss loss) const;

  /// Errors, then warnings, then notes. Files below the working folder are named from there.
  Diagnostics diagnostics() const;

 private:
  struct Entry {
    Diagnostic diagnostic;
    std::optional<Problem> problem;  ///< where the message depends on the final count
  };

  Entry& entry_for(std::string_view code);

  std::vector<Entry> entries_;
};

}  // namespace lanner
