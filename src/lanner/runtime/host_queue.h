#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <map>

namespace lanner {

/// Runs `work` on the host after all that is queued on the device so far, and before all that is queued later. On a GPU
/// this thread goes on at once, so `work` must own what it uses. It must not throw or use the device.
void run_in_queue(c10::Device device, std::function<void()> work);

/// How a kind of device is given a host function for its queue. One that is not listed is waited for.
using HostQueue = void (*)(c10::Device device, void (*function)(void*), void* argument);
std::map<c10::DeviceType, HostQueue>& host_queues();

}  // namespace lanner
