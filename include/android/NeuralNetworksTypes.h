// SPDX-License-Identifier: Apache-2.0

/* Types and constants of the Neural Networks API, through feature level 8. */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On Android every NDK header defines the API-level macros, and programs rely on that. */
#if __has_include(<android/api-level.h>)
#include <android/api-level.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Operand types. Tensors are row-major and densely packed. A quantized element q stands for the
 * real number scale * (q - zeroPoint).
 */
typedef enum {
  /** A 32-bit float scalar. */
  ANEURALNETWORKS_FLOAT32 = 0,
  /** A signed 32-bit scalar. */
  ANEURALNETWORKS_INT32 = 1,
  /** An unsigned 32-bit scalar. */
  ANEURALNETWORKS_UINT32 = 2,
  /** 32-bit floats. */
  ANEURALNETWORKS_TENSOR_FLOAT32 = 3,
  /** Signed 32-bit integers. A quantized operation's bias carries a scale. */
  ANEURALNETWORKS_TENSOR_INT32 = 4,
  /** uint8, with scale > 0 and zeroPoint in [0, 255]. */
  ANEURALNETWORKS_TENSOR_QUANT8_ASYMM = 5,
  /** A one-byte scalar: 0 is false, anything else true. */
  ANEURALNETWORKS_BOOL = 6,
  /** int16, with scale > 0 and zeroPoint 0. */
  ANEURALNETWORKS_TENSOR_QUANT16_SYMM = 7,
  /** IEEE 754 binary16 floats. */
  ANEURALNETWORKS_TENSOR_FLOAT16 = 8,
  /** One-byte booleans. */
  ANEURALNETWORKS_TENSOR_BOOL8 = 9,
  /** An IEEE 754 binary16 scalar. */
  ANEURALNETWORKS_FLOAT16 = 10,
  /**
   * int8 with one scale for each index of one dimension, given by
   * ANeuralNetworksModel_setOperandSymmPerChannelQuantParams. The type's own scale and zeroPoint
   * are 0.
   */
  ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL = 11,
  /** uint16, with scale > 0 and zeroPoint in [0, 65535]. */
  ANEURALNETWORKS_TENSOR_QUANT16_ASYMM = 12,
  /** int8, with scale > 0 and zeroPoint 0. */
  ANEURALNETWORKS_TENSOR_QUANT8_SYMM = 13,
  /** int8, with scale > 0 and zeroPoint in [-128, 127]. */
  ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED = 14,
  /** Another model, for IF and WHILE; see ANeuralNetworksModel_setOperandValueFromModel. */
  ANEURALNETWORKS_MODEL = 15,
} OperandCode;

/**
 * Operations. Each is described as (inputs) -> (outputs), in operand order. In that notation:
 *
 * - `name?` may be left without a value, and `[, a, b]` may be left off the end of the list.
 * - `fuse` is an INT32 FuseCode, applied to the result.
 * - `nchw` is a BOOL: images are [batch, channel, height, width] if true, and otherwise, or if it
 *   is left off, [batch, height, width, channel].
 * - `padding` is either four INT32 (left, right, top, bottom) or one INT32 PaddingCode.
 * - `strides` and `dilations` are two INT32 each, width first.
 * - `axis` is an INT32 and `axes` a 1-D TENSOR_INT32; negative values count from the last axis.
 * - `activation` of a recurrent cell is an INT32: 0 none, 1 ReLU, 2 ReLU1, 3 ReLU6, 4 tanh,
 *   6 sigmoid.
 * - Real-valued scalars are FLOAT16 beside TENSOR_FLOAT16 data, and FLOAT32 otherwise.
 * - "Float" means TENSOR_FLOAT32 and TENSOR_FLOAT16; "8-bit" means TENSOR_QUANT8_ASYMM and
 *   TENSOR_QUANT8_ASYMM_SIGNED. Unless an entry says otherwise it takes float and 8-bit.
 * - A bias beside 8-bit data is TENSOR_INT32 with zeroPoint 0 and the product of the input's and
 *   the filter's scales, or scale 0 if the filter is per-channel.
 * - Broadcasting aligns shapes at the last axis and stretches dimensions of 1.
 */
