// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"
#include "backends/cpu/fusions/strided_view.h"
#include "backends/cpu/kernels/attention.h"

namespace linnet::cpu {

// y = softmax(scale * q k^T, masked) v. Each view has one element for each query, of all heads and
// batches: where that query's row or matrix starts.
struct Attention {
  struct Rows {
    StridedView starts;
    int64_t stride;
  };
  struct Matrices {
    StridedView starts;
    int64_t key_stride;
    int64_t depth_stride;
    int depth;
  };
  struct Mask {
    StridedView starts;  // The stride between keys is 1.
    AttentionMask kind;
  };

  int64_t queries;
  int keys;
  float scale;
  Rows q;
  Matrices k;
  Matrices v;
  Rows y;
  std::vector<Mask> masks;  // At most two.
};

void add_attention(Builder& builder, const Attention& attention);

}  // namespace linnet::cpu
