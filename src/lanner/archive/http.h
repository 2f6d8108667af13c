#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lanner {

struct HttpError : std::runtime_error {
  enum class Kind : uint8_t {
    lasting,
    transient,    ///< a dropped or stalled connection, or a busy server
    unreachable,  ///< no connection was made
  };

  HttpError(const std::string& cause, Kind its_kind, long its_status = 0, long its_wait_seconds = 0)
      : std::runtime_error(cause), kind(its_kind), status(its_status), wait_seconds(its_wait_seconds) {}

  Kind kind;
  long status;
  long wait_seconds;  ///< as the server's Retry-After or RateLimit header asks
};

struct HttpRequest {
  std::string url;
  std::string token;  ///< goes to that host alone, and to none that it redirects to
  int64_t first_byte = 0;
  long connect_seconds = 10;
  long stall_seconds = 10;
  int64_t largest_bytes = int64_t{8} << 30;
};

/// What any of these throws ends the transfer and is passed on.
struct HttpListener {
  /// Before the first bytes: where in the file they start, which is 0 if the server ignores ranges, and the SHA-256
  /// that the hub gives for the file, if any.
  std::function<void(int64_t first_byte, const std::string& sha256)> on_start = [](int64_t, const std::string&) {};
  std::function<void(std::string_view bytes)> on_bytes = [](std::string_view) {};
  /// At least once a second, of this transfer alone, with a total of 0 while that is unknown.
  std::function<void(int64_t received, int64_t total)> on_progress = [](int64_t, int64_t) {};
};

/// Follows redirects. Throws HttpError.
void http_get(const HttpRequest& request, const HttpListener& listener);

}  // namespace lanner
