// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/frame.h"

namespace linnet {

Frame::Frame(const Program& program, const StagedGraph& graph, SessionMemory& memory)
    : values_(graph, memory.variables) {
  for (int position = 0; position < std::ssize(graph.instructions); ++position) {
    const InstructionRunner::Site site{program, memory, values_, position};
    runners_.push_back(site.instruction().stage != nullptr ? make_stage_runner(site)
                                                           : make_node_runner(site));
  }
}

}  // namespace linnet
