#include "lanner/archive/http.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>
#include <utility>

#include "lanner/base/files.h"

namespace lanner {
namespace {

/// Of the last answer that has it, since the hub describes a file in its redirection. Empty if none has.
std::string header_of(CURL* curl, const char* name) {
  long redirections = 0;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirections);
  for (auto request = static_cast<int>(redirections); request >= 0; --request) {
    curl_header* header = nullptr;
    if (curl_easy_header(curl, name, 0, CURLH_HEADER, request, &header) == CURLHE_OK) return header->value;
  }
  return "";
}

/// The number that follows `key` in a header's value, or 0.
long number_after(const std::string& value, std::string_view key) {
  const size_t at = value.find(key);
  return at == std::string::npos ? 0 : std::strtol(value.c_str() + at + key.size(), nullptr, 10);
}

std::string announced_sha256(CURL* curl) {
  std::string tag = header_of(curl, "X-Linked-Etag");
  std::erase(tag, '"');
  return tag.size() == 64 && tag.find_first_not_of("0123456789abcdef") == std::string::npos ? tag : "";
}

/// Exceptions cannot cross libcurl, so they wait here.
struct Transfer {
  CURL* curl;
  const HttpListener& listener;
  bool has_started = false;
  std::exception_ptr thrown;

  template <typename Call>
  bool attempt(const Call& call) {
    try {
      call();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  }
};

size_t receive(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const auto hand_over = [&] {
    if (!std::exchange(transfer.has_started, true))
      transfer.listener.on_start(number_after(header_of(transfer.curl, "Content-Range"), "bytes "),
                                 announced_sha256(transfer.curl));
    transfer.listener.on_bytes({bytes, count});
  };
  return transfer.attempt(hand_over) ? count : CURL_WRITEFUNC_ERROR;
}

int advance(void* context, curl_off_t total, curl_off_t received, curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  auto& transfer = *static_cast<Transfer*>(context);
  return transfer.attempt([&] { transfer.listener.on_progress(received, total); }) ? 0 : 1;
}

/// The libcurl of a conda environment trusts only its own bundle, which lacks what an administrator has added.
void trust_system_certificates(CURL* curl) {
  if (const auto folder = environment_variable("SSL_CERT_DIR"); !folder.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());
    curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folder.c_str());
  }
  const std::array<std::string, 7> bundles = {environment_variable("REQUESTS_CA_BUNDLE"),
                                              environment_variable("CURL_CA_BUNDLE"),
                                              environment_variable("SSL_CERT_FILE"),
                                              "/etc/ssl/certs/ca-certificates.crt",
                                              "/etc/pki/tls/certs/ca-bundle.crt",
                                              "/etc/ssl/ca-bundle.pem",
                                              "/etc/ssl/cert.pem"};
  for (const std::string& bundle : bundles) {
    if (::access(bundle.c_str(), R_OK) != 0) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle.c_str());
    return;
  }
}

HttpError error_of(CURL* curl, CURLcode code, const std::string& cause) {
  using enum HttpError::Kind;
  if (code == CURLE_HTTP_RETURNED_ERROR) {
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    const long reset = status == 429 ? number_after(header_of(curl, "RateLimit"), "t=") : 0;
    return {fmt::format("the server answered {}", status),
            status >= 500 || status == 408 || status == 429 ? transient : lasting, status,
            std::max<long>(retry_after, reset)};
  }
  long sent_bytes = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
  if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
      (code == CURLE_OPERATION_TIMEDOUT && sent_bytes == 0))
    return {cause, unreachable};
  constexpr std::array passing{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR,        CURLE_GOT_NOTHING,
                               CURLE_HTTP2_STREAM, CURLE_HTTP2,      CURLE_OPERATION_TIMEDOUT};
  return {cause, std::ranges::count(passing, code) > 0 ? transient : lasting};
}

}  // namespace

void http_get(const HttpRequest& request, const HttpListener& listener) {
  const std::string& url = request.url;
  std::array<char, CURL_ERROR_SIZE> cause{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  Transfer transfer{curl, listener};
  if (request.first_byte > 0) curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", request.first_byte).c_str());
  if (!request.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lanner");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // or a timeout would still wait for the name lookup
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, request.connect_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.stall_seconds);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, curl_off_t{request.largest_bytes});
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, advance);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  trust_system_certificates(curl);

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (code != CURLE_OK) throw error_of(curl, code, cause[0] != '\0' ? cause.data() : curl_easy_strerror(code));
}

}  // namespace lanner
