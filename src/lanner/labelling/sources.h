#pragma once

#include "lanner/labelling/label_options.h"
#include "lanner/labelling/project.h"

namespace lanner {

/// Throws `no-such-data` or `output-in-dataset`, before anything is written.
void require_sound_paths(const LabelOptions& options);

/// Offers the pictures and the videos' frames, copies in what datasets have labelled, and marks an audit's suspects.
/// Still pictures are only listed. Throws `no-images` if the project has none after that.
void take_sources(Project& project, const LabelOptions& options, const Observer& observer);

}  // namespace lanner
