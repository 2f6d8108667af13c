#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

constinit const SimdKernels avx2_kernels = avx2::table("avx2");

}  // namespace lanner::kernels
