// SPDX-License-Identifier: Apache-2.0

// Decodes an NNAPI operation's positional operands into a Node with typed attributes.
#pragma once

#include <span>

#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {

// A set of NNAPI operand types: bit N stands for OperandCode N.
using OperandTypes = uint32_t;

namespace operand {
constexpr OperandTypes kScalarFloat32 = 1 << 0;
constexpr OperandTypes kScalarInt32 = 1 << 1;
constexpr OperandTypes kScalarUInt32 = 1 << 2;
constexpr OperandTypes kFloat32 = 1 << 3;
constexpr OperandTypes kInt32 = 1 << 4;
constexpr OperandTypes kQuant8Unsigned = 1 << 5;
constexpr OperandTypes kScalarBool = 1 << 6;
constexpr OperandTypes kQuant16Symmetric = 1 << 7;
constexpr OperandTypes kFloat16 = 1 << 8;
constexpr OperandTypes kBool = 1 << 9;
constexpr OperandTypes kScalarFloat16 = 1 << 10;
constexpr OperandTypes kQuant8PerChannel = 1 << 11;
constexpr OperandTypes kQuant16Unsigned = 1 << 12;
constexpr OperandTypes kQuant8Symmetric = 1 << 13;
constexpr OperandTypes kQuant8Signed = 1 << 14;
constexpr OperandTypes kModel = 1 << 15;

constexpr OperandTypes kFloats = kFloat32 | kFloat16;
constexpr OperandTypes kQuant8 = kQuant8Unsigned | kQuant8Signed;
constexpr OperandTypes kReals = kFloats | kQuant8;
constexpr OperandTypes kScalars =
    kScalarFloat32 | kScalarInt32 | kScalarUInt32 | kScalarBool | kScalarFloat16;
constexpr OperandTypes kTensors = (kModel - 1) & ~kScalars;

// The scalar type that goes with a tensor type: float16 with float16, otherwise float32.
constexpr OperandTypes real_scalar_for(OperandTypes tensor) {
  return tensor == kFloat16 ? kScalarFloat16 : kScalarFloat32;
}
}  // namespace operand

// One operand of an NNAPI operation. A scalar is a Tensor of rank 0.
struct NnapiOperand {
  int32_t code;
  TensorId id;
  // Set with no value: an optional operand that is left out.
  bool omitted = false;
  // For ANEURALNETWORKS_MODEL, the index into Model::graphs.
  int32_t graph = -1;
};

// The ranks that a tensor may have, if its rank is known.
struct Ranks {
  int min = 0;
  int max = kMaxRank;
};

// The cursor through which a decoder reads an operation's operands in order. It checks their types
// and fills in a Node. The first error is kept, and later reads do nothing. A scalar that arrives
// only at execution reads as its `placeholder`, and the decoder runs again once the value is known.
class NnapiOperands {
 public:
  NnapiOperands(const Graph& graph, std::span<const NnapiOperand> inputs,
                std::span<const NnapiOperand> outputs, Node& node)
      : graph_(graph), inputs_(inputs), outputs_(outputs), node_(node) {}

  Op op() const { return node_.op; }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has_more() const { return next_input_ < inputs_.size(); }
  // These do not advance the cursor. An operand that does not exist has no type and an empty
  // Tensor.
  OperandTypes input_type(size_t index) const { return type_of(inputs_, index); }
  const Tensor& input_tensor(size_t index) const { return tensor_of(inputs_, index); }
  const Tensor& output_tensor(size_t index) const { return tensor_of(outputs_, index); }

  // Reads the next input as the node's next input (a scalar may be one too), and returns its type.
  // An omitted input becomes kNoTensor, and the operation table's signature decides whether that is
  // allowed.
  OperandTypes tensor(OperandTypes allowed, Ranks ranks = {});

  // Each reads the next input as an attribute.
  int32_t int32(int32_t placeholder = 1);
  bool boolean();
  float real(OperandTypes allowed, float placeholder = 1);
  Activation activation();
  int32_t subgraph();
  // The NCHW flag.
  bool layout() { return node_.channels_first = boolean(); }

  // Reads the next output, and returns its type.
  OperandTypes output(OperandTypes allowed, Ranks ranks = {});

  void set(const Attributes& attributes) { node_.attributes = attributes; }
  // Checks types or quantization. A failure refuses the operation when it is added.
  void require(bool condition, std::string_view message);
  // As `require`, for what NNAPI reports only when the operation is to run, such as a bad scalar.
  void require_value(bool condition, std::string_view message);

  Status finish();
  const Status& value_status() const { return value_status_; }

 private:
  static OperandTypes type_of(std::span<const NnapiOperand> operands, size_t index);
  const Tensor& tensor_of(std::span<const NnapiOperand> operands, size_t index) const;
  const NnapiOperand* take(std::span<const NnapiOperand> operands, size_t& next, const char* side,
                           OperandTypes allowed, Ranks ranks);
  double scalar(OperandTypes allowed, double placeholder);

  const Graph& graph_;
  std::span<const NnapiOperand> inputs_;
  std::span<const NnapiOperand> outputs_;
  Node& node_;
  size_t next_input_ = 0;
  size_t next_output_ = 0;
  Status status_;
  Status value_status_;
};

// Reads the four paddings or the padding scheme, and then the two strides.
Window read_window(NnapiOperands& operands, bool explicit_padding);

struct NnapiDecoder {
  Op op;
  void (*read)(NnapiOperands& operands);
};

// One file each, named as the families of the operation table.
std::span<const NnapiDecoder> control_decoders();
std::span<const NnapiDecoder> convolution_decoders();
std::span<const NnapiDecoder> detection_decoders();
std::span<const NnapiDecoder> elementwise_decoders();
std::span<const NnapiDecoder> image_decoders();
std::span<const NnapiDecoder> indexing_decoders();
std::span<const NnapiDecoder> layout_decoders();
std::span<const NnapiDecoder> lookup_decoders();
std::span<const NnapiDecoder> normalization_decoders();
std::span<const NnapiDecoder> recurrent_decoders();
std::span<const NnapiDecoder> reduction_decoders();
std::span<const NnapiDecoder> signal_decoders();

// Checks an NNAPI operation's operands, whose ids index `graph.tensors`, and makes its node. If a
// scalar is not constant, or has a bad value, the node gets a late decoder. An omitted required
// operand is reported later: a tensor by check_signature, and a scalar by the late decoder.
Result<Node> decode_nnapi_operation(const Graph& graph, Op op, std::span<const NnapiOperand> inputs,
                                    std::span<const NnapiOperand> outputs);

// As "TENSOR_FLOAT32", for a code from 0 to 15.
const char* operand_code_name(int32_t code);

}  // namespace linnet
