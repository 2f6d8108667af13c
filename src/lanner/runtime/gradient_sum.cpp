#include "lanner/runtime/gradient_sum.h"

#include <fmt/format.h>

#include <array>

#include "lanner/runtime/tensor.h"

namespace lanner {
namespace {

[[noreturn]] void fail_nccl(const std::string& cause) {
  fail(Failure::machine, "nccl-failed", fmt::format("the GPUs cannot exchange gradients: {}", cause),
       "give each rank a GPU of its own; NCCL_DEBUG=WARN shows more");
}

}  // namespace

GradientSum::GradientSum(Team& team, Device device, bool through_nccl) : team_(team) {
  if (team.size() == 1 || !through_nccl) return;
  if (!nccl_.emplace("libnccl.so.2")) fail_nccl("libnccl.so.2 is missing");
  struct UniqueId {
    std::array<char, 128> bytes;
  } id{};
  if (team.leads()) check(nccl_->call("ncclGetUniqueId", &id));
  id = team.broadcast(id);
  int status = 0;
  team.together("starting NCCL",
                [&] { status = nccl_->call("ncclCommInitRank", &communicator_, team.size(), id, team.rank()); });
  check(status);
  const Tensor count = upload<float>({1}, device);
  (*this)(count);
  if (count.item<float>() != static_cast<float>(team.size())) fail_nccl("a trial sum came out wrong");
}

void GradientSum::check(int status) const {
  if (status == 0) return;
  fail_nccl(reinterpret_cast<const char* (*)(int)>(nccl_.value().symbol("ncclGetErrorString"))(status));
}

void GradientSum::operator()(const Tensor& values) const {
  if (team_.size() == 1) return;
  if (!nccl_) {
    const Tensor host = download(values);
    team_.add_up({host.data_ptr<float>(), static_cast<size_t>(host.numel())});
    if (!values.is_cpu()) values.copy_(host);
    return;
  }
  constexpr int floats = 7;
  constexpr int sum = 0;
  int status = 0;
  team_.together("NCCL's sum of the gradients", [&] {
    // On the default stream, as all of a step is.
    status = nccl_->call("ncclAllReduce", values.data_ptr(), values.data_ptr(), static_cast<size_t>(values.numel()),
                         floats, sum, communicator_, static_cast<void*>(nullptr));
    finish_downloads(values.device());
  });
  check(status);
}

}  // namespace lanner
