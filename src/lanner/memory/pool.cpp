#include "lanner/memory/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace lanner {
namespace {

constexpr size_t alignment = 64;
constexpr size_t segment_bytes = size_t{256} << 20;
constexpr auto page_size = static_cast<int64_t>(Pool::page_bytes);

constexpr size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace

Pool::~Pool() {
  for (auto& [base, segment] : segments_) ::munmap(segment.mapping, segment.mapped_bytes);
}

template <typename Visit>
void Pool::for_each_page(char* block, size_t bytes, Visit visit) {
  auto& [base, segment] = *std::prev(segments_.upper_bound(block));
  const size_t offset = block - base;
  for (size_t page = offset / page_bytes; page <= (offset + bytes - 1) / page_bytes; ++page) visit(segment.pages[page]);
}

Pool::Blocks::iterator Pool::add_segment(size_t bytes) {
  const size_t usable = round_up(std::max(bytes, segment_bytes), page_bytes);
  // The spare pages allow alignment, and keep the free blocks of neighbouring segments from touching.
  const size_t mapped = usable + 2 * page_bytes;
  void* mapping = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw OutOfMemory();
  void* aligned = mapping;
  size_t space = mapped;
  std::align(page_bytes, usable, aligned, space);
  ::madvise(aligned, usable, MADV_HUGEPAGE);
  auto* base = static_cast<char*>(aligned);
  segments_[base] = {static_cast<char*>(mapping), mapped, std::vector<Page>(usable / page_bytes)};
  return free_.emplace(base, usable).first;
}

void* Pool::allocate(size_t bytes) {
  bytes = round_up(std::max<size_t>(bytes, 1), alignment);
  if (bytes < smallest_block_bytes) {
    void* block = std::aligned_alloc(alignment, bytes);
    if (block == nullptr) throw OutOfMemory();
    return block;
  }
  const std::scoped_lock lock(mutex_);
  if (bytes > static_cast<size_t>(cap_)) throw OutOfMemory();
  // First fit by address packs live blocks into the pages that are already resident.
  auto hole = std::ranges::find_if(free_, [&](const auto& candidate) { return candidate.second >= bytes; });
  if (hole == free_.end()) hole = add_segment(bytes);
  const auto [block, hole_bytes] = *hole;

  int64_t used = usage_.used_bytes;
  for_each_page(block, bytes, [&](const Page& page) { used += page.blocks == 0 ? page_size : 0; });
  if (used > cap_) throw OutOfMemory();
  const int64_t room = room_ ? std::min(cap_, room_(usage_.resident_bytes, used)) : cap_;

  free_.erase(hole);
  if (hole_bytes > bytes) free_.emplace(block + bytes, hole_bytes - bytes);
  live_.emplace(block, bytes);
  for_each_page(block, bytes, [&](Page& page) {
    usage_.resident_bytes += page.resident ? 0 : page_size;
    page = {page.blocks + 1, true};
  });
  usage_.used_bytes = used;
  usage_.peak_used_bytes = std::max(usage_.peak_used_bytes, used);
  drop_idle_pages(room);
  return block;
}

void Pool::release(void* block) {
  std::unique_lock lock(mutex_);
  const auto found = live_.find(static_cast<char*>(block));
  if (found == live_.end()) {
    lock.unlock();
    std::free(block);
    return;
  }
  for_each_page(found->first, found->second,
                [&](Page& page) { usage_.used_bytes -= --page.blocks == 0 ? page_size : 0; });
  const auto hole = free_.insert(live_.extract(found)).position;
  const auto merge_with_next = [&](Blocks::iterator first) {
    const auto second = std::next(first);
    if (second == free_.end() || first->first + first->second != second->first) return;
    first->second += second->second;
    free_.erase(second);
  };
  merge_with_next(hole);
  if (hole != free_.begin()) merge_with_next(std::prev(hole));
}

void Pool::drop_idle_pages(int64_t most_bytes) {
  const int64_t limit = std::min(most_bytes, resident_limit(usage_.peak_used_bytes));
  for (auto& [base, segment] : segments_ | std::views::reverse) {
    for (size_t index = segment.pages.size(); index-- > 0 && usage_.resident_bytes > limit;) {
      Page& page = segment.pages[index];
      if (!page.resident || page.blocks > 0) continue;
      ::madvise(base + index * page_bytes, page_bytes, MADV_DONTNEED);
      page.resident = false;
      usage_.resident_bytes -= page_size;
    }
  }
}

void Pool::set_cap(int64_t bytes, Room room) {
  const std::scoped_lock lock(mutex_);
  cap_ = std::max<int64_t>(bytes, 0);
  room_ = std::move(room);
  drop_idle_pages(cap_);
}

void Pool::reset_peak() {
  const std::scoped_lock lock(mutex_);
  usage_.peak_used_bytes = usage_.used_bytes;
  drop_idle_pages(cap_);
}

PoolUsage Pool::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

Pool& host_pool() {
  static Pool* const pool = new Pool;
  return *pool;
}

}  // namespace lanner
