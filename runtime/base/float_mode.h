// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cfenv>
#include <cstdint>

namespace linnet {

// While it lives, this thread rounds to nearest, keeps denormals and traps nothing, whatever the
// host has chosen. Each C entry point holds one, and our threads inherit that mode.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : control_(read_control()) {
    if (differs()) [[unlikely]]
      enter();
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs()) [[unlikely]]
      leave();
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kDefault = 0x1f80;
  static constexpr uint64_t kFlags = 0x3f;
  static constexpr uint64_t kFlushing = 0x8040;
  static uint64_t read_control() { return __builtin_ia32_stmxcsr(); }
  static void write_control(uint64_t value) { __builtin_ia32_ldmxcsr(value); }
#elif defined(__aarch64__)
  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kFlags = 0;
  static constexpr uint64_t kFlushing = 1 << 24;
  static uint64_t read_control() {
    uint64_t value;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write_control(uint64_t value) { asm volatile("msr fpcr, %0" : : "r"(value)); }
#else
  // With no quick way to tell, the mode always counts as different.
  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kFlags = 0;
  static constexpr uint64_t kFlushing = 0;
  static uint64_t read_control() { return 1; }
  static void write_control(uint64_t /*value*/) {}
#endif

  bool differs() const { return (control_ & ~kFlags) != kDefault; }
  // TFLite turns on flush-to-zero around every run, so that case only writes the control register.
  // Any other takes the slow <cfenv> calls, which also reset the x87 unit that libm and printf use.
  bool only_flushes() const { return (control_ & ~kFlags & ~kFlushing) == kDefault; }

  [[gnu::noinline]] void enter() {
    if (!only_flushes()) {
      std::fegetenv(&environment_);
      std::fesetenv(FE_DFL_ENV);
    }
    write_control(kDefault | (control_ & kFlags));
  }
  [[gnu::noinline]] void leave() const {
    if (!only_flushes()) std::fesetenv(&environment_);
    write_control(control_);
  }

  uint64_t control_;
  std::fenv_t environment_;
};

}  // namespace linnet
