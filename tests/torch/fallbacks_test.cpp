// A failure of a device's operator ends in a run that finishes, or in exit 3 with the cause.

#include "lanner/inference/fallbacks.h"

#include <ATen/Context.h>
#include <fmt/ranges.h>

#include <set>
#include <sstream>

#include "device_operators.h"
#include "jobs.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/trained_model.h"
#include "lanner/ops/trial.h"
#include "simulated_device.h"

namespace lanner {
namespace {

std::set<std::string> words_in(std::string_view list) {
  std::istringstream words{std::string(list)};
  return {std::istream_iterator<std::string>(words), {}};
}

std::set<std::string> operators_in(const std::function<void()>& work) {
  std::set<std::string> names;
  for (const simulated::Launch& launch : simulated::launches_in(work)) names.insert(launch.name);
  return names;
}

class Fallbacks : public testing::Test {
 protected:
  using Tensors = std::vector<Tensor>;

  ~Fallbacks() override {
    simulated::before_launch = nullptr;
    Execution fastest;
    with_fallbacks(Device("sim:0"), fastest, false, [] {});
  }

  static Job job_of(const std::string& model, int64_t steps = 1) {
    Job job = tiny_job(*find_spec(model), steps, find_spec(model)->recipe.optimizer);
    job.recipe.batch = 2;
    job.recipe.model.norm_group = job.recipe.spec->recipe.norm_group > 0 ? 2 : 0;
    job.recipe.model.norm = job.recipe.spec->recipe.scratch_norm;
    job.resources.device = "sim";
    return job;
  }

  static void fail_where(const std::string& failing, const std::function<bool(const Tensors&)>& fails) {
    simulated::before_launch = [=](const std::string& name, const Tensors& tensors) {
      TORCH_CHECK(name != failing || !fails(tensors), "injected into ", name);
    };
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> messages;
    for (const Diagnostic& one : said) {
      if (one.code == "device-fallback" || one.code == "precision-faulty") messages.push_back(one.message);
    }
    return messages;
  }

  void expect_one_warning(const std::string& ending) const {
    ASSERT_EQ(warnings().size(), 1);
    EXPECT_NE(warnings()[0].find("injected into"), std::string::npos);
    EXPECT_TRUE(warnings()[0].ends_with("so it goes on with " + ending)) << warnings()[0];
  }

