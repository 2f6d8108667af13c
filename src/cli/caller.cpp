#include "caller.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "console.h"
#include "lanner/base/files.h"

namespace lanner::cli {
namespace {

Json figures_json(const NamedValues& figures) { return Json::object_t(figures.begin(), figures.end()); }

void tell_event(const Tell& tell, const StepEvent& own) {
  tell("step", Json::array({own.step, own.epoch, own.seconds, own.lr, own.loss, figures_json(own.losses)}));
}

void tell_event(const Tell& tell, const EpochEvent& own) {
  tell("epoch", Json::array({own.step, own.epoch, own.loss}));
}

void tell_event(const Tell& tell, const EvaluationEvent& own) {
  tell("evaluation", Json::array({own.step, own.epoch, figures_json(own.metrics), own.is_best}));
}

}  // namespace

Observer telling(const Tell& tell) {
  Observer observer;
  observer.progress = [tell](const Progress& own) {
    tell("progress", Json::array({own.task, own.fraction, own.detail, or_null(own.seconds_left)}));
  };
  observer.diagnostic = [tell](const Diagnostic& own) {
    tell(own.severity == Severity::note      ? "info"
         : own.severity == Severity::warning ? "warning"
                                             : "error",
         render(own, false));
  };
  observer.log = [tell](std::string_view line) { tell("info", line); };
  observer.event = [tell](const Event& event) { std::visit([&](const auto& own) { tell_event(tell, own); }, event); };
  return observer;
}

Caller::Caller() : path_(environment_variable("LANNER_CALLER")) {}

Caller::~Caller() {
  if (socket_ >= 0) ::close(socket_);
}

void Caller::tell(const char* kind, const Json& news) {
  if (std::exchange(process_, ::getpid()) != ::getpid()) {
    if (socket_ >= 0) ::close(socket_);
    socket_ = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.copy(address.sun_path, sizeof address.sun_path - 1);
    std::ignore = ::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  }
  char answer = 0;
  try {
    write_all(socket_, json_text(Json::array({kind, news}), -1) + "\n", path_);
    std::ignore = ::read(socket_, &answer, 1);
  } catch (const Error&) {
    answer = 0;  // nobody listens
  }
  wants_stop_ = wants_stop_ || answer != 'g';
}

}  // namespace lanner::cli
