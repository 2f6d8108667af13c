#pragma once

#include <c10/core/Device.h>

#include <exception>
#include <functional>
#include <string>

#include "lanner/base/observer.h"

namespace lanner {

/// `name` is "auto", "cpu", "cuda", "cuda:N", or that of another registered LibTorch device.
c10::Device choose_device(const std::string& name, const Observer& observer);

/// What a failure of tensor work calls for.
enum class Fault : uint8_t {
  out_of_memory,    ///< the same work can be tried in smaller pieces
  device_poisoned,  ///< only a new process can use the device again
  other,
};

Fault classify(const std::exception& error);

/// Does `work`. False if it ran out of memory; any other failure is passed on.
bool has_memory_for(const std::function<void()>& work);

}  // namespace lanner
