// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/event.h"

#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <vector>

#include "runtime/base/futex.h"
#include "runtime/base/mutex.h"
#include "runtime/nnapi/background.h"

namespace linnet::nnapi {
namespace {

Status missed_deadline() { return error(Code::kDeadline, "it was not signalled in time"); }

Result<UniqueFd> duplicate(int fd) {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, kMinDuplicateFd));
  if (copy.valid()) return copy;
  const int problem = errno;
  return system_failure(cat("descriptor ", fd), problem,
                        problem == EBADF ? Code::kInvalid : Code::kFailed);
}

timespec time_until(Clock::time_point deadline) {
  const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Clock::duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
  return {static_cast<time_t>(seconds.count()), static_cast<long>((left - seconds).count())};
}

// An event made from the caller's file descriptor.
class FenceEvent final : public Event {
 public:
  explicit FenceEvent(UniqueFd fd) : fd_(std::move(fd)) {}

  Status wait(Deadline deadline) override {
    // Unlike a sync_file, a pipe or an eventfd stops being readable once its owner drains it.
    if (signalled_) return {};
    LINNET_TRY(wait_for_fence(fd_.get(), deadline));
    signalled_ = true;
    return {};
  }

  Result<UniqueFd> make_fence() override { return duplicate(fd_.get()); }

 private:
  UniqueFd fd_;
  std::atomic<bool> signalled_ = false;
};

// An event that runs its work on a background thread, and is signalled when the work returns.
class BackgroundEvent final : public Event, private BackgroundTask {
 public:
  BackgroundEvent(Work work, FenceKind kind, bool may_spin)
      : BackgroundTask(may_spin), work_(std::move(work)), kind_(kind) {}
  ~BackgroundEvent() override { BackgroundEvent::join(); }

  Status start() {
    LINNET_TRY(run_in_background(*this));
    has_thread_ = true;
    return {};
  }

  Status wait(Deadline deadline) override {
    if (stage_ == kDone) return result_;
    LINNET_TRY(check_process());
    return wait_for_stage(kDone, deadline) ? result_ : missed_deadline();
  }

  Result<UniqueFd> make_fence() override {
    LINNET_CHECK(kind_ != FenceKind::kNone,
                 "an event from ANeuralNetworksExecution_startCompute has no fence");
    if (const int fence = job_fence(true); fence >= 0) return duplicate(fence);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
      return system_failure("a descriptor cannot be made", errno);
    }
    UniqueFd fence(ends[0]);
    UniqueFd writer(ends[1]);
    if (stage_ != kDone) {
      LINNET_TRY(check_process());
      const std::lock_guard lock(mutex_);
      if (stage_ != kDone) {
        writers_.push_back(std::move(writer));
        return fence;
      }
    }
    signal(writer);
    return fence;
  }

  void join() override {
    if (!has_thread_ || generation_ != fork_generation()) return;
    wait_for_stage(kDone, {});
    const std::lock_guard until_announced(mutex_);
  }

  bool is_job() const override { return kind_ == FenceKind::kJob; }

  void catch_up() override {
    const int fence = job_fence(false);
    if (fence >= 0 && wait_for_fence(fence, Clock::now()).ok()) static_cast<void>(wait({}));
  }

 private:
  enum Stage : uint32_t { kStarted, kJobQueued, kDone };

  // Waits until the work is at `stage` or beyond. False if the deadline passes first.
  bool wait_for_stage(Stage stage, Deadline deadline) const {
    if (may_spin && !deadline) spin_briefly_while(stage_, kStarted);
    for (uint32_t seen = stage_; seen < stage; seen = stage_) {
      if (!futex_wait(stage_, seen, deadline)) return false;
    }
    return true;
  }

  void advance_to(Stage stage) {
    stage_ = stage;
    futex_wake_all(stage_);
  }

  // The driver's sync_file, or -1 if there is none. Also -1 once the execution has failed: the
  // sync_file would signal success, so make_fence gives a socket that reports the failure.
  int job_fence(bool waits_until_queued) const {
    if (!is_job() || !check_process().ok()) return -1;
    if (waits_until_queued) wait_for_stage(kJobQueued, {});
    const uint32_t stage = stage_;
    return stage == kJobQueued || (stage == kDone && result_.ok()) ? job_fence_.get() : -1;
  }

  void take_job_fence(UniqueFd fence) {
    if (stage_ != kStarted) return;
    job_fence_ = std::move(fence);
    advance_to(kJobQueued);
  }

  void run() noexcept override {
    result_ = without_exceptions([&] {
      return std::exchange(work_, {})([&](UniqueFd fence) { take_job_fence(std::move(fence)); });
    });
  }

  void announce_end() noexcept override {
    const std::lock_guard lock(mutex_);
    advance_to(kDone);
    for (const UniqueFd& writer : std::exchange(writers_, {})) signal(writer);
  }

  // Success is one byte, and failure is a shutdown with no byte. An eventfd could not report
  // failure. A pipe would raise SIGPIPE, and would stay open while a forked child holds its write
  // end.
  void signal(const UniqueFd& writer) const {
    if (result_.ok()) send(writer.get(), "", 1, MSG_NOSIGNAL);
    shutdown(writer.get(), SHUT_RDWR);
  }

  Status check_process() const {
    if (generation_ == fork_generation()) return {};
    return error(Code::kFailed, "the execution was started before fork, and runs in the parent");
  }

  Work work_;
  const FenceKind kind_;
  const uint32_t generation_ = fork_generation();
  bool has_thread_ = false;
  Futex stage_ = kStarted;
  // Published by `stage_`: job_fence_ is written before kJobQueued, and result_ before kDone.
  UniqueFd job_fence_;
  Status result_;
  Mutex mutex_;
  std::vector<UniqueFd> writers_;
};

}  // namespace

