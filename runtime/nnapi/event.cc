#include "runtime/nnapi/event.h"

#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "runtime/base/thread.h"

namespace linnet::nnapi {
namespace {

Status missed_deadline() { return error(Code::kDeadline, "it was not signalled in time"); }

Result<UniqueFd> duplicate(int fd) {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, kLowestCopy));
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

class BackgroundEvent final : public Event {
 public:
  BackgroundEvent(Work work, FenceKind kind) : work_(std::move(work)), kind_(kind) {}

  // The thread keeps the event alive, so that a forked child never destroys locks that are in use.
  static Status start(const std::shared_ptr<BackgroundEvent>& event) {
    event->self_ = event;
    const int problem = start_thread(event->thread_, run, event.get());
    if (problem == 0) return {};
    event->self_ = nullptr;
    return system_failure("a thread cannot be started", problem);
  }

  Status wait(Deadline deadline) override {
    if (done_) return result_;
    LINNET_TRY(check_process());
    std::unique_lock lock(mutex_);
    const auto is_done = [&] { return done_.load(); };
    if (!deadline) {
      changed_.wait(lock, is_done);
    } else if (!changed_.wait_until(lock, *deadline, is_done)) {
      return missed_deadline();
    }
    return result_;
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
    if (!done_) {
      LINNET_TRY(check_process());
      const std::lock_guard lock(mutex_);
      if (!done_) {
        writers_.push_back(std::move(writer));
        return fence;
      }
    }
    signal(writer);
    return fence;
  }

  void join() override {
    if (getpid() == process_) pthread_join(thread_, nullptr);
  }

  bool is_job() const override { return kind_ == FenceKind::kJob; }

  void catch_up() override {
    const int fence = job_fence(false);
    if (fence >= 0 && wait_for_fence(fence, Clock::now()).ok()) static_cast<void>(wait({}));
  }

 private:
  // Or -1. A job's fence cannot tell that the execution has failed, so ours does where it can.
  int job_fence(bool waits_until_queued) {
    if (!is_job() || !check_process().ok()) return -1;
    std::unique_lock lock(mutex_);
    if (waits_until_queued) changed_.wait(lock, [&] { return done_ || job_fence_; });
    return job_fence_ && (!done_ || result_.ok()) ? job_fence_->get() : -1;
  }

  void take_job_fence(UniqueFd fence) {
    const std::lock_guard lock(mutex_);
    if (!job_fence_) job_fence_ = std::move(fence);
    changed_.notify_all();
  }

  static void* run(void* argument) {
    pthread_setname_np(pthread_self(), "linnet-async");
    const auto event = std::move(static_cast<BackgroundEvent*>(argument)->self_);
    event->result_ = without_exceptions([&] {
      return std::exchange(event->work_,
                           {})([&](UniqueFd fence) { event->take_job_fence(std::move(fence)); });
    });
    {
      const std::lock_guard lock(event->mutex_);
      event->done_ = true;
    }
    event->changed_.notify_all();
    for (const UniqueFd& writer : std::exchange(event->writers_, {})) event->signal(writer);
    return nullptr;
  }

  // A socket can carry failure (no byte) as an eventfd cannot, and unlike a pipe it raises no
  // SIGPIPE, and ends even if a forked child holds a copy.
  void signal(const UniqueFd& writer) const {
    if (result_.ok()) send(writer.get(), "", 1, MSG_NOSIGNAL);
    shutdown(writer.get(), SHUT_RDWR);
  }

  Status check_process() const {
    if (getpid() == process_) return {};
    return error(Code::kFailed, "the execution was started before fork, and runs in the parent");
  }

  Work work_;
  const FenceKind kind_;
  const pid_t process_ = getpid();
  std::shared_ptr<BackgroundEvent> self_;
  pthread_t thread_{};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> done_ = false;
  Status result_;
  std::vector<UniqueFd> writers_;
  std::optional<UniqueFd> job_fence_;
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

Result<std::shared_ptr<Event>> start_in_background(Work work, FenceKind kind) {
  const auto event = std::make_shared<BackgroundEvent>(std::move(work), kind);
  LINNET_TRY(BackgroundEvent::start(event));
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
