#pragma once

namespace lanner {

/// Sends LibTorch's host allocations to the pool, and sizes the thread team. Call it before any tensor work.
void prepare_host(int threads);

}  // namespace lanner
