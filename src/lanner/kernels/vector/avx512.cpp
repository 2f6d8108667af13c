#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

constinit const SimdKernels avx512_kernels = avx512::table("avx512");

}  // namespace lanner::kernels