typedef enum {
  /** (a, b, fuse) -> a + b, broadcast, up to rank 4. Also TENSOR_INT32. */
  ANEURALNETWORKS_ADD = 0,
  /**
   * (image, padding, strides, window width, window height, fuse [, nchw]) -> the mean of each
   * window, padding not counted.
   */
  ANEURALNETWORKS_AVERAGE_POOL_2D = 1,
  /** (tensor 0, ..., tensor n-1, axis) -> the tensors joined along the axis. */
  ANEURALNETWORKS_CONCATENATION = 2,
  /**
   * (image, filter [out, height, width, in], bias [out], padding, strides, fuse
   * [, nchw [, dilations]]) -> the convolution. The filter may be per-channel on dimension 0.
   */
  ANEURALNETWORKS_CONV_2D = 3,
  /**
   * (image, filter [1, height, width, out], bias [out], padding, strides, multiplier, fuse
   * [, nchw [, dilations]]) -> each input channel convolved into `multiplier` output channels. The
   * filter may be per-channel on dimension 3.
   */
  ANEURALNETWORKS_DEPTHWISE_CONV_2D = 4,
  /** (image, block [, nchw]) -> channels spread over block x block squares of pixels. */
  ANEURALNETWORKS_DEPTH_TO_SPACE = 5,
  /** (8-bit, QUANT8_SYMM or per-channel tensor) -> its real values, as float. */
  ANEURALNETWORKS_DEQUANTIZE = 6,
  /** (indices [n], table [rows, ...]) -> the chosen rows [n, ...]. Also TENSOR_INT32. */
  ANEURALNETWORKS_EMBEDDING_LOOKUP = 7,
  /** (x) -> x rounded down. Float. */
  ANEURALNETWORKS_FLOOR = 8,
  /**
   * (input, weights [units, size], bias [units], fuse) -> [batch, units], where the input is read
   * as [batch, size].
   */
  ANEURALNETWORKS_FULLY_CONNECTED = 9,
  /**
   * (lookups [k], ascending keys [n], values [n, ...]) -> (rows [k, ...], hits [k]). A missing key
   * gives a row of zeros and a hit of 0. Hits are QUANT8_ASYMM with scale 1.
   */
  ANEURALNETWORKS_HASHTABLE_LOOKUP = 10,
  /**
   * (x [, axis]) -> x divided by its Euclidean length along the axis (default: the last). An 8-bit
   * output has scale 1/128 and its zero point in the middle of the range.
   */
  ANEURALNETWORKS_L2_NORMALIZATION = 11,
  /** As AVERAGE_POOL_2D, but the root of the mean square. Float. */
  ANEURALNETWORKS_L2_POOL_2D = 12,
  /**
   * (x, radius, bias, alpha, beta [, axis]) -> x / (bias + alpha * s)^beta, where s sums the
   * squares within `radius` along the axis. Float.
   */
  ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION = 13,
  /** (x) -> 1 / (1 + e^-x). An 8-bit output has scale 1/256 and the lowest zero point. */
  ANEURALNETWORKS_LOGISTIC = 14,
  /**
   * (seeds [hashes, bits], input, weights?, kind) -> TENSOR_INT32 locality-sensitive hashes. Kind 2
   * gives each bit, [hashes * bits]; kind 3 packs each hash and adds its bucket offset, [hashes];
   * kind 1 packs without the offset.
   */
  ANEURALNETWORKS_LSH_PROJECTION = 15,
  /**
   * One step of an LSTM. Float. Gates are listed in the order input, forget, cell, output.
   *
   *     0      input [batch, size]
   *     1-4    input-to-gate weights [units, size]
   *     5-8    recurrent-to-gate weights [units, outputs]
   *     9-11   peephole weights? [units] of the input, forget and output gates
   *     12-15  gate biases [units]
   *     16-17  projection weights? [outputs, units] and bias? [outputs]
   *     18-19  output state [batch, outputs], cell state [batch, units]
   *     20-22  activation, cell clip, projection clip (0 for none)
   *     23-26  layer normalization weights? [units]; may be left off
   *
   * -> (scratch, output state, cell state, output). If the input gate's operands have no value,
   * that gate is one minus the forget gate (CIFG).
   */
  ANEURALNETWORKS_LSTM = 16,
  /** As AVERAGE_POOL_2D, but the largest element. */
  ANEURALNETWORKS_MAX_POOL_2D = 17,
  /** (a, b, fuse) -> a * b, broadcast, up to rank 4. Also TENSOR_INT32. */
  ANEURALNETWORKS_MUL = 18,
  /** (x) -> max(x, 0). */
  ANEURALNETWORKS_RELU = 19,
  /** (x) -> x clamped to [-1, 1]. */
  ANEURALNETWORKS_RELU1 = 20,
  /** (x) -> x clamped to [0, 6]. */
  ANEURALNETWORKS_RELU6 = 21,
  /** (x, shape) -> the same elements in that shape; one entry may be -1. Also TENSOR_INT32. */
  ANEURALNETWORKS_RESHAPE = 22,
  /**
   * (image, width, height [, nchw [, align corners, half-pixel centres]]) -> the image resampled
   * bilinearly. Width and height are INT32 sizes, or real scale factors.
   */
  ANEURALNETWORKS_RESIZE_BILINEAR = 23,
  /**
   * (input [batch, size], weights [units, size], recurrent weights [units, units], bias, state,
   * activation) -> (state, output): one step of a plain recurrent layer. Float.
   */
  ANEURALNETWORKS_RNN = 24,
  /**
   * (x, beta [, axis]) -> e^(beta * x), normalized along the axis (default: the last). An 8-bit
   * output has scale 1/256 and the lowest zero point.
   */
  ANEURALNETWORKS_SOFTMAX = 25,
  /** (image, block [, nchw]) -> block x block squares of pixels gathered into channels. */
  ANEURALNETWORKS_SPACE_TO_DEPTH = 26,
  /**
   * (input [batch, size], feature weights [filters, size], time weights [filters, memory], bias?,
   * state [batch, memory * filters], rank, activation) -> (state, output [batch, filters / rank]):
   * one step of a low-rank filter over time. Float.
   */
  ANEURALNETWORKS_SVDF = 27,
  /** (x) -> tanh x. An 8-bit output has scale 1/128 and its zero point in the middle. */
  ANEURALNETWORKS_TANH = 28,
  /** (image, block [2] [, nchw]) -> batches interleaved into height and width. */
  ANEURALNETWORKS_BATCH_TO_SPACE_ND = 29,
  /** (a, b, fuse) -> a / b, broadcast. Float, or TENSOR_INT32, which rounds down. */
  ANEURALNETWORKS_DIV = 30,
  /** (x, axes, INT32 keep dimensions) -> the mean over the axes. */
  ANEURALNETWORKS_MEAN = 31,
  /** (x, paddings [rank, 2]) -> x with real zeros before and after each axis. */
  ANEURALNETWORKS_PAD = 32,
  /** (image, block [2], paddings [2, 2] [, nchw]) -> each block's pixels moved into batches. */
  ANEURALNETWORKS_SPACE_TO_BATCH_ND = 33,
  /** (x, axes?) -> x without those axes, which have size 1; by default without all such axes. */
  ANEURALNETWORKS_SQUEEZE = 34,
  /**
   * (x, begin, end, strides, begin mask, end mask, shrink mask) -> x[begin:end:stride] on each
   * axis. Bit i of a mask ignores begin[i], ignores end[i], or drops axis i.
   */
  ANEURALNETWORKS_STRIDED_SLICE = 35,
  /** (a, b, fuse) -> a - b, broadcast, up to rank 4. Also TENSOR_INT32. */
  ANEURALNETWORKS_SUB = 36,
  /** (x, permutation?) -> x with its axes reordered; by default reversed. */
  ANEURALNETWORKS_TRANSPOSE = 37,
  /** (x) -> |x|. Float or TENSOR_INT32. */
  ANEURALNETWORKS_ABS = 38,
  /** (x, axis) -> the TENSOR_INT32 index of the first largest element. Also TENSOR_INT32. */
  ANEURALNETWORKS_ARGMAX = 39,
  /** (x, axis) -> the TENSOR_INT32 index of the first smallest element. Also TENSOR_INT32. */
  ANEURALNETWORKS_ARGMIN = 40,
  /**
   * (boxes [n, 4] as x1 y1 x2 y2, deltas [n, classes * 4] as dx dy dw dh, batch of each box [n],
   * image sizes [batches, 2]) -> moved and clipped boxes [n, classes * 4]. Beside 8-bit data, here
   * and in the other detection operations, coordinates are QUANT16_ASYMM with scale 0.125.
   */
  ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM = 41,
  /**
   * An LSTM run forward and another run backward over a sequence. Float.
   *
   *     0      input [time, batch, size], or [batch, time, size]
   *     1-17   the forward cell, as operands 1-17 of LSTM
   *     18-34  the backward cell
   *     35-38  forward output state and cell state, then the backward ones
   *     39     auxiliary input?
   *     40-47  auxiliary input-to-gate weights?, forward then backward
   *     48-52  activation, cell clip, projection clip, merge outputs, time major
   *     53-60  layer normalization weights?, forward then backward
   *
   * -> (forward or merged output, backward output unless merged [, the four final states]).
   */
  ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM = 42,
  /**
   * (input, forward weights, recurrent weights, bias and state, the same four backward, auxiliary
   * input?, forward and backward auxiliary weights?, activation, time major, merge outputs) ->
   * (forward or merged output, backward output unless merged [, the two final states]). Float.
   */
  ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN = 43,
  /**
   * (scores [n, classes], boxes [n, classes * 4], batch of each box [n], score threshold, most
   * detections per image, kernel (0 hard, 1 linear, 2 Gaussian), IoU threshold, sigma, threshold on
   * decayed scores) -> (scores, boxes, classes, batches) after non-maximum suppression.
   */
  ANEURALNETWORKS_BOX_WITH_NMS_LIMIT = 44,
  /** (x) -> x in the output's type, with scale and zero point ignored. */
  ANEURALNETWORKS_CAST = 45,
  /** (x, groups, axis) -> the axis read as [groups, n] and transposed. */
  ANEURALNETWORKS_CHANNEL_SHUFFLE = 46,
  /**
   * (scores [batch, anchors, classes], deltas [batch, anchors, 4 or more], anchors [anchors, 4],
   * scales of y, x, height and width, use regular NMS, most detections, most classes per detection,
   * most detections per class, score threshold, IoU threshold, background is in the labels) ->
   * (scores, boxes, classes, number of detections). Float.
   */
  ANEURALNETWORKS_DETECTION_POSTPROCESSING = 47,
  /** (a, b) -> a == b as TENSOR_BOOL8, broadcast. Also TENSOR_INT32 and TENSOR_BOOL8. */
  ANEURALNETWORKS_EQUAL = 48,
  /** (x) -> e^x. Float. */
  ANEURALNETWORKS_EXP = 49,
  /** (x, axis) -> x with a new axis of size 1. Also TENSOR_INT32. */
  ANEURALNETWORKS_EXPAND_DIMS = 50,
  /** (x, axis, indices) -> the slices of x at those indices along the axis. Also TENSOR_INT32. */
  ANEURALNETWORKS_GATHER = 51,
  /**
   * (scores, deltas, anchors [anchors, 4], image sizes [batches, 2], height ratio, width ratio,
   * most boxes before NMS, most boxes after NMS, IoU threshold, smallest size, nchw) -> (scores,
   * boxes, batches) of the proposed regions.
   */
  ANEURALNETWORKS_GENERATE_PROPOSALS = 52,
  /** (a, b) -> a > b, as EQUAL. */
  ANEURALNETWORKS_GREATER = 53,
  /** (a, b) -> a >= b, as EQUAL. */
  ANEURALNETWORKS_GREATER_EQUAL = 54,
  /**
   * (image, filter [out, height, width, in / groups], bias, padding, strides, groups, fuse, nchw)
   * -> a convolution within each group of channels. The filter may be per-channel on dimension 0.
   */
  ANEURALNETWORKS_GROUPED_CONV_2D = 55,
  /**
   * (heatmaps [boxes, size, size, keypoints], boxes [boxes, 4], nchw) -> (scores [boxes,
   * keypoints], positions [boxes, keypoints, 2]) of each heatmap's interpolated peak.
   */
  ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT = 56,
  /**
   * (image, gamma, beta, epsilon, nchw) -> (x - mean) * gamma / sqrt(variance + epsilon) + beta,
   * over the pixels of each channel of each image. Float.
   */
  ANEURALNETWORKS_INSTANCE_NORMALIZATION = 57,
  /** (a, b) -> a < b, as EQUAL. */
  ANEURALNETWORKS_LESS = 58,
  /** (a, b) -> a <= b, as EQUAL. */
  ANEURALNETWORKS_LESS_EQUAL = 59,
  /** (x) -> ln x. Float. */
  ANEURALNETWORKS_LOG = 60,
  /** (a, b) -> a and b, broadcast. TENSOR_BOOL8. */
  ANEURALNETWORKS_LOGICAL_AND = 61,
  /** (x) -> not x. TENSOR_BOOL8. */
  ANEURALNETWORKS_LOGICAL_NOT = 62,
  /** (a, b) -> a or b, broadcast. TENSOR_BOOL8. */
  ANEURALNETWORKS_LOGICAL_OR = 63,
  /** (x, beta, axis) -> the logarithm of SOFTMAX. Float. */
  ANEURALNETWORKS_LOG_SOFTMAX = 64,
  /** (a, b) -> max(a, b), broadcast. Also TENSOR_INT32. */
  ANEURALNETWORKS_MAXIMUM = 65,
  /** (a, b) -> min(a, b), broadcast. Also TENSOR_INT32. */
  ANEURALNETWORKS_MINIMUM = 66,
  /** (x) -> -x. Float or TENSOR_INT32. */
  ANEURALNETWORKS_NEG = 67,
  /** (a, b) -> a != b, as EQUAL. */
  ANEURALNETWORKS_NOT_EQUAL = 68,
  /** (x, paddings [rank, 2], value) -> as PAD, with that value; an INT32 for 8-bit data. */
  ANEURALNETWORKS_PAD_V2 = 69,
  /** (base, exponent) -> the power, broadcast. Float. */
  ANEURALNETWORKS_POW = 70,
  /** (x, alpha) -> x where it is not negative and alpha * x elsewhere, broadcast. */
  ANEURALNETWORKS_PRELU = 71,
  /** (float x) -> x rounded and clamped to the output's 8-bit type. */
  ANEURALNETWORKS_QUANTIZE = 72,
  /**
   * (input, four input-to-gate weights, four recurrent weights, four biases, cell state, previous
   * output) -> (cell state, output): one LSTM step on QUANT8_ASYMM data of scale 1/128, with a
   * QUANT16_SYMM cell state of scale 2^-11.
   */
  ANEURALNETWORKS_QUANTIZED_16BIT_LSTM = 73,
  /**
   * (logits [batch, classes], count, seeds [2]) -> TENSOR_INT32 [batch, count] classes drawn from
   * softmax(logits). Float.
   */
  ANEURALNETWORKS_RANDOM_MULTINOMIAL = 74,
  /** (x, axes, BOOL keep dimensions) -> whether all are true. TENSOR_BOOL8. */
  ANEURALNETWORKS_REDUCE_ALL = 75,
  /** (x, axes, BOOL keep dimensions) -> whether any is true. TENSOR_BOOL8. */
  ANEURALNETWORKS_REDUCE_ANY = 76,
  /** (x, axes, BOOL keep dimensions) -> the largest element. */
  ANEURALNETWORKS_REDUCE_MAX = 77,
  /** (x, axes, BOOL keep dimensions) -> the smallest element. */
  ANEURALNETWORKS_REDUCE_MIN = 78,
  /** (x, axes, BOOL keep dimensions) -> the product. Float. */
  ANEURALNETWORKS_REDUCE_PROD = 79,
  /** (x, axes, BOOL keep dimensions) -> the sum. Float. */
  ANEURALNETWORKS_REDUCE_SUM = 80,
  /**
   * (image, boxes [n, 4], batch of each box [n], output height, output width, height ratio, width
   * ratio, samples in height, samples in width (0 to adapt), nchw) -> each box averaged from
   * bilinear samples.
   */
  ANEURALNETWORKS_ROI_ALIGN = 81,
  /**
   * (image, boxes [n, 4], batch of each box [n], output height, output width, height ratio, width
   * ratio, nchw) -> each box max-pooled to that size.
   */
  ANEURALNETWORKS_ROI_POOLING = 82,
  /** (x) -> 1 / sqrt x. */
  ANEURALNETWORKS_RSQRT = 83,
  /** (TENSOR_BOOL8 condition, a, b) -> a where true and b elsewhere. Also TENSOR_INT32. */
  ANEURALNETWORKS_SELECT = 84,
  /** (x) -> sin x. Float. */
  ANEURALNETWORKS_SIN = 85,
  /** (x, begin, size) -> that block of x; a size of -1 reaches the end. Also TENSOR_INT32. */
  ANEURALNETWORKS_SLICE = 86,
  /** (x, axis, n) -> n equal parts. Also TENSOR_INT32. */
  ANEURALNETWORKS_SPLIT = 87,
  /** (x) -> sqrt x. Float. */
  ANEURALNETWORKS_SQRT = 88,
  /** (x, multiples [rank]) -> x repeated along each axis. Also TENSOR_INT32. */
  ANEURALNETWORKS_TILE = 89,
  /** (x, k) -> (values, indices) of the k largest along the last axis. Also TENSOR_INT32. */
  ANEURALNETWORKS_TOPK_V2 = 90,
  /**
   * (image, filter [out, height, width, in], bias, four paddings or (output shape, PaddingCode),
   * strides, fuse, nchw) -> the transposed convolution. The filter may be per-channel on dimension
   * 0.
   */
  ANEURALNETWORKS_TRANSPOSE_CONV_2D = 91,
  /**
   * (operands 0-22 of LSTM with a 3-D input, time major, four layer normalization weights?) ->
   * (output sequence [, output state, cell state]). Float.
   */
  ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM = 92,
  /** (the operands of RNN with a 3-D input, INT32 time major) -> (sequence [, state]). Float. */
  ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN = 93,
  /**
   * (image, width, height, nchw [, align corners, half-pixel centres]) -> as RESIZE_BILINEAR,
   * taking the nearest pixel.
   */
  ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR = 94,
  /**
   * One LSTM step on QUANT8_ASYMM_SIGNED data, with QUANT8_SYMM weights and QUANT16_SYMM peephole
   * weights, normalization weights and cell state.
   *
   *     0-19   as for LSTM
   *     20-23  layer normalization weights?
   *     24-25  cell clip, projection clip
   *     26-29  scale of each gate's matrix products
   *     30-31  zero point and scale of the hidden state
   *
   * -> (output state, cell state, output).
   */
  ANEURALNETWORKS_QUANTIZED_LSTM = 95,
  /** (TENSOR_BOOL8 condition [1], then model, else model, arguments...) -> that model's outputs. */
  ANEURALNETWORKS_IF = 96,
  /**
   * (condition model, body model, m results, k states, n constants) -> the m results when the
   * condition gives false. Both models take all m + k + n values; the body gives the next m + k. A
   * loop that outlasts ANeuralNetworksExecution_setLoopTimeout fails.
   */
  ANEURALNETWORKS_WHILE = 97,
  /** (x, alpha) -> x where it is positive and alpha * (e^x - 1) elsewhere. Float. */
  ANEURALNETWORKS_ELU = 98,
  /** (x) -> x * clamp(x + 3, 0, 6) / 6. */
  ANEURALNETWORKS_HARD_SWISH = 99,
  /** (shape, scalar) -> a float or TENSOR_INT32 tensor full of that scalar. */
  ANEURALNETWORKS_FILL = 100,
  /** (any tensor) -> its rank, as an INT32 scalar. */
  ANEURALNETWORKS_RANK = 101,
  /**
   * (a, b, BOOL transpose a, BOOL transpose b) -> the products of the matrices in the last two
   * axes. Float, TENSOR_INT32 or QUANT8_ASYMM_SIGNED.
   */
  ANEURALNETWORKS_BATCH_MATMUL = 102,
  /** (axis, tensor 0, ..., tensor n-1) -> the tensors stacked on a new axis. Also TENSOR_INT32. */
  ANEURALNETWORKS_PACK = 103,
  /**
   * (x, paddings [rank, 2], mode) -> x padded with its reflection, which leaves out the edge
   * (mode 0) or repeats it (mode 1). Also TENSOR_INT32.
   */
  ANEURALNETWORKS_MIRROR_PAD = 104,
  /** (x, axes [1]) -> x in reverse order along that axis. Also TENSOR_INT32. */
  ANEURALNETWORKS_REVERSE = 105,
} OperationCode;

