#pragma once

#include <functional>

namespace lanner {

/// Does `work` as a guest in a program that has its own use for LibTorch or OpenCV. The work runs in a thread of its
/// own, so that neither side meets the other's autograd mode or floating-point flags, and afterwards the allocators and
/// thread counts are as they were. The calling thread calls `wait` every few milliseconds. What `work` throws is passed
/// on. Only one piece of work may run at a time.
void run_as_guest(const std::function<void()>& work, const std::function<void()>& wait = [] {});

/// For the program's own code within that work, such as an observer's: its tensors are not taken from Lanner's budget.
void run_as_host(const std::function<void()>& work);

}  // namespace lanner
