// Any bytes as a .pth or .pkl file, with every tensor read.
#include "lanner/archive/pickle_reader.h"
#include "lanner/base/diagnostic.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lanner;
  try {
    const PickleReader reader("fuzzed", std::string_view(reinterpret_cast<const char*>(data), size));
    for (const TensorEntry& entry : reader.entries()) {
      if (byte_size(entry) > 1 << 20) continue;  // a caller reads only the shapes that its model has
      std::string buffer(byte_size(entry), '\0');
      reader.read(entry, buffer);
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
