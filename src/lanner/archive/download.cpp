#include "lanner/archive/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <thread>

#include "lanner/archive/http.h"
#include "lanner/archive/safetensors.h"
#include "lanner/base/files.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr int most_attempts = 3;

bool offline() {
  std::string value = environment_variable("HF_HUB_OFFLINE");
  std::ranges::transform(value, value.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// A file to fetch from the address that `variable` holds, or else from `usual_host`.
struct Source {
  const char* variable;
  const char* usual_host;
  std::string path;
  fs::path target;
  std::string title;
  std::function<bool(const fs::path&)> is_sound;
  const char* unsound;  ///< says what is wrong otherwise
  HttpLimits limits;

  std::string url() const {
    const std::string chosen = environment_variable(variable);
    return (chosen.empty() ? usual_host : chosen.substr(0, chosen.find_last_not_of('/') + 1)) + "/" + path;
  }
};

/// A mirror's address may hold a password, which has no place in a log.
std::string without_credentials(std::string url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (at != std::string::npos && at >= host) url.erase(host, at + 1 - host);
  return url;
}

HttpLimits limits_when(bool in_a_hurry) {
  return in_a_hurry ? HttpLimits{.connect_seconds = 4, .stall_seconds = 6} : HttpLimits();
}

bool is_safetensors(const fs::path& file) {
  try {
    const SafetensorsReader reader(file);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool has_hash(const fs::path& file, std::string_view digest) {
  if (!fs::is_regular_file(file)) return false;
  const MappedFile mapped(file);
  Sha256 hash;
  for (size_t first = 0; first < mapped.bytes().size(); first += 8 * mebibyte) {
    hash.add(mapped.bytes().substr(first, 8 * mebibyte));
    mapped.release_pages();
  }
  return hash.finish() == digest;
}

void download(const Source& source, const Observer& observer) {
  using Clock = std::chrono::steady_clock;
  const std::string task = "downloading " + source.title;
  AtomicFile output(source.target);
  const auto start = Clock::now();
  const auto report = [&](int64_t received, int64_t total) {
    if (observer.stop_requested()) {
      fail(Failure::stopped, "stopped", "stopped during a download", "run the same command again");
    }
    if (received == 0 || received == total) return;
    Progress progress{.task = task, .detail = format_bytes(received)};
    if (total > received) {
      progress.fraction = static_cast<double>(received) / static_cast<double>(total);
      progress.detail += " of " + format_bytes(total);
      progress.seconds_left = std::chrono::duration<double>(Clock::now() - start).count() * (1 / progress.fraction - 1);
    }
    observer.progress(progress);
  };
  http_get(source.url(), [&](std::string_view bytes) { output.write(bytes); }, report, source.limits);
  if (!source.is_sound(output.partial_file())) throw HttpError(source.unsound, false);
  output.commit();
  observer.progress({.task = task, .fraction = 1});
}

fs::path fetch(const Source& source, const Observer& observer) {
  if (source.is_sound(source.target)) return source.target;
  const auto give_up = [&](std::string_view cause, std::string_view remedy) {
    fail(Failure::machine, "download-failed",
         fmt::format("cannot download {}: {}", without_credentials(source.url()), cause),
         fmt::format("{}, or fetch the file elsewhere and save it as {}", remedy, source.target.string()));
  };
  if (offline()) give_up("HF_HUB_OFFLINE is set, and the cache has no sound copy", "unset HF_HUB_OFFLINE");
  for (int attempt = 1;; ++attempt) {
    try {
      download(source, observer);
      return source.target;
    } catch (const HttpError& error) {
      if (!error.transient || attempt == most_attempts) {
        give_up(error.what(), fmt::format("check the network, https_proxy and {}", source.variable));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(250) * attempt);
    }
  }
}

}  // namespace

fs::path hub_cache_file(std::string_view repository, std::string_view filename) {
  return cache_folder() / "weights" / repository / filename;
}

fs::path fetch_from_hub(std::string_view repository, std::string_view filename, const Observer& observer,
                        bool in_a_hurry) {
  return fetch({.variable = "HF_ENDPOINT",
                .usual_host = "https://huggingface.co",
                .path = fmt::format("{}/resolve/main/{}", repository, filename),
                .target = hub_cache_file(repository, filename),
                .title = std::string(repository),
                .is_sound = is_safetensors,
                .unsound = "the answer is not a whole safetensors file",
                .limits = limits_when(in_a_hurry)},
               observer);
}

fs::path cache_file_of(const PublishedFile& published) {
  return hub_cache_file(published.repository.empty() ? "torchvision" : published.repository, published.name);
}

fs::path fetch_published(const PublishedFile& published, const Observer& observer, bool in_a_hurry) {
  if (!published.repository.empty()) return fetch_from_hub(published.repository, published.name, observer, in_a_hurry);
  return fetch({.variable = "LANNER_TORCHVISION_URL",
                .usual_host = "https://download.pytorch.org/models",
                .path = std::string(published.name),
                .target = cache_file_of(published),
                .title = std::string(published.name),
                .is_sound = [&](const fs::path& file) { return has_hash(file, published.sha256); },
                .unsound = "the answer does not have the published SHA-256",
                .limits = limits_when(in_a_hurry)},
               observer);
}

}  // namespace lanner
