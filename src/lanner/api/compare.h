#pragma once

#include "lanner/api/evaluate.h"

namespace lanner {

struct CompareOptions {
  std::vector<fs::path> runs;  ///< two or more; the others are compared with the first
  fs::path data;               ///< by default the last run's
  std::string split;
  fs::path out;  ///< the HTML file to write, if any
  LoadOptions load;
  Resources resources;
};

/// One run's AP for a class, or for all.
struct ComparedAp {
  Metric ap;
  std::optional<std::pair<double, double>> interval;  ///< 95%, of its difference from the first run's

  /// "better" or "worse" where that interval leaves out zero, and else "noise". Empty where there is none.
  std::string verdict() const;
};

/// An image in which the runs do not find the same.
struct DifferingImage {
  std::string file;
  int64_t differences = 0;        ///< the objects that only some hit, and the gap in detections of no object
  std::vector<int64_t> mistakes;  ///< by run
};

struct CompareReport {
  std::vector<std::string> runs;
  std::string verdict;         ///< one sentence: which run to take, and why
  std::optional<size_t> take;  ///< that run; nothing where none finds an object
  /// Each row is an option or a fact about the data, and then its value in each run. Only those that differ are there.
  std::vector<std::vector<std::string>> recipe;
  std::vector<std::vector<std::string>> data;
  int64_t images = 0;
  const Shape* shape = nullptr;  ///< the finest that every run and the data have
  std::vector<std::string> class_names;
  std::vector<int64_t> objects;                  ///< these two have each class, and last all together
  std::vector<std::vector<ComparedAp>> aps;      ///< then by run
  Json reported = Json::array();                 ///< for each run; see reported_json
  std::vector<double> frames_per_second;         ///< for each run, here, with one picture at a time
  std::vector<DifferingImage> differing_images;  ///< a few, the greatest difference first

  /// Its APs as a table with a heading, all together first.
  std::vector<std::vector<std::string>> ap_rows() const;
  /// The same for each run's AP and speed, and the figures of what `predict` reports.
  std::vector<std::vector<std::string>> reported_rows() const;
};

/// Judges every run on the same images: those of the split that none of them was trained on.
CompareReport compare(const CompareOptions& options, const Observer& observer = {});

}  // namespace lanner
