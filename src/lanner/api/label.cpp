#include "lanner/api/label.h"

#include <sstream>

#include "lanner/base/cache.h"
#include "lanner/labelling/page_objects.h"
#include "lanner/labelling/session.h"
#include "lanner/labelling/sources.h"

namespace lanner {
namespace {

/// The folder's last address if it can be had, so that a tab that is still open can save its work. The secret is kept
/// in the cache, which is private, and not in the folder, which people share.
std::unique_ptr<LocalServer> server_for(const LabelOptions& options) {
  const fs::path file =
      cache_folder() / "labelling" / sha256((fs::weakly_canonical(fs::absolute(options.out)) / "").native());
  LocalAddress last{0, new_secret()};
  if (const auto text = read_sealed(file)) std::istringstream(*text) >> last.port >> last.secret;
  std::unique_ptr<LocalServer> server;
  const auto listen = [&](int port) { server = std::make_unique<LocalServer>(LocalAddress{port, last.secret}); };
  if (options.port > 0) {
    listen(options.port);
  } else if (!Findings().attempt([&] { listen(last.port); })) {
    last.secret = new_secret();  // whoever has that port may have been sent the old one
    listen(0);
  }
  Findings().attempt([&] { write_sealed(file, std::to_string(server->address().port) + " " + last.secret); });
  return server;
}

/// For several threads, so that its calls still never overlap.
Observer taking_turns(const Observer& listener, std::mutex& mutex) {
  const auto in_turn = [&mutex](const auto& call) {
    return [&mutex, &call](const auto&... news) {
      const std::scoped_lock lock(mutex);
      return call(news...);
    };
  };
  return {.progress = in_turn(listener.progress),
          .diagnostic = in_turn(listener.diagnostic),
          .log = in_turn(listener.log),
          .stop_requested = in_turn(listener.stop_requested)};
}

LabelReport report_of(const Session& session, std::string address) {
  const Json state = session.state_json();
  const Json& counts = state["counts"];
  return {std::move(address), counts["pictures"], counts["confirmed"],
          counts["drafts"],   counts["suspects"], state["final"]["command"]};
}

}  // namespace

LabelReport label(const LabelOptions& options, const std::function<void(const LabelReport&)>& tell_ready,
                  const Observer& listener) {
  std::mutex mutex;
  const Observer observer = taking_turns(listener, mutex);
  require_sound_paths(options);
  for (const std::string& name : options.class_names) checked_name(name);
  Project project(options.out, observer);
  std::optional<Session> session;  // it outlasts the server's requests
  std::unique_ptr<LocalServer> server = server_for(options);
  for (const std::string& name : options.class_names) project.join_classes({{checked_name(name)}});
  take_sources(project, options, observer);
  session.emplace(project, options, observer);
  server->serve([&](const Request& request) { return session->answer(request); });
  const std::string address = server->address().url();
  {
    const LabelReport report = report_of(*session, address);
    const std::scoped_lock lock(mutex);
    tell_ready(report);
  }
  while (!observer.stop_requested()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  server.reset();
  return report_of(*session, address);
}

}  // namespace lanner