  Diagnostics said;
  Observer silent;
  Observer observer = recording(silent, said);
  const at::Context& context = at::globalContext();
};

TEST_F(Fallbacks, TheTrialGivesUpOnlyWhatFails) {
  const auto taken = [](const std::string& failing, const std::function<bool(const Tensors&)>& fails) {
    fail_where(failing, fails);
    const Execution execution = try_device(Device("sim:0"), {.precision = Precision::bf16}).execution;
    return fmt::format("{} {}", name_of(execution.precision), fmt::join(plainer_forms_in(execution), ", "));
  };
  const auto always = [](const Tensors&) { return true; };
  EXPECT_EQ(taken("scaled_dot_product_attention", [&](const Tensors&) { return context.userEnabledCuDNNSDP(); }),
            "bf16 attention without cuDNN");
  EXPECT_EQ(taken("scaled_dot_product_attention_backward", always), "bf16 unfused attention");
  EXPECT_EQ(taken("convolution", [](const Tensors& own) { return own[0].dtype() == at::kBFloat16; }), "fp32 ");
  EXPECT_EQ(taken("_fused_adamw_", always), "bf16 reference kernels");
  EXPECT_EQ(taken("convolution_backward", [&](const Tensors&) { return context.userEnabledCuDNN(); }), "bf16 no cuDNN");
  EXPECT_EQ(
      taken("convolution", [&](const Tensors& own) { return context.userEnabledCuDNN() || own[0].element_size() < 4; }),
      "fp32 reference kernels, unfused attention, no cuDNN");
}

TEST_F(Fallbacks, AFailureInTheRehearsalOrInAStepChangesNoUpdate) {
  Job job = job_of("quick-seg");
  job.recipe.model.size = job.recipe.model.size.with_sides({128, 128});
  job.recipe.optimizer = OptimizerKind::sgd;
  const Finished sound = finish(job);
  for (const double planned : {0, 1}) {
    said.clear();
    simulated::before_launch = nullptr;
    observer.progress = [&](const Progress& progress) {
      if (progress.task == "planning" && progress.fraction == planned)
        fail_where("scaled_dot_product_attention", [&](const Tensors&) { return context.userEnabledCuDNNSDP(); });
    };
    const Finished finished = finish(job, observer);
    ASSERT_EQ(finished.error_code(), "");
    expect_one_warning("attention without cuDNN");
    EXPECT_EQ(Json(finished.outcome.state.plan)["attention"], "without-cudnn");
    EXPECT_EQ(finished.recoveries("device-fallback"), planned);
    EXPECT_LT(update_error(job, finished, sound), 1e-4);
  }
}

TEST_F(Fallbacks, PredictionGivesEachImageOnce) {
  Job job = job_of("quick-seg");
  job.resources.device = "cpu";
  const Finished run = finish(job);
  const TrainedModel model(run.files.last(), {.device = "sim", .threads = 1, .micro_batch = 1}, observer);
  const auto files = files_of(*job.validation());
  const auto scores = [&](const std::function<void()>& after_each) {
    std::vector<std::vector<float>> found;
    model.detect_each(files, {}, observer, [&](size_t, const std::vector<Instance>& objects) {
      found.emplace_back();
      for (const Instance& one : objects) found.back().push_back(std::round(one.score * 1000));
      after_each();
    });
    return found;
  };
  const auto sound = scores([] {});
  EXPECT_EQ(scores([] { fail_where("scaled_dot_product_attention", [](const Tensors&) { return true; }); }), sound);
  EXPECT_EQ(scores([] {}), sound);
  expect_one_warning("unfused attention");
}

TEST_F(Fallbacks, ADeviceThatAFasterFormLosesGetsThePlainestInALaterProcess) {
  bool is_lost = false;
  simulated::before_launch = [&](const std::string& name, const Tensors&) {
    is_lost = is_lost || name == "scaled_dot_product_attention";
    if (is_lost) throw c10::AcceleratorError({"", "", 0}, 700, "an illegal memory access");
  };
  Job job = job_of("quick-seg");
  EXPECT_EQ(finish(job).error_code(), "device-failed");
  for (const int earlier : {0, 1}) {
    is_lost = false;
    job.resources.devices_lost = earlier;
    EXPECT_THROW(finish(job), DevicePoisoned);
  }
  is_lost = false;
  job.resources.devices_lost = 2;
  const Finished finished = finish(job, observer);
  EXPECT_FALSE(finished.error) << finished.error->what();
  EXPECT_EQ(warnings().size(), 1);
}

TEST_F(Fallbacks, NoOperatorsFailureIsABug) {
  // The smallest first, since each operator fails in the first model that calls it.
  std::set<std::string> left = words_in(device_operators);
  std::set<std::string> survived;
  for (const char* model :
       {"yolov6-n", "mask-rcnn-lite", "condinst-lite", "solov2-lite", "quick-seg", "live-obb", "rf-detr-seg-nano"}) {
    Job job = job_of(model);
    if (job.recipe.spec->task == Task::boxes) job.recipe.optimizer = OptimizerKind::sgd;
    simulated::before_launch = nullptr;
    for (const std::string& name : operators_in([&] { finish(job); })) {
      if (left.erase(name) == 0) continue;
      fail_where(name, [](const Tensors&) { return true; });
      const Finished finished = finish(job);
      if (!finished.error) survived.insert(name);
      if (!finished.error) continue;
      EXPECT_EQ(finished.error->failure(), Failure::machine) << name;
      EXPECT_NE(finished.error->diagnostics()[0].message.find("injected into " + name), std::string::npos)
          << finished.error->what();
    }
  }
  EXPECT_TRUE(left.empty()) << fmt::format("no model calls {}", fmt::join(left, " "));
  EXPECT_TRUE(std::ranges::includes(
      survived, words_in("_fused_adamw_ _fused_sgd_ _foreach_add_ host_function scaled_dot_product_attention "
                         "scaled_dot_product_attention_backward")))
      << fmt::format("{}", fmt::join(survived, " "));
}

TEST_F(Fallbacks, TheTrialHasEveryKindOfOperator) {
  // These share one loop over elements on a device.
  const std::set<std::string> by_element = words_in(
      "abs addcmul arange atan bitwise_and bitwise_right_shift bitwise_xor ceil clamp clamp_max clamp_min cos eq exp "
      "eye "
      "floor ge gt le lerp log log2 log_sigmoid_forward logical_and logical_not logical_or lt masked_fill_ "
      "maximum minimum nan_to_num ne neg reciprocal relu relu_ remainder rsqrt sgn sigmoid sigmoid_backward silu sin "
      "smooth_l1_loss smooth_l1_loss_backward softplus softplus_backward sqrt where");
  const std::set<std::string> tried = operators_in([] { EXPECT_TRUE(agrees_with_host(Device("sim:0"), {})); });
  std::set<std::string> missing = words_in(device_operators);
  std::erase_if(missing, [&](const std::string& name) { return tried.contains(name) || by_element.contains(name); });
  EXPECT_TRUE(missing.empty()) << fmt::format("{}", fmt::join(missing, " "));
}

}  // namespace
}  // namespace lanner
