#pragma once

#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/stopwatch.h"
#include "lanner/ranks/mpi.h"

namespace lanner {

/// MPI with no endless wait. A thread tells the other ranks each second that this one lives, and listens for the same.
/// Once one has been silent for LANNER_RANK_SECONDS, by default 30, every call throws `rank-lost`.
class Link {
 public:
  /// `abandon` is called on that thread if the process has not ended soon after a loss. It must end it.
  explicit Link(std::function<void(const Error&)> abandon);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  /// Waits until the others leave too.
  ~Link();

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// For messages, by rank.
  void set_names(std::vector<std::string> names);

  std::vector<std::string> gather(std::string_view own);
  void add_up(std::span<float> values);
  /// For work that waits for the others by other means. If it takes too long, the link is lost.
  void with_time_limit(const std::string& what, const std::function<void()>& work);

 private:
  struct Peer {
    std::string name;
    Stopwatch silence;
    uint64_t calls = 0;  ///< that it has begun
  };

  void complete(const std::function<Mpi::Handle()>& begin);
  void watch(const std::stop_token& stop);
  /// False once every rank has left.
  bool exchange_notes();
  void check_peers();
  void lose(const std::string& cause);

  std::function<void(const Error&)> abandon_;
  double patience_seconds_ = 30;
  Mpi mpi_;
  int rank_ = 0;
  int size_ = 1;
  std::mutex mutex_;  ///< for `mpi_`, and all below
  std::vector<Peer> peers_;
  uint64_t calls_ = 0;
  uint64_t note_ = 0;
  bool leaving_ = false;
  Stopwatch since_note_;
  std::optional<Stopwatch> waiting_;
  std::optional<std::pair<std::string, Stopwatch>> limited_;
  std::optional<std::pair<Error, Stopwatch>> loss_;
  std::jthread watcher_;
};

}  // namespace lanner
