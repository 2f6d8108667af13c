#pragma once

#include <array>
#include <string>
#include <string_view>

namespace lanner {

/// Every ATen operator that a step or an evaluation runs on a device. Before you add one, read its CUDA kernel for the
/// three faults below.
constexpr std::string_view device_operators =
    "_embedding_bag _embedding_bag_backward _embedding_bag_forward_only _foreach_add_ _fused_adamw_ _fused_sgd_ "
    "host_function native_layer_norm scaled_dot_product_attention scaled_dot_product_attention_backward "
    "_log_softmax _log_softmax_backward_data _native_batch_norm_legit _softmax _softmax_backward_data abs add "
    "addcmul addmm all amax arange atan baddbmm bitwise_and bitwise_right_shift bitwise_xor bmm cat ceil clamp "
    "clamp_max "
    "clamp_min convolution convolution_backward copy_ cos cumsum div eq exp eye fill_ floor gather ge gelu "
    "gelu_backward gt index_add index_fill_ index_select le lerp linalg_vector_norm log log2 "
    "log_sigmoid_forward logical_and logical_not logical_or lt masked_fill_ max max_pool2d_with_indices "
    "max_pool2d_with_indices_backward maximum mean minimum mm mul nan_to_num native_batch_norm "
    "native_batch_norm_backward native_group_norm native_group_norm_backward native_layer_norm_backward ne neg pow "
    "reciprocal relu relu_ remainder rsqrt scatter scatter_add scatter_reduce searchsorted sgn sigmoid "
    "sigmoid_backward silu sin smooth_l1_loss smooth_l1_loss_backward softplus softplus_backward sqrt sub sum "
    "threshold_backward topk triu upsample_nearest2d upsample_nearest2d_backward where zero_ ";

/// As of PyTorch 2.11. The first are compiled at run time by NVRTC, which an installation may lack.
constexpr std::string_view need_nvrtc =
    "prod digamma erfc erfinv exp2 gcd lcm lgamma polygamma sinc i0 special_entr special_erfcx special_i0e special_i1 "
    "special_log_ndtr special_ndtri special_zeta ";
constexpr std::string_view wait_for_the_host =
    "_unique2 bincount equal index index_put_ _index_put_impl_ masked_select nonzero repeat_interleave "
    "unique_consecutive unique_dim ";
constexpr std::string_view have_no_deterministic_form =
    "_adaptive_avg_pool2d_backward adaptive_max_pool2d_backward cumsum grid_sampler_2d_backward histc median "
    "nll_loss_forward nll_loss2d_forward put_ reflection_pad2d_backward upsample_bicubic2d_backward "
    "upsample_bilinear2d_backward ";

/// cumsum has its fault only on floats, and Lanner gives it integers.
constexpr std::string_view used_without_their_fault = "cumsum ";

inline bool is_listed_for_devices(const std::string& name) {
  const auto has = [&](std::string_view list) {
    return (" " + std::string(list)).find(" " + name + " ") != std::string::npos;
  };
  const bool has_a_fault = has(need_nvrtc) || has(wait_for_the_host) || has(have_no_deterministic_form);
  return has(device_operators) && (!has_a_fault || has(used_without_their_fault));
}

}  // namespace lanner
