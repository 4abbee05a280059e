// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/reference/kernel.h"
#include "runtime/ops/recurrent_layout.h"

namespace linnet::reference {

// One direction of a recurrent layer, working on one batch at a time.
class Cell {
 public:
  // State 0 is the output, and state 1 an LSTM's cell state. `at` is an element's index in the
  // tensor.
  virtual void load_state(int state, const View& from, int64_t at) = 0;
  virtual void store_state(int state, const View& to, int64_t at) const = 0;
  // Advances by one row of the input.
  virtual void step(int64_t row) = 0;

 protected:
  ~Cell() = default;
};

// What float cells have in common: their inputs and their states.
class FloatCell : public Cell {
 public:
  void load_state(int state, const View& from, int64_t at) override;
  void store_state(int state, const View& to, int64_t at) const override;

 protected:
  FloatCell(Call& call, const RecurrentPass& pass, int state_count);
  ~FloatCell() = default;

  const float* x_row(int64_t row) const { return x_.data() + row * x_width_; }
  const float* auxiliary_row(int64_t row) const {
    return auxiliary_.data() + row * auxiliary_width_;
  }

  const Recurrent& attributes_;
  std::span<float> states_[2];

 private:
  std::span<const float> x_;
  std::span<const float> auxiliary_;
  int64_t x_width_;
  int64_t auxiliary_width_ = 0;
};

// Takes a cell through every batch and time step, and writes the outputs and final states.
void run_pass(const Call& call, const RecurrentPass& pass, Cell& cell, int state_count);

void run_float_lstm(Call& call, const RecurrentPass& pass);
void run_integer_lstm(Call& call, const RecurrentPass& pass);
void run_rnn(Call& call, const RecurrentPass& pass);

// Layers that compute a single time step, and have their own layout of weights.
Status basic_lstm(Call& call);
Status lstm16(Call& call);
Status svdf(Call& call);

}  // namespace linnet::reference
