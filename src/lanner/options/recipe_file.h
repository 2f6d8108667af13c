#pragma once

#include "lanner/base/options.h"
#include "lanner/options/train_options.h"

namespace lanner {

// recipe.yaml, and other files of options.

/// The options in a YAML file. A key may have underscores for dashes.
OptionValues read_options_file(const fs::path& file);
/// Writes training options as a file that read_options_file reads.
void write_options_file(const fs::path& file, const OptionValues& values);

/// The options that reproduce this recipe on the same data. A way to read data that is at its default is left out.
OptionValues saved_options(const Recipe& recipe, const LoadOptions& load);
/// The recipe's part of those, with underscores in the keys, and `classes`.
Json recipe_json(const Recipe& recipe);

/// `options`, with all that it leaves out taken from what a run saved in `file`. No default applies to such a run.
TrainOptions resumed_options(TrainOptions options, const OptionValues& saved, const fs::path& file);

/// Throws `recipe-changed`, with the differences. With `extend`, the length may differ, and it gives whether it does.
bool compare_recipes(const OptionValues& saved, const OptionValues& now, bool extend, const fs::path& file);

}  // namespace lanner
