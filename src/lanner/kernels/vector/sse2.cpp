#include "lanner/kernels/vector/table.h"

namespace lanner::kernels {

constinit const Routines sse2_routines = sse2::table("sse2");

}  // namespace lanner::kernels
