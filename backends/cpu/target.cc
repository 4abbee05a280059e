// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/target.h"

#include <unistd.h>

#include <algorithm>

#include "runtime/base/buffer.h"
#include "runtime/base/cores.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#define LINNET_DECLARE_KERNELS(isa) \
  namespace isa {                   \
  extern const Kernels kernels;     \
  }

namespace linnet::cpu {

LINNET_DECLARE_KERNELS(generic)
LINNET_DECLARE_KERNELS(avx2)
LINNET_DECLARE_KERNELS(avxvnni)
LINNET_DECLARE_KERNELS(avx512)
LINNET_DECLARE_KERNELS(avx512vnni)
LINNET_DECLARE_KERNELS(avx512vnni256)
LINNET_DECLARE_KERNELS(neon)
LINNET_DECLARE_KERNELS(neondot)
LINNET_DECLARE_KERNELS(neondotwide)
LINNET_DECLARE_KERNELS(neoni8mm)

namespace {

struct Isa {
  const char* name;
  bool (*is_available)();
  const Kernels* kernels;
  const Kernels* narrow_kernels = nullptr;
};

#ifdef __x86_64__
// Every processor with AVX2 and FMA also has F16C and BMI2, which the kernels use.
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

[[maybe_unused]] bool has_avxvnni() {
  // In a virtual machine each CPUID is a trip to the hypervisor.
  static const bool listed = [] {
    unsigned eax = 0;
    unsigned other = 0;
    return __get_cpuid_count(7, 1, &eax, &other, &other, &other) != 0 && (eax & 1U << 4) != 0;
  }();
  return has_avx2() && listed;
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

[[maybe_unused]] bool has_avx512vnni() {
  return has_avx512() && __builtin_cpu_supports("avx512vnni");
}

// Zen 4 runs a 512-bit operation as two halves, so a narrow one takes half the time.
double narrow_cost() { return __builtin_cpu_is("amdfam19h") ? 0.52 : 0.8; }
#else
double narrow_cost() { return 1; }
#endif

#ifdef __aarch64__
bool has_float16() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0; }
bool has_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_dot_out_of_order() {
  return has_dot() && !Cores::of_this_machine().slowest_for(1).is_in_order;
}
bool has_i8mm() {
  constexpr unsigned long kI8mm = 1 << 13;  // HWCAP2_I8MM, which glibc 2.28 lacks.
  return has_dot() && (getauxval(AT_HWCAP2) & kI8mm) != 0;
}
#else
bool has_float16() { return false; }
#endif

// From the lowest to the highest.
constexpr Isa kIsas[] = {
    {"generic", [] { return true; }, &generic::kernels},
#ifdef __x86_64__
    {"avx2", has_avx2, &avx2::kernels},
#ifndef LINNET_UP_TO_AVX2
    {"avxvnni", has_avxvnni, &avxvnni::kernels},
    {"avx512", has_avx512, &avx512::kernels, &avx2::kernels},
    {"avx512vnni", has_avx512vnni, &avx512vnni::kernels, &avx512vnni256::kernels},
#endif
#elif defined(__aarch64__)
    {"neon", [] { return (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0; }, &neon::kernels},
    {"neondot", has_dot, &neondot::kernels},
    {"neondotwide", has_dot_out_of_order, &neondotwide::kernels},
    {"neoni8mm", has_i8mm, &neoni8mm::kernels},
#endif
};

}  // namespace

size_t cache_bytes_of(const CoreKind& core) {
  if (core.cache_bytes != 0) return core.cache_bytes;
  // Without sysfs, as in some containers, x86 still reports the size through CPUID.
  static const long asked = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return std::max<long>(asked, kUsualCacheBytes);
}

const Kernels& Target::kernels_for(int64_t channels) const {
  if (narrow_kernels == nullptr) return *kernels;
  const double narrow =
      narrow_cost * static_cast<double>(divide_up(channels, narrow_kernels->lanes));
  return narrow < 0.9 * static_cast<double>(divide_up(channels, kernels->lanes)) ? *narrow_kernels
                                                                                 : *kernels;
}

Result<Target> select_target(std::string_view limit, bool is_relaxed) {
  const Isa* isa = std::end(kIsas) - 1;
  if (!limit.empty()) {
    isa = std::find_if(kIsas, std::end(kIsas), [&](const Isa& one) { return limit == one.name; });
  }
  if (isa == std::end(kIsas)) {
    std::string names;
    for (const Isa& one : kIsas) names += cat(names.empty() ? "" : ", ", one.name);
    return invalid("LINNET_ISA: '", limit, "' is not one of ", names);
  }
  while (!isa->is_available()) --isa;
  const size_t l2_bytes = cache_bytes_of(Cores::of_this_machine().slowest_for(1));
  return Target{isa->name,     isa->kernels, isa->narrow_kernels,
                narrow_cost(), l2_bytes,     is_relaxed && has_float16()};
}

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : kIsas) {
    if (isa.is_available()) names.emplace_back(isa.name);
  }
  return names;
}

}  // namespace linnet::cpu
