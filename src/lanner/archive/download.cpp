#include "lanner/archive/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <sstream>

#include "lanner/archive/safetensors.h"
#include "lanner/archive/transfer.h"
#include "lanner/base/file_digest.h"

namespace lanner {
namespace {

bool is_switched_on(const char* variable) {
  std::string value = environment_variable(variable);
  std::ranges::transform(value, value.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// From where the hub's own tools keep it.
std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const std::string home = environment_variable(
      "HF_HOME", environment_variable("XDG_CACHE_HOME", environment_variable("HOME") + "/.cache") + "/huggingface");
  std::string token;
  std::istringstream(environment_variable("HF_TOKEN", environment_variable("HUGGING_FACE_HUB_TOKEN"))) >> token;
  if (token.empty()) std::ifstream(environment_variable("HF_TOKEN_PATH", home + "/token")) >> token;
  return token;
}

bool is_on_the_hub(const PublishedFile& published) { return !published.repository.empty(); }

const char* host_variable(const PublishedFile& published) {
  return is_on_the_hub(published) ? "HF_ENDPOINT" : "LANNER_TORCHVISION_URL";
}

std::string url_of(const PublishedFile& published, std::string_view revision = "main") {
  std::string host =
      environment_variable(host_variable(published),
                           is_on_the_hub(published) ? "https://huggingface.co" : "https://download.pytorch.org/models");
  host.erase(host.find_last_not_of('/') + 1);
  return is_on_the_hub(published)
             ? fmt::format("{}/{}/resolve/{}/{}", host, published.repository, revision, published.name)
             : fmt::format("{}/{}", host, published.name);
}

/// A mirror's address may hold a password, which has no place in a log.
std::string without_credentials(std::string url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (at != std::string::npos && at >= host) url.erase(host, at + 1 - host);
  return url;
}

bool is_safetensors(const fs::path& file) {
  try {
    const SafetensorsReader reader(file);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Where no digest is known, it need only be whole.
bool is_sound_download(const fs::path& file, std::string_view digest) {
  if (digest.empty()) return is_safetensors(file);
  return fs::is_regular_file(file) && file_digest(file) == digest;
}

void download(const PublishedFile& published, const fs::path& target, bool in_a_hurry, const Observer& observer) {
  PartialDownload partial(target, observer);
  if (is_sound_download(target, published.sha256)) return;  // by the process that this one waited for
  const std::string title(is_on_the_hub(published) ? published.repository : published.name);
  std::string digest(published.sha256);
  const auto fetch_from = [&](std::string_view revision) {
    HttpRequest request{url_of(published, revision)};
    if (is_on_the_hub(published) && request.url == without_credentials(request.url)) request.token = hub_token();
    const std::string announced = transfer_rest(request, partial, title, in_a_hurry, observer);
    if (published.sha256.empty()) digest = announced;
    const bool is_sound = is_sound_download(partial.file(), digest);
    if (!is_sound) partial.cut_to(0);
    return is_sound;
  };
  const bool is_resumed = partial.size() > 0;  // and so perhaps from a file that has changed since
  bool is_sound = fetch_from("main") || (is_resumed && fetch_from("main"));
  try {
    is_sound = is_sound || (!published.revision.empty() && fetch_from(published.revision));
  } catch (const HttpError& error) {
    if (error.status != 404) throw;  // a mirror may have only the main branch
  }
  if (!is_sound) {
    throw HttpError(digest.empty() ? "the answer is not a whole safetensors file"
                                   : "the answer does not have the published SHA-256",
                    HttpError::Kind::lasting);
  }
  // A whole file with other values may be one that the user put there.
  if (std::error_code ignored; is_safetensors(target)) fs::rename(target, target.native() + ".other", ignored);
  partial.rename_to(target);
}

}  // namespace

fs::path cache_file_of(const PublishedFile& published) {
  return cache_folder() / "weights" / (is_on_the_hub(published) ? published.repository : "torchvision") /
         published.name;
}

fs::path fetch_published(const PublishedFile& published, const Observer& observer, bool in_a_hurry) {
  fs::path target = cache_file_of(published);
  if (is_sound_download(target, published.sha256)) return target;
  std::string cause = "HF_HUB_OFFLINE is set, and the cache has no sound copy";
  std::string remedy = "unset HF_HUB_OFFLINE";
  if (!is_switched_on("HF_HUB_OFFLINE")) {
    try {
      download(published, target, in_a_hurry, observer);
      return target;
    } catch (const HttpError& error) {
      cause = error.what();
      remedy = error.status == 429 ? "try again in a few minutes, or set HF_TOKEN to an account's token"
               : error.status == 401 && is_on_the_hub(published)
                   ? "check HF_TOKEN"
                   : fmt::format("check the network, https_proxy and {}", host_variable(published));
    }
  }
  if (is_on_the_hub(published) && is_safetensors(target)) {
    observer.diagnostic(
        {.code = "weights-differ",
         .severity = Severity::warning,
         .message = fmt::format("{} is used, though it does not have the published SHA-256", target.string()),
         .help = "to have the published file in its place, " + remedy,
         .examples = {{.file = target}}});
    return target;
  }
  fail(Failure::machine, "download-failed",
       fmt::format("cannot download {}: {}", without_credentials(url_of(published)), cause),
       fmt::format("{}, or fetch the file elsewhere and save it as {}", remedy, target.string()));
}

}  // namespace lanner
