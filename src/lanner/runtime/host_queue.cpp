#include "lanner/runtime/host_queue.h"

#include <ATen/Parallel.h>

#include <atomic>
#include <list>
#include <mutex>

#include "lanner/runtime/tensor.h"

namespace lanner {
namespace {

struct QueuedWork {
  std::function<void()> work;
  std::atomic<bool> done = false;
};

void run_queued(void* argument) noexcept {
  auto& queued = *static_cast<QueuedWork*>(argument);
  at::init_num_threads();
  queued.work();
  queued.done = true;
}

}  // namespace

void run_in_queue(Device device, std::function<void()> work) {
  const auto queue = host_queues().find(device.type());
  if (queue == host_queues().end()) {
    finish_downloads(device);
    work();
    return;
  }
  // Work is let go here, not on the driver's thread: freeing pinned memory calls CUDA, which that thread must not do.
  // The list is never destroyed, since a process may end with work still queued.
  static auto& kept = *new std::list<QueuedWork>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  kept.remove_if([](const QueuedWork& one) { return one.done.load(); });
  queue->second(device, run_queued, &kept.emplace_back(std::move(work)));
}

}  // namespace lanner
