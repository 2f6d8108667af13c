#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

#ifdef __aarch64__
constinit const SimdKernels baseline_kernels = baseline::table("neon");
#else
constinit const SimdKernels baseline_kernels = baseline::table("sse2");
#endif

}  // namespace lanner::kernels
