#include "lanner/api/compare.h"

#include <fmt/ranges.h>

#include <set>

#include "lanner/api/open_model.h"
#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/frame_rate.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/metrics/differences.h"
#include "lanner/options/recipe_file.h"
#include "lanner/recipe/judged_outlines.h"
#include "lanner/report/browser.h"
#include "lanner/report/curves.h"
#include "lanner/report/parts.h"
#include "lanner/runs/judged_data.h"
#include "lanner/runs/run_folder.h"

namespace lanner {
namespace {

constexpr size_t most_compared_images = 1000;
constexpr size_t most_differing_images = 24;
constexpr int bootstrap_draws = 400;

using Facts = std::map<std::string, std::string>;
using TextTable = std::vector<std::vector<std::string>>;

struct ComparedRun {
  fs::path weights;
  RunFiles files;
  std::optional<DatasetRecord> record;
  OptionValues recipe;
  std::vector<std::map<std::string, double>> log;
};

ComparedRun open_run(const fs::path& model, const Observer& observer) {
  ComparedRun run{weights_file_of(model, observer)};
  if (!fs::exists(run.weights)) fail_to_read(run.weights, ENOENT);
  run.files = {run.weights.parent_path()};
  run.record = record_of(run.files);
  if (has_recipe(run.files)) {
    run.recipe = readable_recipe(run.files, observer);
    Findings().attempt([&] { run.log = report::read_log(run.files.metrics()); });
  }
  return run;
}

Facts recipe_facts(const ComparedRun& run) {
  Facts facts;
  for (const auto& [name, value] : run.recipe) facts[name.substr(2)] = text_of(value);
  if (!run.log.empty() && run.log.back().contains("step") && run.log.back().contains("seconds")) {
    facts["steps made"] = format_count(std::llround(run.log.back().at("step")));
    facts["time taken"] = format_seconds(run.log.back().at("seconds"));
  }
  return facts;
}

Facts data_facts(const DatasetRecord& record, const std::optional<DatasetRecord>& first) {
  Facts facts{{"classes", fmt::format("{}", fmt::join(record.classes, ", "))},
              {"folder", with_original_paths(record.root)}};
  for (const auto& [split, images] : record.splits) {
    facts[split + " images"] = format_count(std::ssize(images));
    if (!first) continue;
    std::set<std::string_view> digests;
    for (const auto& [name, digest] : first->splits.at(split)) digests.insert(digest);
    const int64_t changed =
        std::ranges::count_if(images, [&](const auto& entry) { return !digests.contains(entry.second); });
    facts[split + " images new or relabelled"] = format_count(changed);
  }
  return facts;
}

TextTable differing(const std::vector<Facts>& runs) {
  std::set<std::string> names;
  for (const Facts& facts : runs) {
    for (const auto& [name, value] : facts) names.insert(name);
  }
  TextTable rows;
  for (const std::string& name : names) {
    std::vector row{name};
    for (const Facts& facts : runs) row.push_back(facts.contains(name) ? facts.at(name) : "-");
    if (std::count(row.begin() + 1, row.end(), row[1]) < std::ssize(runs)) rows.push_back(std::move(row));
  }
  return rows;
}

void leave_out_seen_images(JudgedData& data, const std::vector<ComparedRun>& runs, const Observer& observer) {
  std::set<uint64_t> seen;
  for (const ComparedRun& run : runs) {
    if (!run.record) continue;
    for (const auto& [image, role] : run.record->roles_in(data.dataset)) {
      if (role == "train") seen.insert(image->content_hash);
    }
  }
  const auto count = static_cast<int64_t>(
      std::erase_if(data.split.images, [&](const LabelledImage& image) { return seen.contains(image.content_hash); }));
  if (data.split.images.empty()) {
    fail(Failure::refused, "no-unseen-images",
         fmt::format("one of the runs was trained on each image of {}", data.split.name),
         "give labelled images that none of them has seen, with --data or --split", {.file = data.dataset.root});
  }
  if (count == 0) return;
  observer.diagnostic({.code = "seen-images-left-out",
                       .severity = Severity::note,
                       .count = count,
                       .message = fmt::format("{} left out, since one of the runs was trained on them",
                                              count_of(count, "image is", "images are"))});
}

/// Models of different tasks are judged by their boxes.
void keep_shared_shapes(JudgedData& data, const std::vector<ComparedRun>& runs, const CompareOptions& options,
                        const Observer& observer) {
  std::set<Task> tasks;
  for (const ComparedRun& run : runs) {
    tasks.insert(is_onnx_name(run.weights) ? open_predictor(run.weights, {}, options.resources, {})->description().task
                                           : description_in(run.weights).value_or(ModelDescription()).task);
  }
  if (tasks.size() == 1) fit_to_task(data, *tasks.begin());
  if (tasks == std::set{Task::masks}) outline_judged_boxes(data, options.resources, observer);
  for (LabelledImage& image : data.split.images) {
    for (Instance& object : image.objects) keep_shapes_of(tasks.size() == 1 ? *tasks.begin() : Task::boxes, object);
  }
}

report::Table page_table(const TextTable& rows) {
  report::Table table;
  for (const auto& row : rows) {
    std::vector<report::Cell>& cells = table.emplace_back();
    for (const std::string& text : row)
      cells.push_back({text, table.size() == 1 || cells.empty() ? 0
                             : text == "better"                 ? 0.5
                             : text == "worse"                  ? -0.5
                                                                : 0});
  }
  return table;
}

TextTable transposed(const TextTable& rows) {
  TextTable columns(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
  }
  return columns;
}

void add_comparison(report::Page& page, const CompareReport& compared, const Diagnostics& warnings) {
  page.subtitle("on the same " + count_of(compared.images, "image"));
  page.section("Verdict", report::Place::left);
  page.verdict(compared.verdict);
  page.table(page_table(transposed(compared.reported_rows())));
  page.note(
      "Speed is on this machine, with one picture at a time. The last four are of the rows that `predict` gives.");
  report::add_pointer_to_findings(page, warnings);
  page.section("What differs", report::Place::left);
  TextTable rows{compared.runs};
  rows[0].emplace(rows[0].begin());
  for (const TextTable* part : {&compared.recipe, &compared.data}) rows.insert(rows.end(), part->begin(), part->end());
  if (rows.size() == 1) page.paragraph("The recipes and the data are the same.");
  if (rows.size() > 1) page.table(page_table(rows), rows[0].size(), "wrapped");
  page.section("Classes");
  page.table(page_table(compared.ap_rows()));
  page.note(
      fmt::format("{} AP. Each interval holds 95% of the differences from the first run, over {} random draws of "
                  "the images. It does not cover the luck of another seed.",
                  capitalised(compared.shape->name), bootstrap_draws));
}

void add_compared_curves(report::Page& page, const CompareReport& compared, const std::vector<ComparedRun>& runs) {
  page.section("Training");
  const std::string ap = fmt::format("{}AP", compared.shape->column_prefix);
  std::vector<report::Chart> charts{
      {"AP on each run's own val", "step", {}, true}, {"The same by time", "seconds", {}, true}, {"Loss", "step"}};
  for (size_t i = 0; i < runs.size(); ++i) {
    for (report::Chart& chart : charts)
      chart.series.push_back(
          report::series_of(runs[i].log, chart.up_to_one ? ap : "loss", compared.runs[i], 1, chart.x_label));
  }
  page.charts(charts);
}

}  // namespace

std::string ComparedAp::verdict() const {
  return !interval ? "" : interval->first > 0 ? "better" : interval->second < 0 ? "worse" : "noise";
}

TextTable CompareReport::ap_rows() const {
  TextTable rows{{"class", "objects", runs[0]}};
  for (size_t run = 1; run < runs.size(); ++run)
    rows[0].insert(rows[0].end(), {runs[run], "difference", "95% interval", ""});
  for (size_t place = 0; place < aps.size(); ++place) {
    const size_t index = (place + class_names.size()) % aps.size();
    const Metric first = aps[index][0].ap;
    auto& row = rows.emplace_back(
        std::vector{place == 0 ? "(all)" : class_names[index], format_count(objects[index]), format_metric(first)});
    for (const ComparedAp& own : std::span(aps[index]).subspan(1)) {
      row.insert(row.end(),
                 {format_metric(own.ap), own.ap && first ? fmt::format("{:+.3f}", *own.ap - *first) : "",
                  own.interval ? fmt::format("{:+.3f} to {:+.3f}", own.interval->first, own.interval->second) : "",
                  own.verdict()});
    }
  }
  return rows;
}

TextTable CompareReport::reported_rows() const {
  TextTable rows{
      {"run", fmt::format("{} AP", shape->name), "frames a second", "precision", "recall", "F1", "count error"}};
  for (size_t run = 0; run < runs.size(); ++run) {
    auto& row =
        rows.emplace_back(std::vector{runs[run], format_metric(aps.back()[run].ap), rate_text(frames_per_second[run])});
    for (const Json& figure : reported.at(run)) row.push_back(format_metric(figure.get<double>()));
  }
  return rows;
}

CompareReport compare(const CompareOptions& options, const Observer& listener) {
  if (options.runs.size() < 2)
    fail(Failure::usage, "missing-argument", "compare takes two runs or more",
         "give them as in `lanner compare run1 run2`");
  report::require_page_name(options.out, "--out");
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  CompareReport report{{options.runs.begin(), options.runs.end()}};
  std::vector<ComparedRun> runs;
  std::vector<Facts> recipes, datasets;
  for (const fs::path& model : options.runs) {
    const ComparedRun& run = runs.emplace_back(open_run(model, observer));
    recipes.push_back(recipe_facts(run));
    datasets.push_back(run.record ? data_facts(*run.record, runs[0].record) : Facts());
  }
  report.recipe = differing(recipes);
  report.data = differing(datasets);

  JudgedData data = judged_data({options.runs.back(), options.data, options.split, options.load, options.resources},
                                runs.back().files, observer);
  leave_out_seen_images(data, runs, observer);
  data.split.images = spread_over(data.split.images, most_compared_images);
  keep_shared_shapes(data, runs, options, observer);
  report.images = std::ssize(data.split.images);
  report.class_names = class_names(data.dataset.classes);
  report.aps.resize(report.class_names.size() + 1);
  std::vector<Contender> contenders;
  std::vector<Mistakes> mistakes;
  for (const ComparedRun& run : runs) {
    const auto model = open_predictor(run.weights, {}, for_a_camera(options.resources), observer);
    ModelDescription description = model->description();
    description.classes = classes_against(description, data.dataset, observer);
    const Evaluator evaluator = evaluate_split(TiledPredictor(*model, description.tile), description.classes,
                                               data.split, data.dataset.classes, observer);
    const Evaluation evaluation = evaluator.evaluation(thresholds_against(description, data.dataset.classes));
    const Metrics& metrics = evaluation.main();
    report.reported.push_back(reported_json(evaluation));
    mistakes.push_back(evaluation.mistakes.value());
    report.frames_per_second.push_back(frames_per_second(*model, data.split, observer));
    contenders.push_back({report.runs[contenders.size()], metrics.ap(), evaluator.resampled(bootstrap_draws),
                          report.frames_per_second.back()});
    report.shape = &evaluation.main_shape();
    report.objects.clear();
    for (size_t index = 0; index < report.aps.size(); ++index) {
      const bool is_all = index == metrics.classes.size();
      report.objects.push_back(is_all ? metrics.objects : metrics.classes[index].objects);
      report.aps[index].push_back(
          {is_all ? metrics.ap() : metrics.classes[index].ap,
           contenders.size() == 1 ? std::nullopt
                                  : difference_interval(contenders[0].resampled, contenders.back().resampled, index)});
    }
  }
  const bool has_made_masks = has_masks(report.shape->task) && count_made_masks(data.split) > 0;
  const Recommendation choice = recommend(
      contenders, fmt::format("{} AP{}", report.shape->name, has_made_masks ? " on model-labelled masks" : ""),
      report.images);
  report.verdict = choice.sentence;
  report.take = choice.run;
  const std::vector<ImageDifference> differences = differing_images(mistakes, most_differing_images);
  for (const ImageDifference& difference : differences) {
    DifferingImage& own = report.differing_images.emplace_back();
    own.file = with_original_paths(data.split.images[difference.by_run[0]->image_index].file.path);
    own.differences = difference.size;
    for (const FaultyImage* image : difference.by_run) own.mistakes.push_back(image->mistakes);
  }
  if (options.out.empty()) return report;

  report::Page page(fmt::format("{}", fmt::join(report.runs, " beside ")));
  add_comparison(page, report, warnings);
  report::add_differences(page, differences, report.runs, {data.split, report.class_names, data.dataset.pixel_range},
                          report.shape->task);
  add_compared_curves(page, report, runs);
  report::add_findings(page, warnings);
  page.write(options.out);
  return report;
}

}  // namespace lanner