/** An activation applied to an operation's result. */
typedef enum {
  ANEURALNETWORKS_FUSED_NONE = 0,
  /** Clamps to [0, infinity). */
  ANEURALNETWORKS_FUSED_RELU = 1,
  /** Clamps to [-1, 1]. */
  ANEURALNETWORKS_FUSED_RELU1 = 2,
  /** Clamps to [0, 6]. */
  ANEURALNETWORKS_FUSED_RELU6 = 3,
} FuseCode;

/** Implicit padding. */
typedef enum {
  /** Enough to give ceil(size / stride) outputs. An odd pixel goes at the end. */
  ANEURALNETWORKS_PADDING_SAME = 1,
  /** None. */
  ANEURALNETWORKS_PADDING_VALID = 2,
} PaddingCode;

/** What a compilation should favour. */
typedef enum {
  ANEURALNETWORKS_PREFER_LOW_POWER = 0,
  /** The lowest latency of one execution. The default. */
  ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER = 1,
  /** The throughput of many executions in a row. */
  ANEURALNETWORKS_PREFER_SUSTAINED_SPEED = 2,
} PreferenceCode;

/** The kind of hardware behind a device. */
typedef enum {
  ANEURALNETWORKS_DEVICE_UNKNOWN = 0,
  /** None of the kinds below, or a mix of them. */
  ANEURALNETWORKS_DEVICE_OTHER = 1,
  ANEURALNETWORKS_DEVICE_CPU = 2,
  ANEURALNETWORKS_DEVICE_GPU = 3,
  /** A processor made for neural networks. */
  ANEURALNETWORKS_DEVICE_ACCELERATOR = 4,
} DeviceTypeCode;

