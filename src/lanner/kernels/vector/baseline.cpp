#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

#ifdef __aarch64__
constinit const Routines baseline_routines = baseline::table("neon");
#else
constinit const Routines baseline_routines = baseline::table("sse2");
#endif

}  // namespace lanner::kernels
