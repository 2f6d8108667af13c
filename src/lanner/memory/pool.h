#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

namespace lanner {

/// The pool's cap, or the system, refused an allocation.
class OutOfMemory : public std::bad_alloc {
 public:
  const char* what() const noexcept override { return "out of memory"; }
};

struct PoolUsage {
  int64_t used_bytes = 0;       ///< pages that hold a live block
  int64_t peak_used_bytes = 0;  ///< since the last reset_peak
  int64_t resident_bytes = 0;   ///< used pages, and idle ones kept for reuse
};

/// Host memory for tensors and kernel scratch. Freed pages stay resident, so a step takes no page faults, but only
/// up to a little over the peak in use: holes between blocks cost address space, not memory. Thread-safe.
class Pool {
 public:
  static constexpr size_t page_bytes = size_t{2} << 20;
  /// Smaller blocks come from malloc, and are not counted.
  static constexpr size_t smallest_block_bytes = size_t{32} << 10;
  static constexpr int64_t no_cap = std::numeric_limits<int64_t>::max();

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Aligned to 64 bytes. Throws OutOfMemory.
  void* allocate(size_t bytes);
  /// Also takes a pointer from malloc.
  void release(void* block);

  /// Asked before each block is given, with the pool's resident bytes and those that it will then have in use.
  /// Idle pages past its answer go back to the system. It may throw OutOfMemory, and must not use the pool.
  using Room = std::function<int64_t(int64_t resident_bytes, int64_t used_bytes)>;

  /// Resident bytes never grow past the cap.
  void set_cap(int64_t bytes, Room room = {});
  void reset_peak();
  PoolUsage usage() const;

  /// The most that the pool keeps resident after a peak of this size.
  static int64_t resident_limit(int64_t peak_used_bytes) { return peak_used_bytes + peak_used_bytes / 16; }

 private:
  struct Page {
    int32_t blocks = 0;
    bool resident = false;
  };
  struct Segment {
    char* mapping = nullptr;
    size_t mapped_bytes = 0;
    std::vector<Page> pages;
  };
  using Blocks = std::map<char*, size_t>;

  Blocks::iterator add_segment(size_t bytes);
  template <typename Visit>
  void for_each_page(char* block, size_t bytes, Visit visit);
  void drop_idle_pages(int64_t most_bytes);

  mutable std::mutex mutex_;
  std::map<char*, Segment> segments_;
  Blocks free_;
  Blocks live_;
  PoolUsage usage_;
  int64_t cap_ = no_cap;
  Room room_;
};

/// The process's pool. It is never destroyed, since tensors may outlive main.
Pool& host_pool();

struct ReleaseToPool {
  void operator()(void* block) const { host_pool().release(block); }
};

/// Uninitialised floats from the process's pool.
using Scratch = std::unique_ptr<float, ReleaseToPool>;

inline Scratch scratch(int64_t floats) {
  return Scratch(static_cast<float*>(host_pool().allocate(floats * sizeof(float))));
}

}  // namespace lanner