/** Versions of the API. Levels 1 to 5 equal the Android API levels that brought them. */
typedef enum {
  ANEURALNETWORKS_FEATURE_LEVEL_1 = 27,
  ANEURALNETWORKS_FEATURE_LEVEL_2 = 28,
  ANEURALNETWORKS_FEATURE_LEVEL_3 = 29,
  ANEURALNETWORKS_FEATURE_LEVEL_4 = 30,
  ANEURALNETWORKS_FEATURE_LEVEL_5 = 31,
  ANEURALNETWORKS_FEATURE_LEVEL_6 = 1000006,
  ANEURALNETWORKS_FEATURE_LEVEL_7 = 1000007,
  ANEURALNETWORKS_FEATURE_LEVEL_8 = 1000008,
} FeatureLevelCode;

/** What the functions return. Every failure also logs one line that names its cause. */
typedef enum {
  ANEURALNETWORKS_NO_ERROR = 0,
  /** An allocation failed. */
  ANEURALNETWORKS_OUT_OF_MEMORY = 1,
  /** Never returned. */
  ANEURALNETWORKS_INCOMPLETE = 2,
  /** A pointer that is needed was NULL. */
  ANEURALNETWORKS_UNEXPECTED_NULL = 3,
  /** An argument, or the model, is invalid. */
  ANEURALNETWORKS_BAD_DATA = 4,
  /** The work was attempted and failed. */
  ANEURALNETWORKS_OP_FAILED = 5,
  /** The call came too early or too late in the object's life. */
  ANEURALNETWORKS_BAD_STATE = 6,
  /** A memory could not be mapped. */
  ANEURALNETWORKS_UNMAPPABLE = 7,
  /** An output's buffer is too small. The true shapes can be queried. */
  ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE = 8,
  /** A device cannot be reached. */
  ANEURALNETWORKS_UNAVAILABLE_DEVICE = 9,
  /** A deadline passed; another try may meet it. */
  ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT = 10,
  /** A deadline passed, and would on an idle device too. */
  ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT = 11,
  /** Threads, descriptors or the like ran out; another try may succeed. */
  ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT = 12,
  /** The work needs more than the device has. */
  ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT = 13,
  /** A device has gone for good. */
  ANEURALNETWORKS_DEAD_OBJECT = 14,
} ResultCode;

