#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/units.h"

namespace lanner {

/// One that has passed the server's guards.
struct Request {
  std::string method;
  std::vector<std::string> path;  ///< the names after the secret
  std::map<std::string, std::string> query;
  Json body;  ///< an object; empty for GET
};

struct Answer {
  std::string body;
  std::string type = "application/json";
  int status = 200;
};

/// {code, message, help}, with the keys of `more`.
Answer refusal(int status, const Diagnostic& diagnostic, Json more = Json::object());

/// Where a server listens. Whoever knows the secret may use it.
struct LocalAddress {
  int port = 0;
  std::string secret;

  std::string url() const;
};

/// 128 random bits in hexadecimal.
std::string new_secret();

/// HTTP for a page in a browser on this machine. It listens on the loopback address alone, and refuses a request
/// without the secret, for another host, from another origin, or with a body that is too large or is no JSON.
class LocalServer {
 public:
  static constexpr int64_t most_body_bytes = 8 * mebibyte;

  /// Takes the port, or with 0 any free one. Throws `port-in-use`.
  explicit LocalServer(LocalAddress address);
  /// Waits for the requests that are being answered.
  ~LocalServer();

  const LocalAddress& address() const { return address_; }
  /// From now on `answer` is called, on several threads. What it throws becomes a refusal.
  void serve(std::function<Answer(const Request&)> answer);

 private:
  struct Listener;

  LocalAddress address_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace lanner
