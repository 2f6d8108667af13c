// Preloaded, it gives a program a clock that follows its work, and so is the same on every machine and under any load:
// each allocation takes $SECONDS_PER_ALLOCATION, and nothing else takes any time.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <new>

namespace {

std::atomic<int64_t> allocations;

}  // namespace

void* operator new(size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  static const double tick = std::strtod(std::getenv("SECONDS_PER_ALLOCATION"), nullptr);
  // The kernel takes a wait's deadline by its own clock. This one is ahead, so a wait lasts until its event.
  constexpr years lead(100);
  return time_point(lead + duration_cast<duration>(chrono::duration<double>(tick * static_cast<double>(allocations))));
}

/// No time has passed since boot, so none since the process began.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_BOOTTIME) return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  *time = {};
  return 0;
}
