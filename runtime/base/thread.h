// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <pthread.h>

#include <csignal>

namespace linnet {

// As pthread_create, with every signal blocked: the host's signals must go to the host's threads.
inline int start_thread(pthread_t& thread, void* (*function)(void*), void* argument) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const int problem = pthread_create(&thread, nullptr, function, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return problem;
}

}  // namespace linnet
