#include "lanner/kernels/dispatch.h"

namespace lanner::kernels {

std::vector<const Routines*> supported_routines() {
  std::vector<const Routines*> tables;
  if (__builtin_cpu_supports("avx512f")) tables.push_back(&avx512_routines);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) tables.push_back(&avx2_routines);
  tables.push_back(&sse2_routines);
  return tables;
}

const Routines& best_routines() {
  static const Routines* const best = supported_routines().front();
  return *best;
}

}  // namespace lanner::kernels
