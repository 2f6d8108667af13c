#pragma once

#include "lanner/models/family.h"

// The files that RF-DETR's publisher and the rfdetr package write.
namespace lanner::rfdetr {

KeyScheme package_scheme();

/// Refuses an RF-DETR of a size that Lanner does not have.
std::optional<Recognition> recognise(const WeightsSource& source);

}  // namespace lanner::rfdetr
