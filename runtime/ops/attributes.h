// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

// The attribute structs that more than one folder's code reads or writes. runtime/ops/op.h says
// which operation takes which. Those of recurrent and detection operations have headers of their
// own.

namespace linnet {

// The first four have NNAPI's FuseCode values. The others occur in recurrent cells only.
enum class Activation : int32_t { kNone, kRelu, kRelu1, kRelu6, kTanh, kSigmoid };

struct FusedActivation {
  Activation activation = Activation::kNone;
};

struct Division {
  Activation activation = Activation::kNone;
  bool floors_integers = false;  // NNAPI rounds down and gives 0 for x / 0; TFLite truncates.
};

enum class Padding : int32_t { kExplicit, kSame, kValid };

// How a window moves along one axis.
struct WindowAxis {
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;
  int32_t pad_after = 0;
};

// The shape rule makes the padding explicit, so passes and kernels see nothing else.
struct Window {
  Padding padding = Padding::kExplicit;
  WindowAxis y = {};
  WindowAxis x = {};
};

// With float x and y, the weights may be float16, or quantized ("dynamic range").
struct Convolution {
  Window window = {};
  Activation activation = Activation::kNone;
  // NNAPI's depth multiplier or group count, which the shape rule checks against the shapes; 0 if
  // not given.
  int32_t declared_factor = 0;
  bool output_shape_is_nchw = false;  // Of a transposed convolution's fourth input.
  bool symmetric_inputs = false;      // Dynamic range quantizes x without a zero point.
};

struct Convolution3d {
  Window window = {};
  WindowAxis z = {};
  Activation activation = Activation::kNone;
};

struct Pool {
  Window window = {};
  int32_t height = 1;
  int32_t width = 1;
  Activation activation = Activation::kNone;
};

struct FullyConnected {
  Activation activation = Activation::kNone;
  bool keep_dims = false;         // Otherwise y is [rows, O].
  bool symmetric_inputs = false;  // As for a convolution.
};

struct BatchMatmul {
  bool transpose_a = false;
  bool transpose_b = false;
};

struct Softmax {
  float beta = 1;
  int32_t axis = -1;
};

struct LocalResponse {
  int32_t radius = 0;
  float bias = 1;
  float alpha = 1;
  float beta = 1;
  int32_t axis = -1;
};

struct InstanceNormalization {
  float gamma = 1;
  float beta = 0;
  float epsilon = 0;
};

// Without a size input, the size is height and width, or if those are 0, the input's times the
// scales.
struct Resize {
  int32_t height = 0;
  int32_t width = 0;
  float height_scale = 0;
  float width_scale = 0;
  bool align_corners = false;
  bool half_pixel_centers = false;
};

struct Axis {
  int32_t axis = 0;
};

struct Alpha {
  float alpha = 1;
};

struct Gelu {
  bool approximate = false;
};

struct Cast {
  bool saturates_integers = false;  // NNAPI's does; TFLite's keeps the low bits.
};

struct BlockSize {
  int32_t size = 1;
};

// `scalar_as_vector`, here and below: NNAPI gives shape [1] where TFLite gives a scalar.
struct ScalarResult {
  bool scalar_as_vector = false;
};

struct Reduction {
  bool keep_dims = false;
  bool scalar_as_vector = false;
};

struct TopK {
  // Breaks ties. NNAPI puts the larger index first, and TFLite the smaller.
  bool later_first = false;
};

struct ArgReduction {
  int32_t axis = 0;
  bool scalar_as_vector = false;
};

struct StridedSlice {
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t shrink_axis_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  bool end_is_offset = false;
  bool scalar_as_vector = false;
  // As in NNAPI: every axis has a range, and that of a shrunk axis holds exactly one element.
  bool strict = false;
};

struct UpdateSlice {
  bool clamps = true;  // Otherwise an update that would not lie inside is an error.
};

struct ChannelShuffle {
  int32_t groups = 1;
  int32_t axis = 0;
};

struct Gather {
  int32_t axis = 0;
  int32_t batch_dims = 0;
};

struct MirrorPad {
  bool symmetric = false;  // Repeats the edge element.
};

struct Cumsum {
  int32_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
};

struct ReverseSequence {
  int32_t sequence_axis = 0;
  int32_t batch_axis = 0;
};

struct SegmentReduce {
  enum class Kind : int32_t { kSum, kProduct, kMax, kMin };
  Kind kind = Kind::kSum;
};

// Indices into Model::graphs.
struct Subgraphs {
  int32_t first = 0;
  int32_t second = -1;
};

struct Composite {
  int32_t decomposition = 0;  // In Model::graphs.
  int32_t description = 0;    // In Model::composites.
};

// An index into Model::variables or Model::externals.
struct Reference {
  int32_t index = 0;
};

}  // namespace linnet
