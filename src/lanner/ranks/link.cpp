#include "lanner/ranks/link.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "lanner/base/units.h"
#include "lanner/ranks/team.h"

namespace lanner {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t farewell = UINT64_MAX;
/// In units of the patience with a silent rank.
constexpr double time_limit = 10;
constexpr double longest_wait = 60;
constexpr double grace = 0.6;

}  // namespace

Link::Link(std::function<void(const Error&)> abandon) : abandon_(std::move(abandon)) {
  if (const double given = std::strtod(environment_variable("LANNER_RANK_SECONDS").c_str(), nullptr); given > 0)
    patience_seconds_ = given;
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  with_time_limit("starting MPI", [&] { std::tie(rank_, size_) = mpi_.start(); });
  if (const int launched = this_launch().size; size_ != launched) {
    fail(Failure::machine, "no-mpi", fmt::format("{} ranks were started, but MPI finds {}", launched, size_),
         "give srun --mpi=pmi2, or set LANNER_MPI_LIBRARY to the libmpi.so that goes with your launcher");
  }
  const std::scoped_lock lock(mutex_);
  for (int rank = 0; rank < size_; ++rank) peers_.push_back({fmt::format("rank {}", rank)});
}

Link::~Link() {
  {
    const std::scoped_lock lock(mutex_);
    leaving_ = true;
  }
  watcher_.join();
  if (!loss_) mpi_.finish();
}

void Link::set_names(std::vector<std::string> names) {
  const std::scoped_lock lock(mutex_);
  for (int rank = 0; rank < size_; ++rank) peers_[rank].name = std::move(names[rank]);
}

void Link::complete(const std::function<Mpi::Handle()>& begin) {
  const Stopwatch watch;
  std::optional<Mpi::Handle> request;
  for (bool failed = false;; std::this_thread::sleep_for(watch.seconds() < 0.02 ? 0us : 200us)) {
    const std::scoped_lock lock(mutex_);
    if (loss_) throw Error(loss_->first);
    try {
      if (failed) {
        // The rank that caused it will soon have been silent long enough to be named.
        if (watch.seconds() > 1.2 * patience_seconds_) lose("an MPI call failed");
        continue;
      }
      if (!request) {
        ++calls_;
        waiting_.emplace();
        request = begin();
      }
      if (mpi_.is_done(*request)) return waiting_.reset();
    } catch (const MpiError&) {
      failed = true;
    }
  }
}

std::vector<std::string> Link::gather(std::string_view own) {
  std::vector<int> counts(size_, sizeof(int)), offsets(size_), lengths(size_);
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
  const auto length = static_cast<int>(own.size());
  complete([&] {
    return mpi_.begin_gather({reinterpret_cast<const char*>(&length), sizeof length},
                             reinterpret_cast<char*>(lengths.data()), counts, offsets);
  });
  std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
  std::string all(offsets.back() + lengths.back(), '\0');
  complete([&] { return mpi_.begin_gather(own, all.data(), lengths, offsets); });
  std::vector<std::string> messages;
  for (int rank = 0; rank < size_; ++rank) messages.push_back(all.substr(offsets[rank], lengths[rank]));
  return messages;
}

void Link::add_up(std::span<float> values) {
  // MPI takes scratch memory of the size of each piece.
  constexpr size_t piece = 1 << 19;
  for (size_t first = 0; first < values.size(); first += piece) {
    complete([&] { return mpi_.begin_sum(values.subspan(first, std::min(piece, values.size() - first))); });
  }
}

void Link::with_time_limit(const std::string& what, const std::function<void()>& work) {
  const auto set_limit = [&](const decltype(limited_)& limit) {
    const std::scoped_lock lock(mutex_);
    limited_ = limit;
  };
  set_limit(std::pair(what, Stopwatch()));
  work();
  set_limit(std::nullopt);
}

void Link::watch(const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
    const std::scoped_lock lock(mutex_);
    if (loss_ ? leaving_ : !exchange_notes()) return;
    if (!loss_) check_peers();
    if (loss_ && !leaving_ && loss_->second.seconds() > grace * patience_seconds_) abandon_(loss_->first);
  }
}

bool Link::exchange_notes() {
  const bool posting = note_ != farewell && (leaving_ || since_note_.seconds() > std::min(1.0, patience_seconds_ / 5));
  if (posting) {
    note_ = leaving_ ? farewell : calls_;
    since_note_ = Stopwatch();
  }
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    Peer& peer = peers_[rank];
    try {
      if (posting) mpi_.post(note_, rank);
      while (const auto note = mpi_.collect(rank)) peer = {peer.name, Stopwatch(), *note};
    } catch (const MpiError&) {
      lose(peer.name + " can no longer be reached");
    }
  }
  return !leaving_ || std::ranges::any_of(peers_, [](const Peer& peer) { return peer.calls != farewell; });
}

void Link::check_peers() {
  for (const auto& [name, silence, calls] : peers_) {
    if (calls != farewell && silence.seconds() > patience_seconds_) {
      lose(fmt::format("{} has been silent for {}", name, format_seconds(silence.seconds())));
    } else if (calls < calls_ && waiting_ && waiting_->seconds() > longest_wait * patience_seconds_) {
      lose(fmt::format("{} has kept the others waiting for {}", name, format_seconds(waiting_->seconds())));
    }
  }
  if (limited_ && limited_->second.seconds() > time_limit * patience_seconds_) {
    lose(fmt::format("{} did not finish in {}", limited_->first, format_seconds(limited_->second.seconds())));
  }
}

void Link::lose(const std::string& cause) {
  if (loss_) return;
  loss_.emplace(Error(Failure::stopped, {{.code = "rank-lost", .message = cause, .help = rank_lost_help}}),
                Stopwatch());
}

}  // namespace lanner