enum {
  /** ANeuralNetworksModel_setOperandValue copies values of up to this many bytes at once. */
  ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES = 128
};

enum {
  /** The length of the token given to ANeuralNetworksCompilation_setCaching. */
  ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN = 32
};

/** The times that ANeuralNetworksExecution_getDuration reports. */
typedef enum {
  /** Computing. */
  ANEURALNETWORKS_DURATION_ON_HARDWARE = 0,
  /** From the start of the execution to its end, waiting for dependencies included. */
  ANEURALNETWORKS_DURATION_IN_DRIVER = 1,
  /** Computing, after the last dependency was signalled. */
  ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE = 2,
  /** From when the last dependency was signalled to the end of the execution. */
  ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER = 3,
} DurationCode;

/** How urgent a compilation's executions are beside others of the same program. */
typedef enum {
  ANEURALNETWORKS_PRIORITY_LOW = 90,
  ANEURALNETWORKS_PRIORITY_MEDIUM = 100,
  ANEURALNETWORKS_PRIORITY_HIGH = 110,
  ANEURALNETWORKS_PRIORITY_DEFAULT = ANEURALNETWORKS_PRIORITY_MEDIUM,
} PriorityCode;

/** Bytes that hold constants, inputs or outputs, and that devices can share without a copy. */
typedef struct ANeuralNetworksMemory ANeuralNetworksMemory;

