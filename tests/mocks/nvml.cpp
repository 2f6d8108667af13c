// Stands in for libnvidia-ml.so.1 and libcuda.so.1: a 4 GB card that a desktop uses, and a second that CUDA lists
// first. MOCK_NVML_STATUS and MOCK_CUDA_STATUS are what starting each gives; "hang" never returns.

#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

struct Card {
  const char* name;
  int major;
  int minor;
  uint8_t uuid_byte;
};

constexpr std::array<Card, 2> cards{{{"Quadro M1200", 5, 0, 0xaa}, {"GeForce RTX 2080 Ti", 7, 5, 0xbb}}};

struct Process {
  unsigned pid;
  uint64_t bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

int status_from(const char* variable) {
  const std::string text = std::getenv(variable) != nullptr ? std::getenv(variable) : "0";
  while (text == "hang") ::pause();
  return std::stoi(text);
}

template <typename T>
int give(T* to, T value) {
  *to = value;
  return 0;
}

int give_text(char* to, unsigned room, const std::string& text) {
  return std::snprintf(to, room, "%s", text.c_str()) > 0 ? 0 : 1;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return status_from("MOCK_NVML_STATUS"); }
int nvmlShutdown() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned room) { return give_text(text, room, "580.65.06"); }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return give(version, 13000); }
int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 2U); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Card** card) { return give(card, &cards.at(index)); }
int nvmlDeviceGetName(const Card* card, char* text, unsigned room) { return give_text(text, room, card->name); }
int nvmlDeviceGetCudaComputeCapability(const Card* card, int* major, int* minor) {
  return give(major, card->major) + give(minor, card->minor);
}

int nvmlDeviceGetComputeMode(const Card* /*card*/, int* mode) { return give(mode, 0); }
int nvmlDeviceGetComputeRunningProcesses_v3(const Card* /*card*/, unsigned* count, Process* /*list*/) {
  return give(count, 0U);
}

int nvmlDeviceGetUUID(const Card* card, char* text, unsigned room) {
  std::string uuid = "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  for (char& letter : uuid) letter = letter != 'x' ? letter : card->uuid_byte == 0xaa ? 'a' : 'b';
  return give_text(text, room, uuid);
}

int nvmlDeviceGetMemoryInfo(const Card* /*card*/, std::array<uint64_t, 3>* memory) {
  constexpr uint64_t mebibyte = 1 << 20;
  return give(memory, {4096 * mebibyte, 3321 * mebibyte, 775 * mebibyte});
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(const Card* /*card*/, unsigned* count, Process* list) {
  list[0] = {1, uint64_t{75} << 20, 0, 0};
  list[1] = {static_cast<unsigned>(::getppid()), uint64_t{700} << 20, 0, 0};
  return give(count, 2U);
}

int cuInit(unsigned /*flags*/) { return status_from("MOCK_CUDA_STATUS"); }
int cuDeviceGetCount(int* count) { return give(count, 2); }
int cuDeviceGet(int* device, int index) { return give(device, 1 - index); }

int cuDeviceGetUuid(std::array<uint8_t, 16>* uuid, int device) {
  uuid->fill(cards.at(device).uuid_byte);
  return 0;
}
}

// NOLINTEND(readability-identifier-naming)
