#include "lanner/serving/local_server.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <httplib.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <ranges>
#include <thread>

namespace lanner {
namespace {

constexpr const char* loopback = "127.0.0.1";

Answer bad_request(int status, std::string message) {
  return refusal(status, {.code = "bad-request",
                          .message = std::move(message),
                          .help = "open the address that the command printed, in a browser"});
}

/// On any port, since a tunnel may end at another one.
bool names_this_machine(std::string_view host) {
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']'))
    host = host.substr(0, colon);
  return host == loopback || host == "localhost" || host == "[::1]";
}

bool has_secret(std::string_view path, const std::string& secret) {
  const size_t end = secret.size() + 1;
  return path.size() >= end && ::CRYPTO_memcmp(&path[1], secret.data(), secret.size()) == 0 &&
         (path.size() == end || path[end] == '/');
}

/// What is refused before the body is read.
std::optional<Answer> objection_to(const httplib::Request& request, const std::string& secret) {
  const std::string host = request.get_header_value("Host");
  if (!names_this_machine(host)) return bad_request(403, "the request is for another host");
  if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host)
    return bad_request(403, "the request comes from another site");
  if (!has_secret(request.path, secret)) return bad_request(403, "the address lacks its secret");
  if (request.method != "GET" && !request.get_header_value("Content-Type").starts_with("application/json"))
    return bad_request(400, "the request's body must be of the type application/json");
  return std::nullopt;
}

/// Copying or printing a deeper one could overflow the stack.
Json shallow_json(const std::string& text) {
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > 16) throw std::invalid_argument("the request's body is nested too deeply");
    return true;
  });
}

Answer answer_to(const httplib::Request& given, const std::function<Answer(const Request&)>& answer) {
  try {
    Request request{given.method, {}, {given.params.begin(), given.params.end()}};
    for (const auto name : std::views::split(given.path, '/') | std::views::drop(2)) {
      if (!name.empty()) request.path.emplace_back(name.begin(), name.end());
    }
    request.body = given.method == "GET" ? Json::object() : shallow_json(given.body);
    if (!request.body.is_object()) throw std::invalid_argument("the request's body must be a JSON object");
    return answer(request);
  } catch (const Error& error) {
    const Diagnostic& first = error.diagnostics().front();
    return refusal(first.code == "disk-full" || first.code == "cannot-write" ? 507 : 400, first);
  } catch (const Json::exception& error) {
    return bad_request(400, error.what());
  } catch (const std::invalid_argument& error) {
    return bad_request(400, error.what());
  } catch (const std::exception& error) {
    return refusal(500,
                   {.code = "bug", .message = error.what(), .help = "this is a fault in Lanner: please report it"});
  }
}

void send_answer(Answer answer, httplib::Response& response) {
  response.status = answer.status;
  response.set_content(std::move(answer.body), answer.type);
}

}  // namespace

Answer refusal(int status, const Diagnostic& diagnostic, Json more) {
  more.update({{"code", diagnostic.code}, {"message", diagnostic.message}, {"help", diagnostic.help}});
  return {.body = json_text(more, -1), .status = status};
}

std::string LocalAddress::url() const { return fmt::format("http://{}:{}/{}/", loopback, port, secret); }

std::string new_secret() {
  std::array<unsigned char, 16> bytes{};
  if (::RAND_bytes(bytes.data(), bytes.size()) != 1) throw std::runtime_error("the system gives no random numbers");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

struct LocalServer::Listener {
  httplib::Server server;
  std::jthread thread;
};

LocalServer::LocalServer(LocalAddress address) : address_(std::move(address)), listener_(std::make_unique<Listener>()) {
  httplib::Server& server = listener_->server;
  // The library's own choice would let a second program share the port.
  server.set_socket_options([](int socket) {
    constexpr int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_tcp_nodelay(true).set_payload_max_length(most_body_bytes).set_keep_alive_timeout(1);
  server.set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "same-origin"},
       {"Cache-Control", "no-store"}});
  const int wanted = address_.port;
  if (wanted == 0) address_.port = server.bind_to_any_port(loopback);
  if (wanted == 0 ? address_.port > 0 : server.bind_to_port(loopback, wanted)) return;
  fail(Failure::machine, "port-in-use",
       fmt::format("cannot listen on port {}: {}", wanted, std::generic_category().message(errno)),
       "give another --port, or leave it out");
}

LocalServer::~LocalServer() { listener_->server.stop(); }

void LocalServer::serve(std::function<Answer(const Request&)> answer) {
  using enum httplib::Server::HandlerResponse;
  httplib::Server& server = listener_->server;
  server.set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
    const std::optional<Answer> objection = objection_to(request, address_.secret);
    if (objection) {
      send_answer(*objection, response);
      response.set_header("Connection", "close");  // its body is unread
    } else if (request.path.size() == address_.secret.size() + 1) {
      response.set_redirect(request.path + "/");  // or the page's relative addresses would lose the secret
    } else {
      return Unhandled;
    }
    return Handled;
  });
  server.set_error_handler([](const httplib::Request& /*request*/, httplib::Response& response) {
    if (!response.body.empty()) return;
    send_answer(bad_request(response.status, response.status == 413 ? fmt::format("the request is larger than {}",
                                                                                  format_bytes(most_body_bytes))
                                                                    : httplib::status_message(response.status)),
                response);
  });
  const auto handle = [answer = std::move(answer)](const httplib::Request& request, httplib::Response& response) {
    send_answer(answer_to(request, answer), response);
  };
  server.Get(".{0,200}", handle).Post(".{0,200}", handle).Put(".{0,200}", handle);
  listener_->thread = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

}  // namespace lanner
