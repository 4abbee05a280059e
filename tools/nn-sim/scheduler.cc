// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/scheduler.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

namespace linnet::sim {
namespace {

using Clock = std::chrono::steady_clock;

// After this long, both drivers reset the NPU.
constexpr std::chrono::milliseconds kJobTimeout{500};

// A sync_file is one end of a pair of datagram sockets: it has an identity, which an eventfd lacks,
// and reports no hang-up when the other end closes, which a pipe does.
void signal_and_close(int signalling_end) {
  send(signalling_end, "", 1, MSG_NOSIGNAL);
  close(signalling_end);
}

void execute(const Job& job, const JobFaults& faults) {
  if (faults.hung) return std::this_thread::sleep_for(kJobTimeout);
  const Status status = without_exceptions([&] { return job.run(faults); });
  if (!status.ok()) complain(status.message());
}

}  // namespace

void Scheduler::push(Job job, const JobFaults& faults) {
  if (queue_.empty()) start_thread();
  const Fence fence = ++submitted_;
  for (const auto& buffer : job.reads) buffer->last_user = fence;
  for (const auto& buffer : job.writes) buffer->last_user = buffer->last_writer = fence;
  queue_.push_back({std::move(job), faults});
}

// The thread lives only while there is work, and takes none of the program's signals.
void Scheduler::start_thread() {
  struct BlockedSignals {
    sigset_t all, previous;
    BlockedSignals() {
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
  } blocked;
  std::thread([this] { run_queue(); }).detach();
}

void Scheduler::run_queue() {
  std::unique_lock lock(lock_);
  while (!queue_.empty()) {
    const QueuedJob& next = queue_.front();
    lock.unlock();
    execute(next.job, next.faults);
    lock.lock();
    queue_.pop_front();
    ++finished_;
    std::erase_if(sync_files_, [&](const PendingSyncFile& file) {
      if (signalled(file.fence)) signal_and_close(file.signalling_end);
      return signalled(file.fence);
    });
    progress_.notify_all();
  }
}

int Scheduler::wait(Fence fence, int64_t deadline_ns) {
  const Clock::time_point deadline{std::chrono::nanoseconds(deadline_ns)};
  if (!signalled(fence) && deadline <= Clock::now()) return -EBUSY;
  while (!signalled(fence)) {
    if (!queue_.front().faults.hung) {
      progress_.wait(lock_);
    } else if (Clock::now() < deadline) {
      progress_.wait_until(lock_, deadline);
    } else {
      return -ETIMEDOUT;
    }
  }
  return 0;
}

void Scheduler::wait(Fence fence) {
  progress_.wait(lock_, [&] { return signalled(fence); });
}

int Scheduler::create_sync_file(Fence fence) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) != 0) return -errno;
  if (signalled(fence)) {
    signal_and_close(ends[1]);
  } else {
    sync_files_.push_back({fence, file_id(ends[0], S_IFSOCK), ends[1]});
  }
  return ends[0];
}

Fence Scheduler::fence_of(int sync_file) const {
  const FileId id = file_id(sync_file, S_IFSOCK);
  for (const PendingSyncFile& file : sync_files_) {
    if (file.id == id) return file.fence;
  }
  return 0;
}

bool Scheduler::is_sync_file(int descriptor) {
  int type = 0;
  socklen_t size = sizeof type;
  return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_DGRAM;
}

}  // namespace linnet::sim
