#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

constinit const Routines avx2_routines = avx2::table("avx2");

}  // namespace lanner::kernels
