#include "lanner/archive/http.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <exception>
#include <memory>

#include "lanner/base/files.h"

namespace lanner {
namespace {

/// Exceptions cannot cross libcurl, so they wait here.
struct Transfer {
  const std::function<void(std::string_view)>& on_bytes;
  const std::function<void(int64_t, int64_t)>& on_progress;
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
  return transfer.attempt([&] { transfer.on_bytes({bytes, count}); }) ? count : CURL_WRITEFUNC_ERROR;
}

int advance(void* context, curl_off_t total, curl_off_t received, curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  auto& transfer = *static_cast<Transfer*>(context);
  return transfer.attempt([&] { transfer.on_progress(received, total); }) ? 0 : 1;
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

}  // namespace

void http_get(const std::string& url, const std::function<void(std::string_view bytes)>& on_bytes,
              const std::function<void(int64_t received, int64_t total)>& on_progress, const HttpLimits& limits) {
  Transfer transfer{on_bytes, on_progress};
  std::array<char, CURL_ERROR_SIZE> cause{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lanner");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // or a timeout would still wait for the name lookup
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, limits.connect_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, limits.stall_seconds);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, curl_off_t{limits.largest_bytes});
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, advance);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  trust_system_certificates(curl);

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (code == CURLE_OK) return;
  if (code == CURLE_HTTP_RETURNED_ERROR) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    throw HttpError(fmt::format("the server answered {}", status), status >= 500);
  }
  throw HttpError(cause[0] != '\0' ? cause.data() : curl_easy_strerror(code),
                  code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING ||
                      code == CURLE_HTTP2_STREAM);
}

}  // namespace lanner
