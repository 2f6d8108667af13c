#include "lanner/report/parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "lanner/base/units.h"
#include "lanner/imaging/draw.h"
#include "lanner/metrics/deviations.h"

namespace lanner::report {
namespace {

Table table_of(const TextRows& rows) {
  Table table;
  for (const auto& row : rows) {
    if (row.size() < 2) continue;
    std::vector<Cell>& cells = table.emplace_back();
    for (const std::string& text : row) cells.push_back({text});
  }
  return table;
}

/// With more classes than this, curves and the matrix show those that do worst.
constexpr size_t most_shown = 20;

std::string fate_words(Fate fate) {
  std::string name(fate_names.at(static_cast<size_t>(fate)));
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::vector<int> shown_classes(const Metrics& metrics) {
  std::vector<int> indices(metrics.classes.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, [&](int i) { return metrics.classes[i].ap.value_or(2); });
  indices.resize(std::min(indices.size(), most_shown));
  std::ranges::sort(indices);
  return indices;
}

Cell metric_cell(const Metric& value) { return {format_metric(value), value.value_or(0)}; }

Table class_table(const Evaluation& evaluation, const std::vector<std::string>& names) {
  Table rows{{{"class"}, {"objects"}}};
  for (size_t i = 0; i < names.size(); ++i)
    rows.push_back({{names[i]}, {format_count(evaluation.by_shape.begin()->second.classes[i].objects)}});
  for (const auto& [shape, metrics] : evaluation.by_shape) {
    for (size_t i = 0; i < 3; ++i) rows[0].push_back({fmt::format("{} {}", shape->name, Metrics::names.at(i))});
    for (size_t i = 0; i < names.size(); ++i) {
      const ClassMetrics& own = metrics.classes[i];
      for (const Metric& value : {own.ap, own.ap50, own.ap75}) rows[i + 1].push_back(metric_cell(value));
    }
  }
  if (!evaluation.mistakes || evaluation.mistakes->classes.empty()) return rows;
  rows[0].insert(rows[0].end(), {{"threshold"}, {"precision"}, {"recall"}});
  for (size_t i = 1; const ClassPoint& own : evaluation.mistakes->classes) {
    std::vector<Cell>& row = rows[i++];
    row.insert(row.end(),
               {{fmt::format("{:.2f}", own.threshold)}, metric_cell(own.precision()), metric_cell(own.recall())});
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

/// Each cell is shaded by its share of its row.
Table confusion_table(const Mistakes& mistakes, std::vector<int> shown, const std::vector<std::string>& names) {
  shown.push_back(-1);
  Table rows{{{"labelled ↓, detected →"}}};
  for (const int labelled : shown) {
    rows[0].push_back({labelled < 0 ? "(missed)" : names[labelled]});
    std::map<int, int64_t> counts;
    double total = 0;
    for (const Confusion& cell : mistakes.confusion) {
      if (cell.labelled == labelled) total += static_cast<double>(counts[cell.detected] = cell.count);
    }
    std::vector<Cell> row{{labelled < 0 ? "(nothing)" : names[labelled]}};
    for (const int detected : shown) {
      const int64_t count = counts[detected];
      const double share = static_cast<double>(count) / std::max(1.0, total);
      row.push_back({count > 0 ? format_count(count) : "·", detected == labelled ? share : -share});
    }
    rows.push_back(row);
  }
  return rows;
}

void add_deviations(Page& page, const Evaluation& evaluation, const std::vector<std::string>& names) {
  if (evaluation.main().deviations.empty()) return;
  const Json details = details_json(evaluation.main_shape(), evaluation.main(), names);
  const TextRows rows = deviation_rows(details);
  if (rows.empty()) return;
  const std::string oks = oks_text(details);
  page.heading(oks.empty() ? "Angles" : "Points");
  page.paragraph(oks.empty() ? "Of the objects that a detection overlaps by half. A near-square has no long side."
                             : fmt::format("Of the objects that are found by their box or their points. {}.", oks));
  page.table(table_of(rows));
}

void add_mistakes(Page& page, const Evaluation& evaluation, const Mistakes& mistakes,
                  const std::vector<std::string>& names) {
  page.section("Mistakes");
  const std::string outcome = fmt::format("{:.0f}% of the detections are right, and {:.0f}% of the objects are found",
                                          100 * mistakes.precision(), 100 * mistakes.recall());
  if (mistakes.threshold) {
    page.paragraph(
        fmt::format("With each class at its own, {}. All below is at those thresholds, and {} IoU 0.5.", outcome,
                    evaluation.main_shape().task == Task::oriented ? evaluation.main_shape().name : "box"),
        fmt::format("Common score threshold: {:.2f}.", *mistakes.threshold));
  } else {
    page.paragraph(fmt::format(
        "No detection is right at any score, so no threshold can be suggested. All below is at {}.", usual_threshold));
  }
  constexpr std::array<const char*, fate_names.size()> meanings{"found, with the right class",
                                                                "nothing was detected there",
                                                                "the right class, but overlapping by under half",
                                                                "the right place, but another class",
                                                                "a second detection of an object, or of a part of it",
                                                                "any other detection"};
  Table counts{{{""}, {""}, {"count"}}};
  for (size_t i = 0; i < meanings.size(); ++i)
    counts.push_back({{fate_words(static_cast<Fate>(i))}, {meanings.at(i)}, {format_count(mistakes.counts.at(i))}});
  page.table(counts, 2);
  page.heading("Confusion matrix");
  page.table(confusion_table(mistakes, shown_classes(evaluation.boxes()), names));
  page.paragraph("A misplaced detection counts twice here: as a miss, and as a detection of nothing.");
}

}  // namespace

void add_dataset(Page& page, const std::vector<Class>& classes, const DatasetSummary& summary) {
  page.section("Dataset");
  if (summary.splits.empty()) return page.paragraph("No image could be read.");
  page.table(table_of(count_rows(classes, summary)));
  for (const auto& row : size_rows(summary)) page.paragraph(row[1], row[0] + ":");
}

void add_findings(Page& page, const Diagnostics& diagnostics) {
  page.section("Findings");
  if (diagnostics.empty()) page.paragraph("Nothing was found to be wrong.");
  for (const Diagnostic& one : diagnostics) {
    page.paragraph(one.message + (one.help.empty() ? "" : ". Help: " + one.help),
                   fmt::format("{} [{}]", severity_name(one.severity), one.code));
    std::string examples;
    for (const auto& [file, line, record, excerpt] : one.examples)
      examples += fmt::format("{}{}  {} {}\n", file, line > 0 ? fmt::format(":{}", line) : "", record, excerpt);
    if (!examples.empty()) page.preformatted(examples);
  }
}

Figures headline_figures(const Evaluation& evaluation) {
  Figures figures;
  for (const auto& [shape, metrics] : evaluation.by_shape) {
    figures.emplace_back(fmt::format("{} AP", shape->name), format_metric(metrics.ap()));
    figures.emplace_back(fmt::format("{} AP50", shape->name), format_metric(metrics.ap50()));
  }
  if (const Metric median = evaluation.main().median_deviation) {
    const bool of_points = evaluation.main_shape().task == Task::keypoints;
    figures.emplace_back(of_points ? "median point error" : "median angle error",
                         fmt::format("{:.1f}{}", *median, of_points ? " px" : "°"));
  }
  if (const auto& rows = evaluation.mistakes; rows && rows->count_error) {
    figures.emplace_back("precision", format_metric(rows->precision()));
    figures.emplace_back("recall", format_metric(rows->recall()));
    figures.emplace_back("F1", format_metric(rows->f1()));
    figures.emplace_back("count error an image", fmt::format("{:.2f}", *rows->count_error));
  }
  if (evaluation.mistakes && evaluation.mistakes->threshold)
    figures.emplace_back("score threshold", fmt::format("{:.2f}", *evaluation.mistakes->threshold));
  return figures;
}

std::vector<Picture> worst_pictures(const Mistakes& mistakes, const Split& split,
                                    const std::vector<std::string>& class_names, PixelRange range) {
  constexpr std::array<int, fate_names.size()> colours{2, -1, 1, 3, 4, 5};
  std::vector<Picture> pictures;
  for (const FaultyImage& faulty : mistakes.worst) {
    const ImageFile& file = split.images.at(faulty.image_index).file;
    cv::Mat picture;
    try {
      picture = picture_of(file, range, picture_side);
    } catch (const Error&) {
      continue;
    }
    std::vector<Annotation> annotations;
    std::map<std::string, int> counts;
    for (const Mark& mark : faulty.marks) {
      const std::string words = fate_words(mark.fate);
      const std::string caption =
          mark.fate == Fate::hit ? "" : fmt::format("{}: {}", words, class_names.at(mark.class_index));
      annotations.push_back({mark.shapes ? *mark.shapes : Instance{.box = mark.box},
                             colours.at(static_cast<size_t>(mark.fate)), faulty.mistakes > 25 ? "" : caption});
      ++counts[words];
    }
    draw_annotations(picture, file.size, annotations);
    std::string caption = file.path.filename();
    for (const auto& [words, count] : counts) caption += fmt::format(" · {} {}", words, count);
    pictures.push_back(picture_for_page(picture, caption));
  }
  return pictures;
}

void add_evaluation(Page& page, const Evaluation& evaluation, const std::vector<std::string>& class_names,
                    const std::vector<Picture>& worst) {
  page.section("Classes");
  page.table(class_table(evaluation, class_names));
  if (const std::string text = unjudged_text(evaluation.main(), class_names); !text.empty()) page.paragraph(text);
  add_deviations(page, evaluation, class_names);
  std::vector<Chart> charts;
  for (const auto& [shape, metrics] : evaluation.by_shape)
    charts.push_back(precision_recall_chart(shape, metrics, class_names));
  if (evaluation.mistakes) charts.push_back(f1_chart(*evaluation.mistakes, evaluation.boxes(), class_names));
  page.charts(charts);
  if (class_names.size() > most_shown)
    page.paragraph(fmt::format("The curves and the matrix show the {} classes with the lowest AP.", most_shown));
  if (evaluation.mistakes) add_mistakes(page, evaluation, *evaluation.mistakes, class_names);
  if (worst.empty()) return;
  page.section("Worst images");
  page.paragraph(
      "Green is a hit, red a missed object, orange a false alarm, yellow misplaced, pink confused and violet a "
      "duplicate. "
      "Look for wrong labels here first.");
  page.gallery(worst);
}

}  // namespace lanner::report
