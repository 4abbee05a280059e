// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/ops/shape_rule.h"

namespace linnet {

Status lstm_shapes(ShapeRule& rule);
Status rnn_shapes(ShapeRule& rule);
Status basic_lstm_shapes(ShapeRule& rule);
Status lstm16_shapes(ShapeRule& rule);
Status svdf_shapes(ShapeRule& rule);

}  // namespace linnet
