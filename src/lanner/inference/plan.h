#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lanner/base/json.h"
#include "lanner/ops/execution.h"
#include "lanner/ranks/team.h"

namespace lanner {

/// What the user fixes of a plan. Zero leaves the choice to the planner.
struct Resources {
  std::string device = "auto";
  int64_t memory_bytes = 0;
  int64_t host_memory_bytes = 0;
  int threads = 0;
  std::optional<int> workers;  ///< with 0, images are loaded between steps
  int micro_batch = 0;
  Kernels kernels = Kernels::tuned;
  std::optional<Precision> precision;
  std::shared_ptr<Team> team = std::make_shared<Team>();  ///< budgets and threads are for each of its ranks
  bool deterministic = false;                             ///< on a GPU too, the same plan gives the same bits
  /// How many earlier processes of this command have lost the device. Nothing where no supervisor would start another.
  std::optional<int> devices_lost;

  /// Ranks scale their gradients alike, so none can change its precision alone.
  bool fixes_precision() const { return precision || team->size() > 1; }
};

/// Everything that decides a run's memory and time. Any two plans give the same update up to rounding.
struct Plan {
  std::string device = "cpu";
  int threads = 1;
  int workers = 1;
  int64_t loader_bytes = 0;
  int micro_batch = 1;
  Execution execution;
  int norm_group = 1;  ///< the recipe's; the micro-batch is a multiple of it, or the whole batch
  int rank = 0;
  int ranks = 1;
  bool deterministic = true;
  int64_t picture_bytes = 0;  ///< of the host, for decoded training images
};

/// About the most images of a batch that fall to one rank. Ranks split no norm group.
int rank_batch(int batch, int ranks, int norm_group);

/// The micro-batch that splits a batch into the fewest pieces of at most `most` images, as evenly as it can.
/// It splits no norm group, so it is at least one of those.
int even_micro_batch(int batch, int64_t most, int norm_group = 1);

/// The next plan on the way down: half the micro-batch, and from one image or norm group on, more recomputation.
std::optional<Plan> smaller_plan(Plan plan, bool keep_micro_batch = false);

/// What an execution has in place of the fastest forms, precision aside, such as "reference kernels".
std::vector<std::string> plainer_forms_in(const Execution& execution);

/// Such as "cpu, 2 threads, fp32, 1 image at a time, backbone recomputed by block".
std::string describe(const Plan& plan);

void to_json(Json& json, const Plan& plan);
void from_json(const Json& json, Plan& plan);

}  // namespace lanner
