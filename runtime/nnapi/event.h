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
  // Whether it stands for a device's job, which waits for nothing that the caller has yet to do.
  virtual bool is_job() const { return false; }
  // If its job's fence has signalled, waits for the event to follow.
  virtual void catch_up() {}
};

// Waits for a sync_file or any other pollable descriptor. It has failed if it reports an error, or
// if its other end has gone without writing anything.
Status wait_for_fence(int fd, Deadline deadline);

enum class FenceKind {
  kNone,
  kOwn,
  // The sync_file that the work passes to its FenceSink. If it passes none, one of our own.
  kJob,
};

using FenceSink = std::function<void(UniqueFd)>;
using Work = std::function<Status(const FenceSink&)>;

// Gives `work` a thread to itself, since it may wait for other events for any length of time.
Result<std::shared_ptr<Event>> start_in_background(Work work, FenceKind kind, bool may_spin);

}  // namespace linnet::nnapi

struct ANeuralNetworksEvent : linnet::nnapi::Handle<linnet::nnapi::Event> {};
