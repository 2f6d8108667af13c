#pragma once

#include "lanner/models/families/rfdetr/parts.h"

namespace lanner::rfdetr {

/// What the queries say after their selection, or after a decoder layer. Rows are numbered by (image, group, query).
struct Stage {
  Tensor states;  ///< [rows, width]
  Tensor logits;  ///< [rows, 1 + classes]; the first belongs to no class, and only ever learns to be low
  Tensor boxes;   ///< [rows, 4]
  Tensor cells;   ///< after the selection, int64 [rows]: where in its image's memory each proposal came from
};

/// Self-attention within a group, deformable attention to the memory, and a feed-forward network.
class DecoderLayer {
 public:
  DecoderLayer(Parameters& store, const std::string& name);

  /// states, codes: [rows, width]; references: [rows, 4].
  Tensor operator()(Tensor states, const Tensor& codes, const Tensor& references, const Tensor& memory, int64_t groups,
                    const Execution& execution) const;

 private:
  Tensor self_attention(const Tensor& states, const Tensor& codes, int64_t sequences, const Execution& execution) const;
  Tensor cross_attention(const Tensor& queries, const Tensor& references, const Tensor& memory,
                         const Execution& execution) const;

  Layer packed_, attended_, offsets_, weights_, values_, sampled_, expand_, contract_;
  std::array<Layer, 3> norms_;
};

/// Selects each group's proposals among the memory's cells, and decodes a query for each.
class Decoder {
 public:
  Decoder(Parameters& store, const Variant& variant, int64_t classes);

  /// In training, every group, with the selection and then each layer as stages. Otherwise the first group after the
  /// last layer. A group has no more queries than the memory has cells.
  std::vector<Stage> operator()(const Tensor& memory, bool training, const Execution& execution) const;

 private:
  struct Selector {
    Layer output, norm, classes;
    Mlp boxes;
  };

  /// rows: [images x cells, width]; anchors: [cells, 4].
  Stage select_in_turn(const Tensor& rows, const Tensor& anchors, int64_t groups, int64_t queries,
                       const Execution& execution) const;
  /// The same for all the groups, with their layers stacked, so that a device's launches do not grow with them.
  Stage select_at_once(const Tensor& rows, const Tensor& anchors, int64_t queries) const;
  Stage select(const Tensor& memory, int64_t groups, int64_t queries, const Execution& execution) const;

  int64_t queries_;
  std::vector<Selector> selectors_;
  std::vector<DecoderLayer> layers_;
  Mlp coder_;
  Layer norm_;
  Layer classes_;
  Mlp boxes_;
  const Parameter* contents_;
  const Parameter* shifts_;
};

}  // namespace lanner::rfdetr