/** A graph of operands and operations. */
typedef struct ANeuralNetworksModel ANeuralNetworksModel;

/** A model made ready to run on some devices. */
typedef struct ANeuralNetworksCompilation ANeuralNetworksCompilation;

/** A compilation together with its inputs and outputs. */
typedef struct ANeuralNetworksExecution ANeuralNetworksExecution;

/** Working memory kept from one execution of a compilation to the next. */
typedef struct ANeuralNetworksBurst ANeuralNetworksBurst;

/** The end of an execution, or of other work behind a fence. */
typedef struct ANeuralNetworksEvent ANeuralNetworksEvent;

/** Something that runs operations. Devices belong to the library and are never freed. */
typedef struct ANeuralNetworksDevice ANeuralNetworksDevice;

/** The uses of a memory that the library is to allocate. */
typedef struct ANeuralNetworksMemoryDesc ANeuralNetworksMemoryDesc;

/** An OperationCode, or an extension's operation. */
typedef int32_t ANeuralNetworksOperationType;

/** The type and shape of an operand. */
typedef struct ANeuralNetworksOperandType {
  /** An OperandCode. */
  int32_t type;
  /** The rank. 0 for a scalar, and for a tensor whose rank is not known yet. */
  uint32_t dimensionCount;
  /** The size of each axis, or 0 where it is not known yet. NULL if dimensionCount is 0. */
  const uint32_t* dimensions;
  /** 0 unless the type is quantized. */
  float scale;
  /** 0 unless the type is quantized. */
  int32_t zeroPoint;
} ANeuralNetworksOperandType;

/** The scales of a TENSOR_QUANT8_SYMM_PER_CHANNEL operand. */
typedef struct ANeuralNetworksSymmPerChannelQuantParams {
  /** The axis along which the scale varies. Its size must be known. */
  uint32_t channelDim;
  /** The size of that axis. */
  uint32_t scaleCount;
  /** All greater than 0. */
  const float* scales;
} ANeuralNetworksSymmPerChannelQuantParams;

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
