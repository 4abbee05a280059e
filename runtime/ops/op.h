// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

namespace linnet {

// Every operation of the graph, as `inputs -> outputs; attributes`. `?` marks an input that may be
// kNoTensor or left off the end. Images are NHWC. Axes may be negative. Index tensors (shapes,
// axes, paddings) are int32 or int64. The first 106 have NNAPI's operation codes as their values.
enum class Op : int32_t {
  kAdd,            // a b -> y; FusedActivation. Binary operations broadcast.
  kAveragePool2d,  // x -> y; Pool
  kConcatenation,  // x... -> y; Axis. Requantizes inputs that differ from y.
  kConv2d,  // x filter[O,H,W,I/groups] bias? -> y; Convolution. Groups follow from the shapes.
  kDepthwiseConv2d,  // x filter[1,H,W,O] bias? -> y; Convolution
  kDepthToSpace,     // x -> y; BlockSize
  kDequantize,       // x -> y. From float16 too.
  kEmbeddingLookup,  // ids table block_scales? -> y. Dequantizes if y is float.
  kFloor,
  kFullyConnected,              // x weights[O,I] bias? block_scales? -> y; FullyConnected
  kHashtableLookup,             // lookups keys values -> y hits
  kL2Normalization,             // x -> y; Axis
  kL2Pool2d,                    // x -> y; Pool
  kLocalResponseNormalization,  // x -> y; LocalResponse
  kLogistic,
  kLshProjection,  // hash x weight? -> y; LshProjection
  kLstm,           // LstmInput -> scratch output_state cell_state y; Recurrent
  kMaxPool2d,      // x -> y; Pool
  kMul,            // a b -> y; FusedActivation
  kRelu,           // Like all unary operations, x -> y; it requantizes if the two differ.
  kRelu1,
  kRelu6,
  kReshape,         // x shape -> y
  kResizeBilinear,  // x size[height,width]? -> y; Resize
  kRnn,             // x weights recurrent_weights bias state -> state y; Recurrent
  kSoftmax,         // x -> y; Softmax
  kSpaceToDepth,    // x -> y; BlockSize
  kSvdf,            // x feature_weights time_weights bias? state -> state y; Svdf
  kTanh,
  kBatchToSpaceNd,  // x block crops? -> y
  kDiv,             // a b -> y; Division
  kMean,            // x axes -> y; Reduction
  kPad,             // x paddings[rank,2] -> y
  kSpaceToBatchNd,  // x block paddings -> y
  kSqueeze,         // x axes? -> y; ScalarResult
  kStridedSlice,    // x begin end strides -> y; StridedSlice
  kSub,             // a b -> y; FusedActivation
  kTranspose,       // x permutation? -> y
  kAbs,
  kArgMax,  // x -> y; ArgReduction
  kArgMin,
  kAxisAlignedBboxTransform,   // NNAPI's tensors, in its order, as for the other detection
                               // operations.
  kBidirectionalSequenceLstm,  // NNAPI's 48 tensors, then its 8 normalization weights -> forward
                               // backward (unless merged), then perhaps the four states; Recurrent
  // NNAPI's 12 tensors -> forward backward (unless merged), then perhaps both states; Recurrent
  kBidirectionalSequenceRnn,
  kBoxWithNmsLimit,
  kCast,                     // x -> y; Cast. Ignores quantization.
  kChannelShuffle,           // x -> y; ChannelShuffle
  kDetectionPostprocessing,  // scores deltas anchors -> scores boxes classes count; Detection
  kEqual,
  kExp,
  kExpandDims,  // x -> y; Axis
  kGather,      // x indices -> y; Gather
  kGenerateProposals,
  kGreater,
  kGreaterEqual,
  kGroupedConv2d,  // As kConv2d.
  kHeatmapMaxKeypoint,
  kInstanceNormalization,  // x -> y; InstanceNormalization
  kLess,
  kLessEqual,
  kLog,
  kLogicalAnd,
  kLogicalNot,
  kLogicalOr,
  kLogSoftmax,  // x -> y; Softmax
  kMaximum,
  kMinimum,
  kNeg,
  kNotEqual,
  kPadV2,  // x paddings value -> y. The value is one element, in x's stored units.
  kPow,
  kPrelu,               // x alpha -> y
  kQuantize,            // x -> y. Requantizes too.
  kQuantized16BitLstm,  // NNAPI's 15 tensors -> cell_state y
  kRandomMultinomial,   // logits seeds stream_position? -> y next_position?; Multinomial
  kReduceAll,           // x axes -> y; Reduction
  kReduceAny,
  kReduceMax,
  kReduceMin,
  kReduceProd,
  kReduceSum,
  kRoiAlign,
  kRoiPooling,
  kRsqrt,
  kSelect,  // condition a b -> y. All three broadcast.
  kSin,
  kSlice,  // x begin size -> y
  kSplit,  // x sizes? -> y...; Axis. Equal parts without sizes.
  kSqrt,
  kTile,                        // x multiples -> y
  kTopKV2,                      // x k -> values indices; TopK
  kTransposeConv2d,             // x filter[O,H,W,I] bias? output_shape? -> y; Convolution
  kUnidirectionalSequenceLstm,  // LstmInput -> y, then perhaps output_state cell_state; Recurrent
  kUnidirectionalSequenceRnn,   // As kRnn -> y, then perhaps state; Recurrent
  kResizeNearestNeighbor,       // As kResizeBilinear.
  kQuantizedLstm,               // LstmInput -> output_state cell_state y; Recurrent
  kIf,                          // condition x... -> y...; Subgraphs{then, else}
  kWhile,  // x... -> y...; Subgraphs{condition, body}. See docs/architecture.md.
  kElu,    // x -> y; Alpha
  kHardSwish,
  kFill,  // shape value -> y. The value is one element of y's type.
  kRank,
  kBatchMatmul,  // a b -> y; BatchMatmul
  kPack,         // x... -> y; Axis
  kMirrorPad,    // x paddings -> y; MirrorPad
  kReverse,      // x axes -> y

