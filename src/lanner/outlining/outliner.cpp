#include "lanner/outlining/outliner.h"
