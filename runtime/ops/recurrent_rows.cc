// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/recurrent_layout.h"
#include "runtime/ops/recurrent_rules.h"

namespace linnet {
namespace {

constexpr TypeSet kInt8 = type_bit(DType::kInt8);
constexpr TypeSet kUInt8 = type_bit(DType::kUInt8);
constexpr TypeSet kLstmTypes = types::kLayerFloats | kInt8 | type_bit(DType::kInt16);

// Input and recurrent weights, peepholes, biases and projection.
#define LSTM_WEIGHTS " N? N N N  N? N N N  N? N? N?  N? N N N  N? N? "
#define PER_GATE " N? N? N? N? "

constexpr OpRow kRows[] = {
    {.op = Op::kLstm,
     .name = "LSTM",
     .signature = "T" LSTM_WEIGHTS "T N" PER_GATE "-> N T N T",
     .types = kLstmTypes,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = lstm_shapes},
    {.op = Op::kUnidirectionalSequenceLstm,
     .name = "UNIDIRECTIONAL_SEQUENCE_LSTM",
     .signature = "T" LSTM_WEIGHTS "T N" PER_GATE "-> T T? N?",
     .types = kLstmTypes,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = lstm_shapes},
    {.op = Op::kBidirectionalSequenceLstm,
     .name = "BIDIRECTIONAL_SEQUENCE_LSTM",
     .signature =
         "T" LSTM_WEIGHTS LSTM_WEIGHTS "T T T T T?" PER_GATE PER_GATE PER_GATE PER_GATE "-> T+",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = lstm_shapes},
    {.op = Op::kQuantizedLstm,
     .name = "QUANTIZED_LSTM",
     .signature = "T" LSTM_WEIGHTS "T N" PER_GATE "-> T N T",
     .types = kInt8,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = lstm_shapes},
    {.op = Op::kQuantized16BitLstm,
     .name = "QUANTIZED_16BIT_LSTM",
     .signature = "T  T T T T  T T T T  I I I I  U T -> U T",
     .types = kUInt8,
     .shape_rule = lstm16_shapes},
    {.op = Op::kBasicLstm,
     .name = "BASIC_LSTM",
     .signature = "T T T N U -> T U T U",
     .types = types::kLayerFloats | kUInt8,
     .shape_rule = basic_lstm_shapes},
    {.op = Op::kRnn,
     .name = "RNN",
     .signature = "T N N F T -> T T",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = rnn_shapes},
    {.op = Op::kUnidirectionalSequenceRnn,
     .name = "UNIDIRECTIONAL_SEQUENCE_RNN",
     .signature = "T N N F T -> T T?",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = rnn_shapes},
    {.op = Op::kBidirectionalSequenceRnn,
     .name = "BIDIRECTIONAL_SEQUENCE_RNN",
     .signature = "T  N N F T  N N F T  T? N? N? -> T+",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Recurrent>(),
     .shape_rule = rnn_shapes},
    {.op = Op::kSvdf,
     .name = "SVDF",
     .signature = "T N N N? U -> U T",
     .types = types::kLayerFloats | kInt8,
     .attributes = attribute_type<Svdf>(),
     .shape_rule = svdf_shapes},
};

}  // namespace

std::span<const OpRow> recurrent_rows() { return kRows; }

}  // namespace linnet
