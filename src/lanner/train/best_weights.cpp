#include "lanner/train/best_weights.h"

#include "lanner/metrics/stored.h"

namespace lanner {
namespace {

constexpr const char* record_key = "lanner_evaluation";

}  // namespace

BestWeights::BestWeights(fs::path file) : file_(std::move(file)) {
  try {
    const SafetensorsReader reader(file_);
    if (!reader.verify()) return;
    const Json json = Json::parse(reader.metadata().at(record_key));
    record_ = {
        {json.at("step"), json.at("seconds")}, json.at("ap"), json.at("ap50"), json.at("metrics"), json.at("details")};
    if (json.contains("whole")) record_->evaluation = evaluation_from(json["whole"]);
  } catch (const std::exception&) {
    record_.reset();  // the next evaluation writes the file anew
  }
}

void BestWeights::offer(const Parameters& weights, const ModelDescription& description, const Evaluation& evaluation,
                        Moment now) {
  const Metrics& metrics = evaluation.main();
  const double ap = metrics.ap().value_or(0);
  if (record_ && ap < record_->ap) return;
  const Record record{record_ && ap == record_->ap ? record_->at : now,
                      ap,
                      metrics.ap50().value_or(0),
                      metrics_json(evaluation),
                      details_json(evaluation, class_names(description.classes)),
                      evaluation};
  const Json json{{"step", record.at.step},
                  {"seconds", record.at.seconds},
                  {"ap", record.ap},
                  {"ap50", record.ap50},
                  {"metrics", record.metrics},
                  {"details", record.details},
                  {"whole", stored_json(evaluation)}};
  ModelDescription judged = description;
  judged.score_threshold = evaluation.mistakes ? evaluation.mistakes->threshold : std::nullopt;
  save_weights(file_, stored_tensors(weights), judged, {{record_key, json_text(json, -1)}});
  record_ = record;
}

}  // namespace lanner
