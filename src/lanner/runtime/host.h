#pragma once

namespace lanner {

/// Sends LibTorch's host allocations to the pool, and sizes the thread team. Call it before any tensor work.
void prepare_host(int threads);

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
};

}  // namespace lanner
