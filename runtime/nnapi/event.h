// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "runtime/base/unique_fd.h"
#include "runtime/nnapi/call.h"

namespace linnet::nnapi {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

// Something that is signalled once, with success or an error. Thread-safe.
class Event {
 public:
  virtual ~Event() = default;
  // Gives kDeadline if `deadline` passes first.
  virtual Status wait(Deadline deadline) = 0;
  // A new descriptor that becomes readable when the event is signalled.
  virtual Result<UniqueFd> make_fence() = 0;
  // Waits until no thread works for this event. Called once, when its handle is freed.
  virtual void join() {}
  // Whether the event stands for an NPU job. Such an event signals with no further action by the
  // caller.
  virtual bool is_job() const { return false; }
  // A job's fence signals before its event does. If the fence has signalled, waits for the event.
  virtual void catch_up() {}
};

// Waits for a sync_file or any other pollable descriptor. Fails if the descriptor reports an error,
// or if its other end was closed with nothing written.
Status wait_for_fence(int fd, Deadline deadline);

// What Event::make_fence gives for a background execution.
enum class FenceKind {
  // No fence, as for ANeuralNetworksExecution_startCompute.
  kNone,
  // A socket that the runtime signals when the execution ends.
  kOwn,
  // The driver's sync_file, which the work passes to its FenceSink. If it passes none, as kOwn.
  kJob,
};

using FenceSink = std::function<void(UniqueFd)>;
using Work = std::function<Status(const FenceSink&)>;

// Gives `work` a thread to itself, since it may wait for other events for any length of time.
Result<std::shared_ptr<Event>> start_in_background(Work work, FenceKind kind, bool may_spin);

}  // namespace linnet::nnapi

struct ANeuralNetworksEvent : linnet::nnapi::Handle<linnet::nnapi::Event> {};
