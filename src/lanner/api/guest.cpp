#include "lanner/api/guest.h"

#include <chrono>
#include <future>

#include "lanner/runtime/host.h"

namespace lanner {

void run_as_guest(const std::function<void()>& work, const std::function<void()>& wait) {
  const HostLoan loan;
  std::future<void> done = std::async(std::launch::async, work);
  while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) wait();
  done.get();
}

void run_as_host(const std::function<void()>& work) { outside_the_pool(work); }

}  // namespace lanner
