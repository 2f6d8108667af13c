#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

constinit const Routines avx512_routines = avx512::table("avx512");

}  // namespace lanner::kernels
