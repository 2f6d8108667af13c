#pragma once

#include <string>

#include "lanner/base/diagnostic.h"

namespace lanner::support {

/// The first diagnostic of the Error that `call` throws; one with no code if it throws none.
template <typename Call>
Diagnostic thrown_by(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.diagnostics().front();
  }
  return {};
}

}  // namespace lanner::support
