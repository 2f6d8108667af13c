#include "lanner/dataset/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/base/files.h"
#include "lanner/base/stand_ins.h"
#include "lanner/base/units.h"

namespace lanner {

Findings::Entry& Findings::entry_for(std::string_view code) {
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& own) { return own.diagnostic.code == code; });
  return entry != entries_.end() ? *entry : entries_.emplace_back(Entry{{.code = std::string(code), .count = 0}});
}

void Findings::add(const Problem& problem, Place place, int64_t count) {
  Entry& entry = entry_for(problem.code);
  entry.problem = problem;
  entry.diagnostic.severity = problem.severity;
  entry.diagnostic.count += count;
  if (!place.file.empty() && entry.diagnostic.examples.size() < most_examples)
    entry.diagnostic.examples.push_back(std::move(place));
}

void Findings::add(Diagnostic diagnostic) {
  Diagnostic& own = entry_for(diagnostic.code).diagnostic;
  if (own.count == 0) {
    own = std::move(diagnostic);
  } else {
    own.count += diagnostic.count;
    own.examples.insert(own.examples.end(), diagnostic.examples.begin(), diagnostic.examples.end());
  }
  own.examples.resize(std::min(own.examples.size(), most_examples));
}

void Findings::add(const Findings& other) {
  for (const Entry& entry : other.entries_) {
    add(entry.diagnostic);
    entry_for(entry.diagnostic.code).problem = entry.problem;
  }
}

bool Findings::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (error.failure() != Failure::refused) throw;
    for (const Diagnostic& diagnostic : error.diagnostics()) add(diagnostic);
    return false;
  }
}

bool Findings::wants_example(const Problem& problem) const {
  return std::ranges::none_of(entries_, [&](const Entry& entry) {
    return entry.diagnostic.code == problem.code && entry.diagnostic.examples.size() >= most_examples;
  });
}

bool Findings::has_errors() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.diagnostic.severity == Severity::error; });
}

int64_t Findings::lost(Loss loss) const {
  int64_t count = 0;
  for (const Entry& entry : entries_)
    count += entry.problem && entry.problem->loss == loss ? entry.diagnostic.count : 0;
  return count;
}

std::vector<Place> Findings::examples_of(Loss loss) const {
  std::vector<Place> places;
  for (const Entry& entry : entries_) {
    if (entry.problem && entry.problem->loss == loss)
      std::ranges::copy(entry.diagnostic.examples, std::back_inserter(places));
  }
  return places;
}

Diagnostics Findings::diagnostics() const {
  std::error_code ignored;
  const std::string here = fs::current_path(ignored).native() + '/';
  Diagnostics result;
  for (const Entry& entry : entries_) {
    Diagnostic& diagnostic = result.emplace_back(with_original_paths(entry.diagnostic));
    if (entry.problem) {
      diagnostic.message =
          fmt::format(fmt::runtime(entry.problem->message), count_of(diagnostic.count, entry.problem->noun));
      diagnostic.help = entry.problem->help;
    }
    for (Place& place : diagnostic.examples) {
      if (!ignored && place.file.starts_with(here)) place.file.erase(0, here.size());
    }
  }
  std::ranges::stable_sort(result, {}, &Diagnostic::severity);
  return result;
}

}  // namespace lanner
