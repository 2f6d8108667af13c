#include "lanner/kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lanner::kernels {
namespace {

/// One head of one sequence, a panel of queries at a time. Each query has a lane, so a softmax sums across no vector.
class Head {
 public:
  static int64_t scratch_floats(const Attention& all) {
    const int64_t panel = all.simd->panel;
    return 4 * all.length * all.channels + 2 * all.length * panel + 2 * all.channels * panel;
  }

  Head(const Attention& all, int64_t task, float* scratch)
      : all_(all),
        panel_(all.simd->panel),
        stride_(all.heads * all.channels),
        start_(task / all.heads * all.length * stride_ + task % all.heads * all.channels),
        scale_(1 / std::sqrt(static_cast<float>(all.channels))),
        free_(scratch),
        keys_(take(all.length * all.channels)),
        values_(take(all.length * all.channels)),
        shares_(take(all.length * panel_)),
        lanes_(take(all.channels * panel_)) {
    copy_rows(all.keys + start_, stride_, keys_, all.channels);
    copy_rows(all.values + start_, stride_, values_, all.channels);
  }

  void forward(float* output) const {
    for (int64_t first = 0; first < all_.length; first += panel_) {
      find_shares(first);
      mix(values_, shares_, first, output);
    }
  }

  void backward(const float* output_gradient, float* queries_gradient, float* keys_gradient, float* values_gradient) {
    float* scores_gradient = take(all_.length * panel_);
    float* by_key = take(all_.length * all_.channels);
    float* by_value = take(all_.length * all_.channels);
    float* packed = take(all_.channels * panel_);
    for (int64_t first = 0; first < all_.length; first += panel_) {
      find_shares(first);
      products(values_, output_gradient, first, scores_gradient);
      all_.simd->softmax_backward(shares_, scores_gradient, all_.length, scale_);
      mix(keys_, scores_gradient, first, queries_gradient);
      add_over_queries(shares_, output_gradient, first, packed, by_value);
      add_over_queries(scores_gradient, all_.queries, first, packed, by_key);
    }
    copy_rows(by_key, all_.channels, keys_gradient + start_, stride_);
    copy_rows(by_value, all_.channels, values_gradient + start_, stride_);
  }

 private:
  float* take(int64_t floats) { return std::exchange(free_, free_ + floats); }
  int64_t queries_from(int64_t first) const { return std::min(panel_, all_.length - first); }

  void copy_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride) const {
    for (int64_t row = 0; row < all_.length; ++row)
      all_.simd->pack_row(from + row * from_stride, nullptr, all_.channels, {to + row * to_stride, panel_, 0});
  }

  /// into[key, query] = that key's row of `own`, times that query's row of `theirs`.
  void products(const float* own, const float* theirs, int64_t first, float* into) const {
    const int64_t channels = all_.channels;
    const int64_t count = queries_from(first);
    if (count < panel_) std::fill_n(lanes_, channels * panel_, 0.0F);
    all_.simd->transpose(theirs + start_ + first * stride_, stride_, count, channels, lanes_, panel_);
    all_.simd->multiply({own, channels, 1, lanes_, 0, into, panel_, all_.length, panel_, channels, false, {}});
  }

  void find_shares(int64_t first) const {
    products(keys_, all_.queries, first, shares_);
    all_.simd->softmax(shares_, all_.length, scale_);
  }

  /// Each query's row of `into` = the keys' rows of `own`, under that query's weights.
  void mix(const float* own, const float* weights, int64_t first, float* into) const {
    const int64_t channels = all_.channels;
    all_.simd->multiply({own, 1, channels, weights, 0, lanes_, panel_, channels, panel_, all_.length, false, {}});
    all_.simd->transpose(lanes_, panel_, channels, queries_from(first), into + start_ + first * stride_, stride_);
  }

  /// Each key's row of `sums` += the queries' rows of `theirs`, under that key's weights.
  void add_over_queries(const float* weights, const float* theirs, int64_t first, float* packed, float* sums) const {
    const int64_t channels = all_.channels;
    const int64_t count = queries_from(first);
    for (int64_t query = 0; query < count; ++query) {
      all_.simd->pack_row(theirs + start_ + (first + query) * stride_, nullptr, channels,
                          {packed + query * panel_, panel_ * panel_, 0});
    }
    all_.simd->multiply(
        {weights, panel_, 1, packed, panel_ * panel_, sums, channels, all_.length, channels, count, first > 0, {}});
  }

  const Attention& all_;
  int64_t panel_;
  int64_t stride_;
  int64_t start_;
  float scale_;
  float* free_;
  float* keys_;  ///< these two are dense, [length, channels]
  float* values_;
  float* shares_;  ///< [length, panel]
  float* lanes_;   ///< [channels, panel]
};

}  // namespace

void attend(const Attention& attention, float* output) {
  run_tasks(attention.sequences * attention.heads, Head::scratch_floats(attention),
            [&](int64_t task, float* scratch) { Head(attention, task, scratch).forward(output); });
}

void attend_backward(const Attention& attention, const float* output_gradient, float* queries_gradient,
                     float* keys_gradient, float* values_gradient) {
  run_tasks(attention.sequences * attention.heads, Head::scratch_floats(attention), [&](int64_t task, float* scratch) {
    Head(attention, task, scratch).backward(output_gradient, queries_gradient, keys_gradient, values_gradient);
  });
}

}  // namespace lanner::kernels
