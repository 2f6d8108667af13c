#pragma once

// What this header offered is in released.h, and what replaces that in options.h and recipe_file.h.

#include "lanner/api/released.h"
#include "lanner/api/train_options.h"
