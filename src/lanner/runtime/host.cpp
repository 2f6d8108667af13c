#include "lanner/runtime/host.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/ScopeExit.h>
#include <malloc.h>
#include <opencv2/core.hpp>

#include <atomic>
#include <mutex>
#include <numeric>
#include <utility>

#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner {
namespace {

void release(void* block) { host_pool().release(block); }

std::atomic<bool> host_is_prepared = false;

/// Loans are numbered, since OpenMP may later give one of Lanner's threads to the host program.
std::atomic<int64_t> current_loan = 1;
thread_local int64_t working_for_loan = 0;

/// It is never taken out again, since oneDNN frees through whichever allocator is in place, and only this one takes
/// both kinds of block.
class PoolAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (working_for_loan != current_loan) return usual_->allocate(bytes);
    void* block = bytes == 0 ? nullptr : host_pool().allocate(bytes);
    return {block, block, release, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  c10::Allocator* usual_ = c10::GetCPUAllocator();
};

/// A new picture's page faults would cost as much as decoding it. Pictures have a pool of their own, since the loader's
/// memory is budgeted apart from that of tensors. Large ones are rare, and go back to the system.
class PictureAllocator final : public cv::MatAllocator {
 public:
  cv::UMatData* allocate(int dimensions, const int* sizes, int type, void* data, size_t* steps, cv::AccessFlag flags,
                         cv::UMatUsageFlags usage) const override {
    const size_t bytes = std::accumulate(sizes, sizes + dimensions, size_t{1}, std::multiplies()) * CV_ELEM_SIZE(type);
    if (!host_is_prepared || data != nullptr || bytes < (256 << 10) || bytes > (4 << 20))
      return usual_->allocate(dimensions, sizes, type, data, steps, flags, usage);
    constexpr size_t dense_step = 0x7fffffff;  // CV_AUTOSTEP
    std::fill_n(steps, dimensions, dense_step);
    cv::UMatData* block = usual_->allocate(dimensions, sizes, type, pool_.allocate(bytes), steps, flags, usage);
    block->currAllocator = this;
    return block;
  }
  bool allocate(cv::UMatData* block, cv::AccessFlag /*flags*/, cv::UMatUsageFlags /*usage*/) const override {
    return block != nullptr;
  }
  void deallocate(cv::UMatData* block) const override {
    pool_.release(block->origdata);
    usual_->deallocate(block);
  }

 private:
  const cv::MatAllocator* usual_ = cv::Mat::getStdAllocator();
  mutable Pool pool_;
};

}  // namespace

void prepare_host(int threads) {
  static std::once_flag once;
  std::call_once(once, [] {
    c10::SetCPUAllocator(new PoolAllocator);
    cv::Mat::setDefaultAllocator(new PictureAllocator);
  });
  if (!host_is_prepared.exchange(true)) {
    // Other large blocks go back to the system when freed. By default each loader thread's heap would keep its largest.
    ::mallopt(M_MMAP_THRESHOLD, 256 << 10);
    ::mallopt(M_ARENA_MAX, 4);
    cv::setNumThreads(0);  // the loader's threads each take a whole image
  }
  at::set_num_threads(threads);
  at::internal::lazy_init_num_threads();
  kernels::on_each_thread([] {
    kernels::flush_subnormals();
    working_for_loan = current_loan;
  });
}

void outside_the_pool(const std::function<void()>& work) {
  const auto back = c10::make_scope_exit([loan = std::exchange(working_for_loan, 0)] { working_for_loan = loan; });
  work();
}

HostLoan::HostLoan() : torch_threads_(at::get_num_threads()), opencv_threads_(cv::getNumThreads()) {
  const at::Context& context = at::globalContext();
  const auto precision = [&](at::Float32Op operation) {
    return context.float32Precision(at::Float32Backend::CUDA, operation);
  };
  restore_arithmetic_ = [convolutions = precision(at::Float32Op::CONV), products = precision(at::Float32Op::MATMUL),
                         benchmark = context.benchmarkCuDNN(), cudnn = context.deterministicCuDNN(),
                         all = context.deterministicAlgorithms(), warns = context.deterministicAlgorithmsWarnOnly(),
                         fills = context.deterministicFillUninitializedMemory(),
                         backends = std::array{context.userEnabledCuDNN(), context.userEnabledCuDNNSDP(),
                                               context.userEnabledFlashSDP(), context.userEnabledMemEfficientSDP(),
                                               context.userEnabledMathSDP()}] {
    at::Context& now = at::globalContext();
    const auto is_lost = [&](at::Float32Precision before, at::Float32Op operation) {
      return before == at::Float32Precision::TF32 &&
             now.float32Precision(at::Float32Backend::CUDA, operation) != before;
    };
    if (is_lost(convolutions, at::Float32Op::CONV)) now.setAllowTF32CuDNN(true);
    if (is_lost(products, at::Float32Op::MATMUL)) now.setAllowTF32CuBLAS(true);
    now.setBenchmarkCuDNN(benchmark);
    now.setDeterministicCuDNN(cudnn);
    now.setDeterministicAlgorithms(all, warns);
    now.setDeterministicFillUninitializedMemory(fills);
    now.setUserEnabledCuDNN(backends[0]);
    now.setSDPUseCuDNN(backends[1]);
    now.setSDPUseFlash(backends[2]);
    now.setSDPUseMemEfficient(backends[3]);
    now.setSDPUseMath(backends[4]);
  };
}

HostLoan::~HostLoan() {
  if (!host_is_prepared.exchange(false)) return;
  restore_arithmetic_();
  ++current_loan;
  host_pool().reset_peak();
  // glibc cannot be told to adapt again, so these are the values that it adapts to.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
  cv::setNumThreads(opencv_threads_);
  at::set_num_threads(torch_threads_);
}

}  // namespace lanner
