// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/session.h"

#include "runtime/exec/frame.h"

namespace linnet {

Session::Session(std::shared_ptr<const Program> program, Variables shared)
    : program_(std::move(program)),
      memory_(std::make_unique<SessionMemory>()),
      frames_(program_->model().graphs.size()) {
  const Model& model = program_->model();
  shared.resize(model.variables.size());
  for (size_t i = 0; i < shared.size(); ++i) {
    if (shared[i] == nullptr) shared[i] = std::make_shared<Variable>(model.variables[i]);
  }
  memory_->variables = std::move(shared);
  memory_->was_called.resize(model.graphs.size());
}

Session::Session(std::shared_ptr<const Program> program, const Session& earlier)
    : Session(std::move(program), earlier.memory_->variables) {
  const std::vector<bool>& was_called = earlier.memory_->was_called;
  std::copy_n(was_called.begin(), std::min(was_called.size(), memory_->was_called.size()),
              memory_->was_called.begin());
}

Session::Session(Session&& other) noexcept = default;
Session::~Session() = default;

[[gnu::hot]] Status Session::run(std::span<const Value> inputs, std::span<Value> outputs,
                                 const RunOptions& options, int graph) {
  return without_exceptions([&]() -> Status {
    if (frames_[graph] == nullptr) [[unlikely]] {
      LINNET_ASSIGN(const StagedGraph* staged, program_->staged(graph));
      frames_[graph] = std::make_unique<Frame>(*program_, *staged, *memory_);
    }
    return frames_[graph]->run(
        inputs, outputs, {options, options.is_possible() ? &options : nullptr, options.handoff});
  });
}

}  // namespace linnet
