// SPDX-License-Identifier: Apache-2.0

// What --stats counts in each process. Any thread may add to it.
#pragma once

#include <cstdint>

namespace linnet::sim {

// What some commands ask of an NPU. Traffic is in bytes.
struct Work {
  int64_t tasks = 0;  // Passes through the NPU's pipeline.
  int64_t dram_read = 0;
  int64_t dram_written = 0;
  int64_t sram_read = 0;
  int64_t sram_written = 0;
  int64_t cycles = 0;  // An estimate.

  Work& operator+=(const Work& other);
};

// An NPU's model calls this for the commands that it executes.
void count_work(const Work& work);
// An NPU with several cores calls this for each that gets a share of a job.
void count_job_on_core(int core);
// The simulated kernel calls these.
void count_job();
void count_ioctl();
void reset_stats();

// Writes one line to standard error, under --stats and if the process has made an ioctl.
void print_stats();

}  // namespace linnet::sim
