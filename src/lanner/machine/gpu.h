#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/base/json.h"

// A compute capability is 10 x major + minor, and a CUDA version 1000 x major + 10 x minor.

namespace lanner {

/// How Lanner came by its LibTorch, and so how it gets another.
enum class Installer : uint8_t { make, pip, conda };

/// From the folder that LibTorch was loaded from.
Installer installer_of(const fs::path& libraries);

/// What the LibTorch in this process was built for.
struct TorchBuild {
  std::string version;
  int cuda = 0;  ///< 0 for a CPU-only build
  std::vector<int> cubins;
  std::vector<int> ptx;
  int cudnn = 0;  ///< 10000 x major + 100 x minor + patch
  Installer installer = Installer::make;
};

/// Fills `cubins` and `ptx` from nvcc's flags, which LibTorch's CUDA library holds as a text. LibTorch itself tells
/// them only where the driver works, and a diagnosis needs them most where it does not. Without the text, both stay
/// empty, and only a trial can tell whether there is code for a card.
void read_architectures(const fs::path& library, TorchBuild& build);

struct GpuHolder {
  int pid = 0;
  std::string name;
  int64_t bytes = 0;
};

/// How a real forward and backward pass went.
struct Trial {
  enum class Outcome : uint8_t { not_run, passed, failed, timed_out };

  Outcome outcome = Outcome::not_run;
  int cuda_error = 0;
  std::string message;
  std::string precision;  ///< the fastest that agreed with fp32
};

struct Gpu {
  std::string name;
  std::string uuid;
  int capability = 0;
  int64_t total_bytes = 0;
  int64_t free_bytes = 0;
  std::vector<GpuHolder> holders;
  int compute_mode = 0;  ///< NVML's: 2 admits no process, and 3 one
  int cuda_index = -1;   ///< -1 where CUDA does not list it
  Trial trial;
};

constexpr int nvml_missing = 12;

struct GpuFacts {
  TorchBuild build;
  int nvml_status = nvml_missing;  ///< of starting it, or of opening a card
  std::string driver;
  int driver_cuda = 0;
  std::vector<Gpu> gpus;
  std::optional<int> cuda_status;  ///< of starting the driver's CUDA; nothing where libcuda is missing
  bool probe_timed_out = false;
  bool has_hardware = false;  ///< the kernel shows an NVIDIA card, or its driver
  bool has_uvm = false;
  bool in_container = false;
  std::optional<std::string> cuda_visible_devices;
  std::optional<std::string> nvidia_visible_devices;
  bool has_docker = false;
  bool docker_has_gpus = false;
};

/// What files and variables say. `root` is the folder that holds dev/, proc/, sys/ and etc/.
GpuFacts read_gpu_files(const fs::path& root = "/");
/// Adds what the driver's two libraries say, if they are there. A process that has done so cannot use CUDA after a
/// fork.
void ask_gpu_driver(GpuFacts& facts);

Json facts_json(const GpuFacts& facts);
GpuFacts facts_from_json(const Json& json);
Json trial_json(const Trial& trial);
Trial trial_from_json(const Json& json);

std::string capability_text(int capability);  ///< "7.5"
std::string cuda_text(int version);           ///< "12.9"
std::string cudnn_text(int version);          ///< "9.10"
/// Such as "Xorg (812) holds 775 MiB"; empty where none are known.
std::string holders_text(const Gpu& gpu);

/// Such as "LibTorch 2.10.0, CPU only".
std::string describe(const TorchBuild& build);

/// Whether this build's LibTorch and cuDNN both have code that the card can run.
bool has_code_for(const GpuFacts& facts, const Gpu& gpu);

// Each diagnosis is a pure function of the facts, and gives the first cause, with its remedy.

/// What keeps this card from training.
std::optional<Diagnostic> diagnose_gpu(const GpuFacts& facts, const Gpu& gpu);

/// One for each card that cannot train, or for a machine whose cards cannot be seen. A card that is hidden beside
/// visible ones is not a fault, and nor is a machine with no card.
Diagnostics diagnose_gpus(const GpuFacts& facts);

using GpuTest = std::function<Trial(const Gpu&)>;

struct GpuChoice {
  int cuda_index = -1;  ///< -1 if no card can be used
  Diagnostics causes;   ///< against those that cannot
};

/// Of the cards that nothing is known against, the one with the most free memory that passes the test.
GpuChoice choose_gpu(GpuFacts facts, const GpuTest& test);

/// Half precision is no faster without them, and some such cards give NaN in it.
bool has_tensor_cores(const Gpu& gpu);

/// On a host with a card: a Docker that cannot pass it on. No container would get as far as saying so.
std::optional<Diagnostic> diagnose_docker(const GpuFacts& facts);

}  // namespace lanner
