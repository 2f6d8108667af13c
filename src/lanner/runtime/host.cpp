#include "lanner/runtime/host.h"

#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <malloc.h>
#include <opencv2/core/utility.hpp>

#include <mutex>

#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner {
namespace {

void release(void* block) { host_pool().release(block); }

class PoolAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = bytes == 0 ? nullptr : host_pool().allocate(bytes);
    return {block, block, release, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

void prepare_host(int threads) {
  static std::once_flag once;
  std::call_once(once, [] {
    c10::SetCPUAllocator(new PoolAllocator);
    // Decoded images go back to the system when freed. By default each loader thread's heap would keep its largest.
    ::mallopt(M_MMAP_THRESHOLD, 256 << 10);
    ::mallopt(M_ARENA_MAX, 4);
    cv::setNumThreads(0);  // the loader's threads each take a whole image
  });
  at::set_num_threads(threads);
  at::internal::lazy_init_num_threads();
  kernels::flush_subnormals();
}

}  // namespace lanner
