#include "lanner/report/evaluation_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "lanner/base/units.h"
#include "lanner/metrics/deviations.h"
#include "lanner/report/browser.h"

namespace lanner::report {
namespace {

/// With more classes than this, curves and the matrix show those that do worst.
constexpr size_t most_shown = 20;

std::string fate_words(Fate fate) {
  std::string name(fate_names.at(static_cast<size_t>(fate)));
  std::ranges::replace(name, '_', ' ');
  return name;
}

/// Those with no objects come last.
std::vector<int> worst_classes_first(const Metrics& metrics) {
  std::vector<int> indices(metrics.classes.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, [&](int i) { return metrics.classes[i].ap.value_or(2); });
  return indices;
}

std::vector<int> shown_classes(const Metrics& metrics) {
  std::vector<int> indices = worst_classes_first(metrics);
  indices.resize(std::min(indices.size(), most_shown));
  std::ranges::sort(indices);
  return indices;
}

/// Red below a half, and green above.
Cell metric_cell(const Metric& value) { return {format_metric(value), value ? *value - 0.5 : 0}; }

Table class_table(const Evaluation& evaluation, const std::vector<std::string>& names) {
  const bool has_points = evaluation.mistakes && !evaluation.mistakes->classes.empty();
  Table rows{{{"class"}, {"objects"}}};
  for (const auto& [shape, metrics] : evaluation.by_shape | std::views::reverse)
    rows[0].insert(rows[0].end(), {{fmt::format("{} AP", shape->name)}, {"AP50"}, {"AP75"}});
  if (has_points) rows[0].insert(rows[0].end(), {{"precision"}, {"recall"}, {"threshold"}});
  for (const int index : worst_classes_first(evaluation.main())) {
    std::vector<Cell>& row = rows.emplace_back();
    row = {{names[index]}, {format_count(evaluation.by_shape.begin()->second.classes[index].objects)}};
    for (const auto& [shape, metrics] : evaluation.by_shape | std::views::reverse) {
      const ClassMetrics& own = metrics.classes[index];
      for (const Metric& value : {own.ap, own.ap50, own.ap75}) row.push_back(metric_cell(value));
    }
    if (!has_points) continue;
    const ClassPoint& own = evaluation.mistakes->classes[index];
    row.insert(row.end(),
               {metric_cell(own.precision()), metric_cell(own.recall()), {fmt::format("{:.2f}", own.threshold)}});
  }
  return rows;
}

/// A curve with a value at x = 0, 0.01 and so on.
Series curve_by_percent(const std::string& name, const auto& values, double unit = 1) {
  Series series{name};
  for (const double value : values) {
    series.x.push_back(static_cast<double>(series.x.size()) / 100);
    series.y.push_back(value / unit);
  }
  return series;
}

Chart f1_chart(const Mistakes& mistakes, const Metrics& metrics, const std::vector<std::string>& names) {
  Chart chart{.title = "F1 by score threshold", .x_label = "threshold", .up_to_one = true};
  for (const int index : mistakes.classes.empty() ? std::vector<int>() : shown_classes(metrics))
    chart.series.push_back(curve_by_percent(names[index], mistakes.classes[index].f1_percents, 100));
  return chart;
}

Chart precision_recall_chart(const Shape* shape, const Metrics& metrics, const std::vector<std::string>& names) {
  Chart chart{.title = fmt::format("Precision by recall, at {} {} 0.5", shape->name,
                                   shape->task == Task::keypoints ? "OKS" : "IoU"),
              .x_label = "recall",
              .up_to_one = true};
  for (const int index : shown_classes(metrics)) {
    auto precisions = metrics.classes[index].precisions;
    precisions.resize(101);
    if (metrics.classes[index].objects > 0) chart.series.push_back(curve_by_percent(names[index], precisions));
  }
  return chart;
}

void add_deviations(Page& page, const Evaluation& evaluation, const std::vector<std::string>& names) {
  if (evaluation.main().deviations.empty()) return;
  const Json details = details_json(evaluation.main_shape(), evaluation.main(), names);
  const TextRows rows = deviation_rows(details);
  if (rows.empty()) return;
  const std::string oks = oks_text(details);
  page.section(oks.empty() ? "Angles" : "Points", Place::left);
  page.table(table_of(rows), 1, "short");
  page.note(oks.empty() ? "Of the objects that a detection overlaps by half. A near-square has no long side."
                        : fmt::format("Of the objects that are found by their box or their points. {}.", oks));
}

void add_mistakes(Page& page, const Evaluation& evaluation, const Mistakes& mistakes,
                  const std::vector<std::string>& names) {
  page.section("Mistakes", Place::left);
  constexpr std::array<const char*, fate_names.size()> meanings{"found, with the right class",
                                                                "nothing was detected there",
                                                                "the right class, but overlapping by under half",
                                                                "the right place, but another class",
                                                                "a second detection of an object, or of a part of it",
                                                                "any other detection"};
  Table counts{{{"kind"}, {"meaning"}, {"count"}}};
  for (size_t i = 0; i < meanings.size(); ++i)
    counts.push_back({{fate_words(static_cast<Fate>(i))}, {meanings.at(i)}, {format_count(mistakes.counts.at(i))}});
  page.table(counts, 2);
  page.note(mistakes.threshold
                ? fmt::format("With each class at its own threshold, and at {} IoU 0.5.",
                              evaluation.main_shape().task == Task::oriented ? evaluation.main_shape().name : "box")
                : fmt::format("No detection is right at any score, so no threshold can be suggested. These are at {}.",
                              usual_threshold));
  page.section("Confusion matrix");
  page.table(confusion_table(mistakes, shown_classes(evaluation.boxes()), names), 1, "matrix");
}

/// It is 0 or 100 only for none or all.
std::string percent_text(double share) {
  return fmt::format("{:.0f}%", share > 0 && share < 1 ? std::clamp(100 * share, 1.0, 99.0) : 100 * share);
}

std::string verdict_sentence(const Evaluation& evaluation) {
  if (!evaluation.main().ap()) return "These images have no labelled object to find.";
  if (!evaluation.mistakes)
    return fmt::format("{} AP is {}.", capitalised(evaluation.main_shape().name),
                       format_metric(evaluation.main().ap()));
  const Mistakes& mistakes = *evaluation.mistakes;
  if (mistakes.count(Fate::hit) == 0) return "It finds none of the objects.";
  const Metric median = evaluation.main_shape().task == Task::keypoints ? evaluation.main().median_deviation : Metric();
  return fmt::format("It finds {} of the objects, and {} of its detections are right.{}",
                     percent_text(mistakes.recall()), percent_text(mistakes.precision()),
                     median ? fmt::format(" The median point is {:.1f} pixels off.", *median) : "");
}

Figures headline_figures(const Evaluation& evaluation) {
  Figures figures;
  for (const auto& [shape, metrics] : evaluation.by_shape | std::views::reverse) {
    figures.emplace_back(fmt::format("{} AP", shape->name), format_metric(metrics.ap()));
    figures.emplace_back(fmt::format("{} AP50", shape->name), format_metric(metrics.ap50()));
  }
  if (const Metric median = evaluation.main().median_deviation;
      median && evaluation.main_shape().task == Task::oriented)
    figures.emplace_back("median angle error", fmt::format("{:.1f}°", *median));
  if (const auto& rows = evaluation.mistakes; rows && rows->count_error) {
    figures.emplace_back("F1", format_metric(rows->f1()));
    figures.emplace_back("count error", fmt::format("{:.2f}", *rows->count_error));
  }
  if (evaluation.mistakes && evaluation.mistakes->threshold)
    figures.emplace_back("threshold", fmt::format("{:.2f}", *evaluation.mistakes->threshold));
  return figures;
}

}  // namespace

Table confusion_table(const Mistakes& mistakes, const std::vector<int>& shown, const std::vector<std::string>& names) {
  // Rows and columns are the shown classes, the other classes together, and then two kinds of mistake.
  const size_t classes = shown.size() + (shown.size() < names.size() ? 1 : 0);
  const auto place_of = [&](int index) {
    return index < 0 ? classes + 1 : static_cast<size_t>(std::ranges::find(shown, index) - shown.begin());
  };
  std::vector counts(classes + 2, std::vector<int64_t>(classes + 2));
  for (const auto& [labelled, detected, count] : mistakes.confusion)
    counts[place_of(labelled)][place_of(detected)] += count;
  int64_t told_apart = 0;
  for (int index = 0; const ClassPoint& own : mistakes.classes) {
    const size_t place = place_of(index++);
    counts[place][classes] += own.misplaced;
    counts[place][classes + 1] -= own.misplaced;
    counts[classes][place] += own.duplicates;
    counts[classes + 1][place] -= own.misplaced + own.duplicates;
    told_apart += own.misplaced + own.duplicates;
  }
  // Earlier releases stored only the sums.
  const bool is_apart = told_apart == mistakes.count(Fate::misplaced) + mistakes.count(Fate::duplicate);
  std::vector<std::string> row_names;
  for (const int index : shown) row_names.push_back(names[index]);
  row_names.resize(classes, "(other classes)");
  std::vector<std::string> column_names = row_names;
  row_names.insert(row_names.end(),
                   {"(duplicate)", is_apart ? "(false alarm)" : "(false alarm, duplicate or misplaced)"});
  column_names.insert(column_names.end(), {"(misplaced)", is_apart ? "(missed)" : "(missed or misplaced)"});

  Table rows{{{"labelled ↓, detected →"}}};
  for (size_t labelled = 0; labelled < counts.size(); ++labelled) {
    if (labelled == classes && !is_apart) continue;
    rows[0].push_back({column_names[labelled]});
    const auto total = static_cast<double>(std::reduce(counts[labelled].begin(), counts[labelled].end()));
    rows.push_back({{row_names[labelled]}});
    for (size_t detected = 0; detected < counts.size(); ++detected) {
      if (detected == classes && !is_apart) continue;
      const int64_t count = counts[labelled][detected];
      const double share = static_cast<double>(count) / std::max(1.0, total) / 2;
      rows.back().push_back({count > 0 ? format_count(count) : "·", detected == labelled ? share : -share});
    }
  }
  return rows;
}

void add_verdict(Page& page, const Evaluation& evaluation, const std::vector<Limit>& limits,
                 const Diagnostics& diagnostics) {
  page.section("Verdict", Place::left);
  page.verdict(verdict_sentence(evaluation));
  page.figures(headline_figures(evaluation));
  const Json counts{{"objects", evaluation.main().objects}, {"model_labelled", evaluation.main().made_masks}};
  if (const std::string made = made_masks_text(counts); !made.empty()) page.note(made + ".");
  if (!limits.empty()) page.heading("What most limits this model");
  for (const Limit& limit : limits) page.paragraph(limit.advice, limit.headline);
  add_pointer_to_findings(page, diagnostics);
}

void add_evaluation(Page& page, const Evaluation& evaluation, const std::vector<std::string>& class_names,
                    const Json& images) {
  page.section("Classes", Place::right);
  page.table(class_table(evaluation, class_names), 1, images.is_null() ? "" : "short classes");
  if (const std::string text = unjudged_text(evaluation.main(), class_names); !text.empty()) page.note(text);
  add_browser(page, images);
  add_deviations(page, evaluation, class_names);
  if (evaluation.mistakes) add_mistakes(page, evaluation, *evaluation.mistakes, class_names);
  page.section("Curves");
  std::vector<Chart> charts;
  for (const auto& [shape, metrics] : evaluation.by_shape | std::views::reverse)
    charts.push_back(precision_recall_chart(shape, metrics, class_names));
  if (evaluation.mistakes) charts.push_back(f1_chart(*evaluation.mistakes, evaluation.boxes(), class_names));
  page.charts(charts);
  if (class_names.size() > most_shown)
    page.note(fmt::format("The curves and the matrix show the {} classes with the lowest AP.", most_shown));
}

}  // namespace lanner::report
