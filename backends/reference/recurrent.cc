// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/recurrent_cell.h"

namespace linnet::reference {
namespace {

Status for_each_pass(Call& call, void (*run)(Call& call, const RecurrentPass& pass)) {
  for (int direction = 0; direction < (is_bidirectional(call.op()) ? 2 : 1); ++direction) {
    run(call, recurrent_pass(call.op(), call.get<Recurrent>(), direction));
  }
  return {};
}

Status lstm(Call& call) {
  if (call.op() == Op::kLstm) {
    // NNAPI has the caller provide working memory, which we do not need.
    const View unused = call.output(0);
    std::fill(unused.address_of(0), unused.address_of(unused.size()), std::byte{0});
  }
  return for_each_pass(call, is_float(call.input(0).type()) ? run_float_lstm : run_integer_lstm);
}

Status rnn(Call& call) { return for_each_pass(call, run_rnn); }

constexpr Kernel kKernels[] = {
    {Op::kLstm, lstm},
    {Op::kUnidirectionalSequenceLstm, lstm},
    {Op::kBidirectionalSequenceLstm, lstm},
    {Op::kQuantizedLstm, lstm},
    {Op::kQuantized16BitLstm, lstm16},
    {Op::kBasicLstm, basic_lstm},
    {Op::kRnn, rnn},
    {Op::kUnidirectionalSequenceRnn, rnn},
    {Op::kBidirectionalSequenceRnn, rnn},
    {Op::kSvdf, svdf},
};

}  // namespace

void run_pass(const Call& call, const RecurrentPass& pass, Cell& cell, int state_count) {
  const Shape& x = call.input(0).shape();
  const bool time_major = x.rank() == 3 && call.get<Recurrent>().time_major;
  const int64_t batches = x[time_major ? 1 : 0];
  const int64_t steps = x.rank() == 3 ? x[time_major ? 0 : 1] : 1;
  const auto width_of = [&](int state) { return call.input(pass.states + state).shape().back(); };
  const View y = call.output(pass.y);
  const int64_t y_width = y.shape().back();
  // In merged outputs, the backward pass fills the end of each row.
  const int64_t y_offset = pass.is_backward ? y_width - width_of(0) : 0;
  const bool gives_states = static_cast<size_t>(pass.final_states) < call.output_count();

  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int state = 0; state < state_count; ++state) {
      cell.load_state(state, call.input(pass.states + state), batch * width_of(state));
    }
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t time = pass.is_backward ? steps - 1 - step : step;
      const int64_t row = time_major ? time * batches + batch : batch * steps + time;
      cell.step(row);
      cell.store_state(0, y, row * y_width + y_offset);
    }
    for (int state = 0; gives_states && state < state_count; ++state) {
      cell.store_state(state, call.output(pass.final_states + state), batch * width_of(state));
    }
  }
}

std::span<const Kernel> recurrent_kernels() { return kKernels; }

}  // namespace linnet::reference
