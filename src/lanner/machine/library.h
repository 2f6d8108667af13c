#pragma once

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <utility>

#include "lanner/base/files.h"

namespace lanner {

/// A shared library that the machine may lack. It stays loaded until it is closed.
class Library {
 public:
  /// What `call` gives for a function that is not there. It is NVML's code for that.
  static constexpr int no_function = 13;

  explicit Library(const std::string& name, int scope = RTLD_LOCAL)
      : handle_(::dlopen(name.c_str(), RTLD_NOW | scope)) {}

  explicit operator bool() const { return handle_ != nullptr; }
  void* symbol(const char* name) const { return ::dlsym(handle_, name); }

  /// Runs its exit handlers. Nothing of it may be used after that.
  void close() { ::dlclose(std::exchange(handle_, nullptr)); }

  /// Where it was found; empty if it was not.
  fs::path file() const {
    const link_map* loaded = nullptr;
    return handle_ != nullptr && ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name
                                                                                                      : "";
  }

  /// Calls a C function that gives a status. The arguments must have the types that it declares.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(symbol(name));
    return function != nullptr ? function(arguments...) : no_function;
  }

 private:
  void* handle_;
};

/// The program in the `bin` folder beside the library that holds `address`, or else its bare name, for the PATH to
/// find.
inline fs::path program_beside(const void* address, const std::string& name) {
  Dl_info info{};
  if (::dladdr(address, &info) == 0) return name;
  const fs::path beside = fs::path(info.dli_fname).parent_path() / ".." / "bin" / name;
  return fs::exists(beside) ? beside : fs::path(name);
}

}  // namespace lanner
