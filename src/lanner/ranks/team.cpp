#include "lanner/ranks/team.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "lanner/base/files.h"
#include "lanner/base/json.h"
#include "lanner/ranks/link.h"

namespace lanner {

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> devices_in(const std::string& list) {
  std::vector<std::string> devices;
  std::istringstream items(list + ",");
  for (std::string item; std::getline(items, item, ',');) {
    const bool is_number = !item.empty() && item.find_first_not_of("0123456789") == std::string::npos;
    devices.push_back(is_number && !devices.empty() ? devices[0].substr(0, devices[0].find(':')) + ":" + item : item);
  }
  return devices;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, file, line, record, excerpt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Diagnostic, code, severity, count, message, help, examples)

namespace {

/// A message's first byte is this, or else the Failure whose diagnostics follow.
constexpr char healthy = 0;

struct RankFacts {
  cpu_set_t cores;
  pid_t process;
};

}  // namespace

Team::Team() = default;
Team::~Team() = default;

Team::Team(std::function<void(const Error&)> abandon)
    : link_(std::make_unique<Link>(std::move(abandon))), rank_(link_->rank()) {
  RankFacts own{.process = ::getpid()};
  ::sched_getaffinity(0, sizeof own.cores, &own.cores);
  std::string greeting;
  pack(greeting, own);
  names_.clear();
  local_size_ = core_sharers_ = 0;
  for (const std::string& message : link_->gather(greeting + host_name())) {
    std::string_view host = message;
    RankFacts facts{};
    unpack(host, facts);
    if (host == host_name()) {
      if (size() == rank_) local_rank_ = local_size_;
      ++local_size_;
      CPU_AND(&facts.cores, &facts.cores, &own.cores);
      core_sharers_ += CPU_COUNT(&facts.cores) > 0 ? 1 : 0;
    }
    names_.push_back(fmt::format("rank {} ({}, process {})", size(), host, facts.process));
  }
  link_->set_names(names_);
}

std::vector<std::string> Team::gather(std::string_view own) {
  if (!link_) return {std::string(own)};
  std::vector<std::string> messages = link_->gather(healthy + std::string(own));
  for (size_t rank = 0; rank < messages.size(); ++rank) {
    const char status = messages[rank][0];
    messages[rank].erase(0, 1);
    if (status == healthy) continue;
    has_failed_ = true;
    auto diagnostics = Json::parse(messages[rank]).get<Diagnostics>();
    diagnostics[0].message.insert(0, names_[rank] + ": ");
    throw Error(static_cast<Failure>(status), diagnostics);
  }
  return messages;
}

void Team::add_up(std::span<float> values) {
  wait();
  if (link_) link_->add_up(values);
}

void Team::together(const std::string& what, const std::function<void()>& work) {
  wait();
  link_ ? link_->with_time_limit(what, work) : work();
}

void require_agreement(Team& team, std::string_view what, const std::string& value) {
  const std::vector<std::string> values = team.gather(value);
  const auto other = std::ranges::find_if(values, [&](const std::string& one) { return one != values[0]; });
  if (other == values.end()) return;
  fail(Failure::refused, "ranks-disagree",
       fmt::format("the ranks differ in their {}: {} has {:.300}, and {} has {:.300}", what, team.names()[0], values[0],
                   team.names()[other - values.begin()], *other),
       "give every rank the same command, the same data, and a run folder that all of them share");
}

void Team::share_failure(const Error& error) {
  if (!link_ || std::exchange(has_failed_, true)) return;
  link_->gather(static_cast<char>(error.failure()) + json_text(error.diagnostics(), -1));
}

}  // namespace lanner
