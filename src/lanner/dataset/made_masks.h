#pragma once

#include <array>
#include <map>
#include <optional>

#include "lanner/dataset/dataset.h"
#include "lanner/dataset/findings.h"

// Masks that a model made of boxes. No format has a place to say so that labelling tools keep, so they are listed in a
// file beside the labels. A mask is known by its shape, and one that somebody has redrawn is theirs.
namespace lanner {

constexpr std::string_view made_masks_suffix = ".lanner-masks";

/// An image's width and height and a mask's bounds, in whole pixels -> that mask's area.
using MadeMasks = std::multimap<std::array<int, 6>, float>;

/// Nothing is written where there are none. Each list has a name of its own, so that folders can be merged.
void write_made_masks(const fs::path& folder, const Dataset& dataset);

/// Throws `bad-made-masks` or `newer-format`.
MadeMasks read_made_masks(const fs::path& file);

/// Sets `is_mask_made` where a mask is listed, and notes how many are.
void mark_made_masks(Dataset& dataset, const MadeMasks& listed, Findings& findings);

int64_t count_made_masks(const Split& split);

/// The note `model-labelled-masks`, unless `count` is 0.
std::optional<Diagnostic> made_masks_note(int64_t count);

/// Whether it has a box and nothing that a mask model could learn an outline from.
inline bool has_only_a_box(const Instance& object) {
  return !object.crowd && !has_mask(object.mask) && !object.oriented;
}

/// Whether a mask model needs this data's boxes outlined: a few among masks are left alone, unless masks were asked
/// for.
bool needs_outlines(const Dataset& dataset);

}  // namespace lanner
