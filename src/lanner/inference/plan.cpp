#include "lanner/inference/plan.h"

#include <fmt/ranges.h>

#include <array>

#include "lanner/base/units.h"

namespace lanner {

NLOHMANN_JSON_SERIALIZE_ENUM(Kernels, {{Kernels::tuned, "tuned"}, {Kernels::reference, "reference"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Precision,
                             {{Precision::fp32, "fp32"}, {Precision::fp16, "fp16"}, {Precision::bf16, "bf16"}})
NLOHMANN_JSON_SERIALIZE_ENUM(AttentionBackend, {{AttentionBackend::any, "any"},
                                                {AttentionBackend::without_cudnn, "without-cudnn"},
                                                {AttentionBackend::math, "math"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Recompute, {{Recompute::none, "none"},
                                         {Recompute::early, "early"},
                                         {Recompute::blocks, "blocks"},
                                         {Recompute::stages, "stages"}})

int rank_batch(int batch, int ranks, int norm_group) {
  return std::min(batch, ((batch - 1) / norm_group / ranks + 1) * norm_group);
}

int even_micro_batch(int batch, int64_t most, int norm_group) {
  if (most >= batch) return batch;
  const int64_t groups = (batch - 1) / norm_group + 1;
  const int64_t pieces = (groups - 1) / std::max<int64_t>(1, most / norm_group) + 1;
  return std::min(batch, norm_group * static_cast<int>((groups - 1) / pieces + 1));
}

std::optional<Plan> smaller_plan(Plan plan, bool keep_micro_batch) {
  Recompute& recompute = plan.execution.recompute;
  if (plan.micro_batch > plan.norm_group && !keep_micro_batch) {
    plan.micro_batch = ((plan.micro_batch - 1) / plan.norm_group / 2 + 1) * plan.norm_group;
  } else if (recompute != Recompute::stages) {
    recompute = static_cast<Recompute>(static_cast<int>(recompute) + 1);
  } else {
    return std::nullopt;
  }
  return plan;
}

std::vector<std::string> plainer_forms_in(const Execution& execution) {
  std::vector<std::string> forms;
  if (execution.kernels == Kernels::reference) forms.emplace_back("reference kernels");
  if (execution.attention == AttentionBackend::without_cudnn) forms.emplace_back("attention without cuDNN");
  if (execution.attention == AttentionBackend::math) forms.emplace_back("unfused attention");
  if (!execution.cudnn) forms.emplace_back("no cuDNN");
  return forms;
}

std::string describe(const Plan& plan) {
  const std::vector<std::string> forms = plainer_forms_in(plan.execution);
  constexpr std::array recomputation{"", ", early backbone blocks recomputed", ", backbone recomputed by block",
                                     ", backbone recomputed by stage"};
  return fmt::format("{}{}, {}, {}, {} at a time{}{}{}{}",
                     plan.ranks > 1 ? fmt::format("{} ranks; the first has ", plan.ranks) : "", plan.device,
                     count_of(plan.threads, "thread"), name_of(plan.execution.precision),
                     count_of(plan.micro_batch, "image"),
                     recomputation.at(static_cast<size_t>(plan.execution.recompute)), forms.empty() ? "" : ", ",
                     fmt::join(forms, ", "), plan.deterministic && plan.device != "cpu" ? ", deterministic" : "");
}

void to_json(Json& json, const Plan& plan) {
  json = {{"device", plan.device},
          {"precision", plan.execution.precision},
          {"kernels", plan.execution.kernels},
          {"micro_batch", plan.micro_batch},
          {"recompute", plan.execution.recompute},
          {"threads", plan.threads},
          {"workers", plan.workers},
          {"loader_bytes", plan.loader_bytes},
          {"ranks", plan.ranks},
          {"deterministic", plan.deterministic}};
  if (plan.device != "cpu") json.update({{"attention", plan.execution.attention}, {"cudnn", plan.execution.cudnn}});
}

void from_json(const Json& json, Plan& plan) {
  plan = {json.at("device"),       json.at("threads"),     json.at("workers"),
          json.at("loader_bytes"), json.at("micro_batch"), {json.at("kernels"), json.at("recompute")}};
  plan.execution.precision = json.at("precision");
  plan.ranks = json.value("ranks", 1);
  plan.deterministic = json.value("deterministic", plan.device == "cpu");
}

}  // namespace lanner