Status wait_for_fence(int fd, Deadline deadline) {
  pollfd request{fd, POLLIN, 0};
  for (;;) {
    const timespec timeout = deadline ? time_until(*deadline) : timespec{};
    const int ready = ppoll(&request, 1, deadline ? &timeout : nullptr, nullptr);
    if (ready > 0) break;
    if (ready == 0) return missed_deadline();
    if (errno != EINTR) return system_failure("the fence cannot be polled", errno);
  }
  if ((request.revents & (POLLERR | POLLNVAL)) != 0) {
    return error(Code::kFailed, "the fence reports an error");
  }
  if (int unread = 0;
      (request.revents & POLLHUP) != 0 && ioctl(fd, FIONREAD, &unread) == 0 && unread == 0) {
    return error(Code::kFailed, "the work behind the fence ended without signalling it");
  }
  if (sync_file_info info{}; ioctl(fd, SYNC_IOC_FILE_INFO, &info) == 0 && info.status < 0) {
    return error(Code::kFailed, "the fence was signalled with error ", info.status);
  }
  return {};
}

Result<std::shared_ptr<Event>> start_in_background(Work work, FenceKind kind, bool may_spin) {
  const auto event = std::make_shared<BackgroundEvent>(std::move(work), kind, may_spin);
  LINNET_TRY(event->start());
  return event;
}

}  // namespace linnet::nnapi

using namespace linnet;
using namespace linnet::nnapi;

int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event) {
  return api_create(__func__, event, "event", [&](auto& object) -> Status {
    LINNET_ASSIGN(UniqueFd fd, duplicate(sync_fence_fd));
    object = std::make_shared<FenceEvent>(std::move(fd));
    return {};
  });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd) {
  return api_call(__func__, [&]() -> Status {
    NNAPI_NEED(sync_fence_fd);
    *sync_fence_fd = -1;
    NNAPI_NEED(event);
    LINNET_ASSIGN(UniqueFd fence, event->object->make_fence());
    *sync_fence_fd = fence.release();
    return {};
  });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  return api_call(__func__, [&] {
    NNAPI_NEED(event);
    return event->object->wait({});
  });
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
  if (event != nullptr) event->object->join();
  delete event;
}
