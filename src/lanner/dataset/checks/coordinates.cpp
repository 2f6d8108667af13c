#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "lanner/dataset/checks/checks.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr float most_overhang = 0.25F;

/// Of the finite numbers of its box, or else of its outline.
ValueSpan span_of(const Label& label) {
  ValueSpan span;
  const auto add = [&](float value) {
    if (std::isfinite(value)) span.add({value, value});
  };
  if (label.numbers) {
    std::ranges::for_each(*label.numbers, add);
  } else if (const auto* parts = std::get_if<Polygons>(&label.mask)) {
    std::ranges::for_each(*parts | std::views::join, add);
  }
  return span;
}

/// Records in a row that have one DATA and one notation, and so are right or wrong together.
struct Batch {
  const Labels& labels;
  std::span<const ImageRecord> records;
  const Notation& notation;
};

/// Calls `visit` for the labels of usable records, and gathers those for which it returns true.
template <typename Visit>
Diagnostic gather(const Batch& batch, std::string code, int64_t& total, const Visit& visit) {
  Diagnostic diagnostic{.code = std::move(code), .count = 0};
  total = 0;
  for (const ImageRecord& record : batch.records) {
    if (!record.usable) continue;
    for (const Label& label : record.labels) {
      ++total;
      if (visit(record, label) && ++diagnostic.count <= static_cast<int64_t>(most_examples))
        diagnostic.examples.push_back(batch.labels.place_of(record, label));
    }
  }
  return diagnostic;
}

bool check_normalised(const Batch& batch, const LoadOptions& options, Findings& findings) {
  ValueSpan range;
  int64_t total = 0;
  Diagnostic diagnostic = gather(batch, "not-normalised", total, [&](const ImageRecord&, const Label& label) {
    range.add(span_of(label));
    return is_out_of_range(label);
  });
  if (static_cast<double>(diagnostic.count) <= options.max_discard * static_cast<double>(total)) return true;
  diagnostic.message = fmt::format("{} of {} lie far outside 0..1: the values run from {:g} to {:g}",
                                   format_count(diagnostic.count), count_of(total, "row"), range.low, range.high);
  diagnostic.help = range.high > 8
                        ? "they look like pixels: divide x and width by the image's width, y and height by its height"
                        : "they look normalised by the wrong size, such as width and height swapped: export them again";
  findings.add(std::move(diagnostic));
  return false;
}

bool check_pixels(const Batch& batch, Findings& findings) {
  int64_t total = 0;
  Diagnostic diagnostic =
      gather(batch, "normalised-coordinates", total, [](const ImageRecord& record, const Label& label) {
        const ValueSpan range = span_of(label);
        return range.high > 0 && range.high <= 1 && range.low < range.high && record.image.size.width > 8 &&
               record.image.size.height > 8;
      });
  if (2 * diagnostic.count <= total) return true;
  diagnostic.message = fmt::format("{} of {} lie within 0..1, but {} coordinates are pixels",
                                   format_count(diagnostic.count), count_of(total, "object"), batch.labels.format);
  diagnostic.help = "multiply x by the image's width and y by its height";
  findings.add(std::move(diagnostic));
  return false;
}

/// Whether a box, so read, has a positive size and agrees with its mask or, without one, with the image.
bool fits(const ImageRecord& record, const Label& label, std::string_view box_format) {
  if (!label.numbers || label.has_corners()) return true;
  const Box box = box_from_numbers(*label.numbers, box_format);
  if (box.width() < 0 || box.height() < 0) return false;
  const auto* parts = std::get_if<Polygons>(&label.mask);
  const auto* rle = std::get_if<Rle>(&label.mask);
  const Box outline = parts != nullptr ? polygons_bounds(*parts) : rle != nullptr ? rle_bounds(*rle) : Box{};
  if (std::min(outline.width(), outline.height()) > 8 && box.area() > 0) return iou(box, outline) > 0.7F;
  const Size size = record.notation->normalised ? Size{1, 1} : record.declared.value_or(record.image.size);
  // A stated area that is that of the numbers read as corners gives them away, even inside the image.
  const auto has_stated_area = [&](const Box& own) { return std::abs(own.area() - label.area) < 0.01F * label.area; };
  if (!has_stated_area(box) && !has_mask(label.mask) && has_stated_area(box_from_numbers(*label.numbers, "xyxy")))
    return false;
  // The format's own reading gets the benefit of the doubt.
  const float slack = box_format == record.notation->box_format ? 0.1F : 0.02F;
  const auto width = static_cast<float>(size.width);
  const auto height = static_cast<float>(size.height);
  return !(box.x1 < -slack * width || box.y1 < -slack * height || box.x2 > (1 + slack) * width ||
           box.y2 > (1 + slack) * height);
}

bool check_box_format(const Batch& batch, Findings& findings) {
  int64_t total = 0;
  const auto misfits = [&](std::string_view box_format) {
    return gather(batch, "wrong-box-format", total,
                  [&](const ImageRecord& record, const Label& label) { return !fits(record, label, box_format); });
  };
  // A few boxes over the border are ordinary, and might fit another reading by chance.
  const std::string_view own = batch.notation.box_format;
  Diagnostic diagnostic = misfits(own);
  if (diagnostic.count < 3 || 5 * diagnostic.count < total) return true;
  diagnostic.message = fmt::format("read as {}, {} of {} are inverted, leave the image or miss their masks", own,
                                   format_count(diagnostic.count), count_of(total, "box", "boxes"));
  for (const auto& [other, meaning] :
       {std::pair{"xyxy", "two corners"}, {"xywh", "a corner and a size"}, {"cxcywh", "a centre and a size"}}) {
    const int64_t count = misfits(other).count;
    if (50 * count > total) continue;
    diagnostic.message +=
        fmt::format("; read as {} ({}), {} do", other, meaning, count == 0 ? "none" : format_count(count));
    diagnostic.help += fmt::format("{} --box-format {}", diagnostic.help.empty() ? "add" : " or", other);
  }
  if (diagnostic.help.empty()) return true;
  diagnostic.help += fmt::format("; if the boxes are right as they are, add --box-format {}", own);
  findings.add(std::move(diagnostic));
  return false;
}

}  // namespace

bool is_out_of_range(const Label& label) {
  const ValueSpan range = span_of(label);
  // A negative size is an inverted box, which has a message of its own.
  return range.high > 1 + most_overhang ||
         (range.low < -most_overhang &&
          !(label.numbers && std::min((*label.numbers)[0], (*label.numbers)[1]) >= -most_overhang));
}

bool check_coordinates(const Labels& labels, const LoadOptions& options, Findings& findings) {
  bool make_sense = true;
  for (auto first = labels.records.begin(); first != labels.records.end();) {
    const auto end = std::find_if(first, labels.records.end(), [&](const ImageRecord& record) {
      return !record.labels.empty() && (record.part != first->part || *record.notation != *first->notation);
    });
    const Batch batch{labels, {first, end}, *first->notation};
    make_sense &=
        (batch.notation.normalised ? check_normalised(batch, options, findings) : check_pixels(batch, findings)) &&
        (!options.box_format.empty() || check_box_format(batch, findings));
    first = end;
  }
  return make_sense;
}

}  // namespace lanner
