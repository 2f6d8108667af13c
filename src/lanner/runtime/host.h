#pragma once

#include <functional>

namespace lanner {

/// Sizes the calling thread's team, and sends LibTorch's host allocations on those threads, and no others, to the pool.
/// Call it before any tensor work.
void prepare_host(int threads);

/// For the host program's own code on one of those threads.
void outside_the_pool(const std::function<void()>& work);

/// For a process that is not Lanner's alone: undoes, when it ends, what prepare_host did to the whole process.
class HostLoan {
 public:
  HostLoan();
  HostLoan(const HostLoan&) = delete;
  HostLoan& operator=(const HostLoan&) = delete;
  ~HostLoan();

 private:
  int torch_threads_;
  int opencv_threads_;
  std::function<void()> restore_arithmetic_;
};

}  // namespace lanner
