#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace lanner {

struct PrefetchLimits {
  int workers = 1;  ///< with 0, `next` does the work itself
  size_t items = 1;
  int64_t bytes = 0;  ///< over the items being made and those that wait; a lone item may pass it
};

/// Makes a sequence of items ahead of their use, on threads, and hands them over in order.
template <typename Item>
class Prefetcher {
 public:
  struct Request {
    int64_t working_bytes = 0;  ///< while it runs
    int64_t result_bytes = 0;   ///< afterwards
    std::function<Item()> make;
  };
  /// Gives the next request, or nothing at the end. Calls never overlap.
  using Source = std::function<std::optional<Request>()>;

  Prefetcher(Source source, PrefetchLimits limits) : source_(std::move(source)), limits_(limits), upcoming_(source_()) {
    for (int i = 0; i < limits.workers; ++i) workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  /// There must be one more item. Throws what its request threw.
  Item next() {
    if (workers_.empty()) return std::exchange(upcoming_, source_()).value().make();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !slots_.empty() && slots_.front().ready; });
    Slot slot = std::move(slots_.front());
    slots_.pop_front();
    held_bytes_ -= slot.bytes;
    changed_.notify_all();
    return slot.item.get();
  }

 private:
  struct Slot {
    std::future<Item> item;
    int64_t bytes = 0;
    bool ready = false;
  };

  bool may_start() const {
    return upcoming_ && (slots_.empty() ||
                         (slots_.size() < limits_.items && held_bytes_ + upcoming_->working_bytes <= limits_.bytes));
  }

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return may_start(); }) && !stop.stop_requested()) {
      const Request request = std::exchange(upcoming_, source_()).value();
      std::packaged_task<Item()> task(request.make);
      Slot& slot = slots_.emplace_back(task.get_future(), request.result_bytes);
      held_bytes_ += request.working_bytes;
      lock.unlock();
      task();
      lock.lock();
      held_bytes_ += request.result_bytes - request.working_bytes;
      slot.ready = true;
      changed_.notify_all();
    }
  }

  Source source_;
  PrefetchLimits limits_;
  std::optional<Request> upcoming_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Slot> slots_;
  int64_t held_bytes_ = 0;
  std::vector<std::jthread> workers_;  ///< last, so that they are joined first
};

}  // namespace lanner
