#include <fmt/format.h>

#include "command.h"
#include "lanner/api/models.h"
#include "table.h"

namespace lanner::cli {
namespace {

void run_models(const OptionValues& /*arguments*/, Context& context) {
  std::vector<Row> rows{{"model", "parameters", "size", "starting weights", "their licence", ""}};
  for (const auto& [entry, parameters, cached] : list_models()) {
    const ModelSpec& spec = *find_spec(entry->name);
    const PublishedWeights none;
    const PublishedWeights& plainest = spec.weights.empty() ? none : spec.weights.back();
    const PublishedWeights* coco = spec.find_weights("coco");
    context.document["models"].push_back({{"name", spec.name},
                                          {"summary", spec.summary},
                                          {"parameters", parameters},
                                          {"size", to_string(spec.size)},
                                          {"weights", plainest.origin},
                                          {"licence", plainest.licence},
                                          {"cached", cached},
                                          {"masks", has_masks(spec.task)},
                                          {"coco_weights", coco != nullptr ? coco->file.name : ""}});
    const auto source_of = [](const PublishedWeights& weights) {
      return fmt::format("{}: {}", weights.title, weights.origin);
    };
    rows.push_back({spec.name, fmt::format("{:.1f} M", static_cast<double>(parameters) / 1e6), to_string(spec.size),
                    spec.weights.empty() ? "none" : source_of(plainest), std::string(plainest.licence), spec.summary});
    for (const PublishedWeights& weights : spec.weights) {
      if (&weights != &plainest) rows.push_back({"", "", "", source_of(weights), std::string(weights.licence), ""});
    }
  }
  context.text = format_table(rows, "lrl");
}

}  // namespace

Command models_command() {
  return {.name = "models",
          .summary = "list the models and their starting weights",
          .run = run_models,
          .examples = {"--json"}};
}

}  // namespace lanner::cli
