#include <fmt/format.h>

#include "command.h"
#include "lanner/api/models.h"
#include "table.h"

namespace lanner::cli {
namespace {

void run_models(const Arguments& /*arguments*/, Context& context) {
  std::vector<Row> rows{{"model", "parameters", "size", "starting weights", "their licence", ""}};
  for (const auto& [entry, parameters, cached] : list_models()) {
    context.document["models"].push_back({{"name", entry->name},
                                          {"summary", entry->summary},
                                          {"parameters", parameters},
                                          {"size", to_string(entry->size)},
                                          {"weights", entry->imagenet_repository},
                                          {"licence", entry->weights_licence},
                                          {"cached", cached},
                                          {"masks", entry->masks},
                                          {"coco_weights", entry->coco_weights.name}});
    rows.push_back({std::string(entry->name), fmt::format("{:.1f} M", static_cast<double>(parameters) / 1e6),
                    to_string(entry->size),
                    entry->has_imagenet_backbone() ? fmt::format("ImageNet: {}", entry->imagenet_repository) : "none",
                    std::string(entry->weights_licence), std::string(entry->summary)});
    if (entry->has_coco_weights()) rows.push_back({"", "", "", "COCO: torchvision's v1", "BSD-3-Clause", ""});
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
