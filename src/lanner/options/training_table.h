#pragma once

#include "lanner/options/option_rows.h"
#include "lanner/options/train_options.h"

namespace lanner {

/// All that a --config file may hold.
const OptionTable<TrainOptions>& training_table();

/// `options` with these values, of which only one may be a length.
TrainOptions with_training_values(TrainOptions options, const OptionValues& values, const fs::path& file = {});

// What other commands' tables share with it.
namespace rows {

OptionTable<LoadOptions> data_rows(bool learns = false);  ///< only a command that learns takes further pictures
OptionTable<Resources> resource_rows();

SizeRule size_in(Value value);
int tile_in(Value value);
uint64_t seed_in(Value value);

}  // namespace rows

}  // namespace lanner
