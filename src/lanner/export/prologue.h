#pragma once

#include "lanner/export/exporter.h"
#include "lanner/export/graph.h"
#include "lanner/geometry/canvas.h"

namespace lanner::exporting {

/// An image of any size, brought onto its canvas as the loader would.
struct Prologue {
  Value pixels;  ///< these two are an ImageBatch's
  Value extents;
  Value canvas_number;      ///< into shared_canvases
  Value image_sides;        ///< [4]: its width and height, twice
  Value image_from_canvas;  ///< [4]: the scales for a box
};

/// Also sets the graph's input. The profile is standard or epd.
Prologue add_prologue(Graph& graph, Profile profile, SizeRule rule);

/// The fixed profile's input, as an ImageBatch's pixels and extents. Stretched pictures fill the canvas, so for them
/// the extents are no value but a constant.
std::pair<Value, std::optional<Value>> add_fixed_prologue(Graph& graph, const ExportForm& form, Resize resize);

}  // namespace lanner::exporting