  // Beyond NNAPI. Element-wise:
  kAtan2,
  kBitwiseAnd,
  kBitwiseXor,
  kCeil,
  kCos,
  kFloorDiv,
  kFloorMod,
  kGelu,       // x -> y; Gelu
  kLeakyRelu,  // x -> y; Alpha
  kLeftShift,
  kRelu0To1,
  kRightShift,
  kRound,  // Ties go to even.
  kSign,
  kSquare,
  kSquaredDifference,
  // Shapes and indexing:
  kBitcast,
  kBroadcastArgs,       // shape shape -> shape
  kBroadcastTo,         // x shape -> y
  kBucketize,           // x boundaries -> y
  kCumsum,              // x -> y; Cumsum
  kDilate,              // x dilations value -> y
  kDynamicUpdateSlice,  // x update begin -> y; UpdateSlice
  kGatherNd,            // x indices -> y
  kGatherSlices,        // x starts sizes -> y; Slices
  kListLayout,          // list_shape item_shape least_length -> shape paddings
  kMatrixDiag,          // diagonal -> y
  kMatrixSetDiag,       // x diagonal -> y
  kOneHot,              // indices depth on off -> y; Axis
  kRange,               // start limit delta -> y
  kReduceWindow,        // x -> y; WindowReduction
  kReverseSequence,     // x lengths -> y; ReverseSequence
  kScatter,             // x starts updates -> y; Slices
  kScatterNd,           // indices updates shape -> y
  kSegmentReduce,       // x segment_ids segment_count? -> y; SegmentReduce
  kShape,               // x -> shape
  kSparseToDense,       // indices shape values default -> y
  kUnique,              // x -> values indices
  kUnpack,              // x -> y...; Axis
  kWhere,               // condition -> coordinates
  // Network layers:
  kConv3d,               // x filter[D,H,W,I,O] bias? -> y; Convolution3d
  kMaxPoolWithArgmax2d,  // x -> y indices; Pool. MediaPipe's, like the next.
  kMaxUnpool2d,          // x indices -> y; Pool
  kNonMaxSuppression,    // boxes scores max_count iou_threshold score_threshold sigma? ->
                         // indices count, or with sigma indices scores count
  kTransposeConv3d,      // x filter[D,H,W,O,I] bias? output_shape -> y; Convolution3d
  // Recurrent, signal and random:
  kBasicLstm,  // x previous_y weights bias previous_state -> y state concatenation gates
  kComplexAbs,
  kHadamard,  // x -> y; BlockSize
  kImag,
  kMelFilters,     // spectrogram_shape sample_rate -> weights begin size bias; MelBands
  kNumericVerify,  // x reference -> difference; Tolerance
  kRandomBits,     // state shape -> next_state y; BitGenerator
  kRandomNormal,   // shape stream_position? -> y next_position?; Seeds
  kRandomUniform,  // shape stream_position? -> y next_position?; Seeds
  kReal,
  kRfft2d,  // x length[2] -> y
  // Made by make_positions_data, from slices whose bounds are computed at run time:
  kDynamicSlice,  // x starts counts steps shape -> y
  kSliceBounds,  // shape_of_x begin end_or_size strides? -> starts counts steps shape; StridedSlice
  kSplice,       // x update position removed -> x[:position] update x[position + removed:]; Axis
  // Run by the runtime itself, as kIf and kWhile are:
  kAssignVariable,  // x -> ; Reference to Model::variables
  kCallOnce,        // -> ; Subgraphs{callee}
  kComposite,       // x... -> y...; Composite
  kExternal,        // x... -> y...; Reference to Model::externals
  kReadVariable,    // -> y; Reference to Model::variables

  kCount,
};

constexpr int kNnapiOperationCount = static_cast<int>(Op::kReverse) + 1;
static_assert(kNnapiOperationCount == 106);
constexpr bool is_in_nnapi(Op op) { return op <= Op::kReverse; }

// As "CONV_2D".
const char* to_string(Op op);

}  // namespace linnet
