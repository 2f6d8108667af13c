#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <map>

namespace lanner {

/// Makes a device's allocator fail rather than hold more than `bytes`.
using MemoryCap = void (*)(c10::Device device, int64_t bytes);

/// LibTorch has no call for this that spans its devices. The build links one of the two files in cuda/.
std::map<c10::DeviceType, MemoryCap>& memory_caps();

}  // namespace lanner
