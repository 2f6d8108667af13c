#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/packing.h"
#include "lanner/ranks/launch.h"

namespace lanner {

std::string host_name();

constexpr const char* rank_lost_help =
    "run the same command again, on any number of ranks, to go on from the last checkpoint";

/// "cuda:0,1" -> "cuda:0" and "cuda:1"; "cpu,cpu" -> "cpu" twice.
std::vector<std::string> devices_in(const std::string& list);

class Link;

/// The processes that train one run. Rank 0 leads: it writes the files and has the last word.
/// Every rank makes the same calls in the same order, until one fails; the others then throw its error from their next
/// call. For a process that is alone, each call does nothing.
class Team {
 public:
  Team();
  /// Joins the ranks that a launcher has started. See Link for `abandon`.
  explicit Team(std::function<void(const Error&)> abandon);
  ~Team();

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(names_.size()); }
  bool leads() const { return rank_ == 0; }
  /// Such as "rank 1 (node7, process 4242)".
  const std::vector<std::string>& names() const { return names_; }
  /// Among the ranks on this host.
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }
  /// Those of them that may run on this rank's cores.
  int core_sharers() const { return core_sharers_; }

  /// Each rank's bytes.
  std::vector<std::string> gather(std::string_view own);
  void wait() { gather(""); }

  /// The leader's value, on every rank.
  template <typename T>
  T broadcast(T value) {
    std::string bytes;
    pack(bytes, value);
    bytes = gather(bytes)[0];
    std::string_view rest = bytes;
    unpack(rest, value);
    return value;
  }

  /// Replaces each value by its sum over the ranks.
  void add_up(std::span<float> values);
  /// For a sum by other means: every rank arrives first, and `work` then has a time limit.
  void together(const std::string& what, const std::function<void()>& work);

  /// Tells the others of this rank's failure, unless it came from them.
  void share_failure(const Error& error);

 private:
  std::unique_ptr<Link> link_;
  int rank_ = 0;
  std::vector<std::string> names_{"rank 0"};
  int local_rank_ = 0;
  int local_size_ = 1;
  int core_sharers_ = 1;
  bool has_failed_ = false;
};

/// Throws `ranks-disagree` unless every rank has the same `value`.
void require_agreement(Team& team, std::string_view what, const std::string& value);

}  // namespace lanner
