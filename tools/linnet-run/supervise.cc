// SPDX-License-Identifier: Apache-2.0

#include "tools/linnet-run/supervise.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace linnet::run {
namespace {

[[noreturn]] void become(char** command, pid_t launcher) {
  // SIGKILL cannot be passed on in any other way.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) raise(SIGKILL);
  execvp(*command, command);
  const int cause = errno;
  std::fprintf(stderr, "linnet-run: cannot run %s: %s\n", printable(*command).c_str(),
               std::strerror(cause));
  _exit(cause == ENOENT ? kExitNotFound : kExitCannotRun);
}

}  // namespace

Result<int> supervise(char** command) {
  sigset_t all, inherited_mask;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited_mask);
  const sighandler_t inherited_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t launcher = getpid(), child = fork();
  LINNET_CHECK(child >= 0, "cannot fork: ", std::strerror(errno));
  if (child == 0) {
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    become(command, launcher);
  }
  for (;;) {
    siginfo_t signal{};
    if (sigwaitinfo(&all, &signal) < 0) continue;
    // The terminal's signals go to the whole process group, so the command has them already.
    const bool is_from_a_process = signal.si_code <= SI_USER && signal.si_pid != child;
    if (signal.si_signo != SIGCHLD && is_from_a_process) kill(child, signal.si_signo);
    int status = 0;
    if (waitpid(child, &status, WNOHANG | WUNTRACED) != child) continue;
    if (!WIFSTOPPED(status)) return status;
    raise(SIGSTOP);  // For job control: the shell waits on this process, not the child.
    kill(child, SIGCONT);
  }
}

void end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    const int number = WTERMSIG(wait_status);
    std::signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    raise(number);
    _exit(128 + number);  // A container's first process cannot signal itself.
  }
  _exit(WEXITSTATUS(wait_status));
}

}  // namespace linnet::run
