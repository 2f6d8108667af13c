#include "lanner/archive/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <thread>

#include "lanner/archive/http.h"
#include "lanner/archive/safetensors.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr int most_attempts = 3;

bool offline() {
  std::string value = environment_variable("HF_HUB_OFFLINE");
  std::ranges::transform(value, value.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string endpoint() {
  const std::string chosen = environment_variable("HF_ENDPOINT");
  return chosen.empty() ? "https://huggingface.co" : chosen.substr(0, chosen.find_last_not_of('/') + 1);
}

/// A mirror's address may hold a password, which has no place in a log.
std::string without_credentials(std::string url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (at != std::string::npos && at >= host) url.erase(host, at + 1 - host);
  return url;
}

bool is_sound(const fs::path& file) {
  try {
    const SafetensorsReader reader(file);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void download(const std::string& url, const fs::path& target, const std::string& task, const Observer& observer) {
  using Clock = std::chrono::steady_clock;
  AtomicFile output(target);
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
  http_get(url, [&](std::string_view bytes) { output.write(bytes); }, report);
  if (!is_sound(output.partial_file())) throw HttpError("the answer is not a whole safetensors file", false);
  output.commit();
  observer.progress({.task = task, .fraction = 1});
}

}  // namespace

fs::path hub_cache_file(std::string_view repository, std::string_view filename) {
  return cache_folder() / "weights" / repository / filename;
}

fs::path fetch_from_hub(std::string_view repository, std::string_view filename, const Observer& observer) {
  fs::path target = hub_cache_file(repository, filename);
  if (is_sound(target)) return target;

  const std::string url = fmt::format("{}/{}/resolve/main/{}", endpoint(), repository, filename);
  const auto give_up = [&](std::string_view cause, std::string_view remedy) {
    fail(Failure::machine, "download-failed", fmt::format("cannot download {}: {}", without_credentials(url), cause),
         fmt::format("{}, or fetch the file elsewhere and save it as {}", remedy, target.string()));
  };
  if (offline()) give_up("HF_HUB_OFFLINE is set, and the cache has no sound copy", "unset HF_HUB_OFFLINE");
  for (int attempt = 1;; ++attempt) {
    try {
      download(url, target, fmt::format("downloading {}", repository), observer);
      return target;
    } catch (const HttpError& error) {
      if (!error.transient || attempt == most_attempts) {
        give_up(error.what(), "check the network, https_proxy and HF_ENDPOINT");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(250) * attempt);
    }
  }
}

}  // namespace lanner
