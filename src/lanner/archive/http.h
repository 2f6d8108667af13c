#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lanner {

struct HttpError : std::runtime_error {
  HttpError(const std::string& cause, bool is_transient) : std::runtime_error(cause), transient(is_transient) {}

  bool transient;  ///< a dropped connection or a busy server: worth another try at once
};

struct HttpLimits {
  long connect_seconds = 10;
  long stall_seconds = 20;
  int64_t largest_bytes = int64_t{8} << 30;
};

/// Fetches `url`, following redirects, and hands the body over in pieces. `on_progress` is called at least once a
/// second, with a total of 0 while that is unknown. What either callback throws ends the transfer and is passed on.
void http_get(const std::string& url, const std::function<void(std::string_view bytes)>& on_bytes,
              const std::function<void(int64_t received, int64_t total)>& on_progress, const HttpLimits& limits = {});

}  // namespace lanner
