#include "lanner/dataset/made_masks.h"

#include <fmt/format.h>

#include "lanner/base/json.h"
#include "lanner/base/units.h"
#include "lanner/dataset/side_lists.h"
#include "lanner/dataset/training_data.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

constexpr SideList made_masks_list{
    .suffix = made_masks_suffix,
    .version = 1,
    .key = "masks",
    .code = "bad-made-masks",
    .message = "the list of the masks that a model made is damaged",
    .help =
        "write the dataset again with `lanner convert --outline`; or if every mask has been checked, delete the list"};

MadeMasks::value_type entry_for_mask(const Mask& mask, Size image) {
  const Rle* runs = std::get_if<Rle>(&mask);
  const Box bounds = runs != nullptr ? rle_bounds(*runs) : polygons_bounds(std::get<Polygons>(mask));
  const auto whole = [](float value) { return static_cast<int>(std::lround(value)); };
  return {{image.width, image.height, whole(bounds.x1), whole(bounds.y1), whole(bounds.x2), whole(bounds.y2)},
          runs != nullptr ? static_cast<float>(rle_area(*runs)) : polygons_area(std::get<Polygons>(mask))};
}

}  // namespace

void write_made_masks(const fs::path& folder, const Dataset& dataset) {
  Json masks = Json::array();
  const auto add = [&](const Mask& mask, Size image) {
    const auto [place, area] = entry_for_mask(mask, image);
    masks.push_back({place, area});
  };
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) {
      for (const Instance& object : image.objects) {
        if (!object.is_mask_made || !has_mask(object.mask)) continue;
        add(object.mask, image.file.size);
        // A format that holds only outlines fills the holes.
        if (object.rle() != nullptr) add(outlines_from_rle(*object.rle()), image.file.size);
      }
    }
  }
  if (!masks.empty()) write_side_list(made_masks_list, folder, std::move(masks));
}

MadeMasks read_made_masks(const fs::path& file) {
  MadeMasks masks;
  read_side_list(made_masks_list, file,
                 [&](const Json& one) { masks.emplace(one.at(0).get<MadeMasks::key_type>(), one.at(1).get<float>()); });
  return masks;
}

void mark_made_masks(Dataset& dataset, const MadeMasks& listed, Findings& findings) {
  if (listed.empty()) return;
  int64_t count = 0;
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      for (Instance& object : image.objects) {
        if (!has_mask(object.mask)) continue;
        const MadeMasks::value_type own = entry_for_mask(object.mask, image.file.size);
        const auto [first, end] = listed.equal_range(own.first);
        object.is_mask_made = std::any_of(
            first, end, [&](const auto& entry) { return std::abs(entry.second - own.second) <= 0.01F * own.second; });
      }
    }
    count += count_made_masks(split);
  }
  if (auto note = made_masks_note(count)) findings.add(std::move(*note));
}

int64_t count_made_masks(const Split& split) {
  int64_t count = 0;
  for (const LabelledImage& image : split.images)
    count += std::ranges::count_if(image.objects,
                                   [](const Instance& one) { return one.is_mask_made && has_mask(one.mask); });
  return count;
}

std::optional<Diagnostic> made_masks_note(int64_t count) {
  if (count == 0) return std::nullopt;
  return Diagnostic{.code = "model-labelled-masks",
                    .severity = Severity::note,
                    .count = count,
                    .message = fmt::format("{} model-labelled, made from boxes by SAM 2.1: a mask AP judged on "
                                           "such masks tells agreement with SAM, not with a person",
                                           count_of(count, "mask is", "masks are")),
                    .help = "for a figure to rely on, draw or correct the masks of the validation images"};
}

bool needs_outlines(const Dataset& dataset) {
  return dataset.edition >= Edition::third && (dataset.task == Task::masks || task_of(dataset) != Task::masks);
}

}  // namespace lanner
