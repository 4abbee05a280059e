// SPDX-License-Identifier: Apache-2.0

// Stands in for the C library's functions, and hands the simulator the calls that concern its
// device.
#include <dirent.h>
#include <dlfcn.h>
#include <drm.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "runtime/base/unique_fd.h"
#include "tools/nn-sim/kernel.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim {
namespace {

constexpr std::string_view kAccelerators = "/dev/accel";
constexpr std::string_view kRenderNodes = "/dev/dri";
constexpr std::string_view kClassesFolder = "/sys/class/";
constexpr std::string_view kDriversFolder = "/sys/bus/platform/drivers/";
// A real NPU behind this driver would be found among the GPUs.
constexpr std::string_view kRknpuFolder = "/sys/bus/platform/drivers/RKNPU";
constexpr char kNowhere[] = "/proc/self/no such node";

// Until the program first touches the device, mmap and poll pass straight through.
std::atomic<bool> started = false;
// Set while the simulator runs, so that its own libc calls are not intercepted.
thread_local bool inside = false;

// Never destroyed, since a job may be running at exit. Null outside nn-sim.
Kernel* kernel() {
  static Kernel* const instance = []() -> Kernel* {
    const char* name = std::getenv(kNpuVariable);
    const char* release = std::getenv(kLinuxVariable);
    const auto version = parse_linux_version(release != nullptr ? release : kDefaultLinux);
    const char* driver = std::getenv(kDriverVariable);
    if (name == nullptr || !version.ok()) return nullptr;
    auto npu = make_npu(name, driver != nullptr ? driver : "", *version);
    if (!npu) return nullptr;
    pthread_atfork([] { kernel()->before_fork(); }, [] { kernel()->after_fork(false); },
                   [] { kernel()->after_fork(true); });
    started = true;
    return new Kernel(std::move(npu));
  }();
  return instance;
}

[[gnu::destructor]] void at_exit() { print_stats(); }

// Returns what a system call would, with errno set, or nothing if the call is not the simulator's.
template <typename Call>
std::optional<int> enter_kernel(Call call) {
  if (inside) return std::nullopt;
  const int saved_errno = errno;
  std::optional<int> result;
  inside = true;
  try {
    if (Kernel* instance = kernel()) result = call(*instance);
  } catch (const std::exception&) {
    result = -ENOMEM;
  }
  inside = false;
  const bool failed = result && *result < 0;
  errno = failed ? -*result : saved_errno;
  return failed ? -1 : result;
}

// The path of a real folder beside this library, which a program lists in place of a simulated one.
const char* stand_in_folder(std::string_view name) {
  Dl_info library{};
  dladdr(&started, &library);
  const std::string_view path = library.dli_fname;
  return strdup(cat(path.substr(0, path.rfind('/') + 1), name).c_str());
}

const char* folder_of_nodes() {
  static const char* const folder = stand_in_folder(kernel()->place().folder);
  return folder;
}

const char* folder_of_bound_devices() {
  static const char* const folder = stand_in_folder("bound");
  return folder;
}

bool starts_with(const char* path, std::string_view start) {
  return path != nullptr && std::strncmp(path, start.data(), start.size()) == 0;
}

// Whether the path equals the one that `name` builds from the simulated node's NodePlace.
template <typename Name>
bool is_path(const char* path, Name name) {
  return enter_kernel([&](Kernel& kernel) { return path == name(kernel.place()) ? 1 : 0; }) == 1;
}

// Whether the path is the driver's folder in sysfs, followed by `rest`.
bool is_in_driver_folder(const char* path, std::string_view rest) {
  return starts_with(path, kDriversFolder) && is_path(path, [&](const NodePlace& place) {
           return cat(kDriversFolder, place.platform_driver, rest);
         });
}

// Whether the path is the node's folder, followed by `rest`, or else by the node's name.
bool is_in_node_folder(const char* path, std::optional<std::string_view> rest = {}) {
  return (starts_with(path, kAccelerators) || starts_with(path, kRenderNodes)) &&
         is_path(path, [&](const NodePlace& place) {
           return cat("/dev/", place.folder, rest ? std::string(*rest) : cat("/", place.name));
         });
}

// Maps a simulated path to the real one that stands in for it, and hides the machine's own NPUs.
// Other paths are unchanged.
const char* redirect(const char* path) {
  if (is_in_driver_folder(path, "")) return folder_of_bound_devices();
  const bool is_node = is_in_node_folder(path);
  const bool is_ours = is_node || is_in_node_folder(path, "") || is_in_node_folder(path, "/");
  const bool is_hidden = starts_with(path, kRknpuFolder) ||
                         (starts_with(path, kAccelerators) &&
                          (path[kAccelerators.size()] == '/' || path == kAccelerators));
  if (!is_ours && !is_hidden) return path;
  const auto present = enter_kernel([](Kernel& kernel) { return kernel.has_device() ? 1 : 0; });
  if (!present) return path;
  if (!is_ours || *present != 1) return kNowhere;
  return is_node ? "/dev/null" : folder_of_nodes();
}

template <typename Open>
int open_path(const char* path, int flags, Open open_next) {
  if (is_in_node_folder(path)) {
    if (const auto result = enter_kernel([&](Kernel& k) { return k.open(flags); })) return *result;
  }
  if (is_in_driver_folder(path, "/npu/uevent")) {
    if (const auto result = enter_kernel([](Kernel& k) { return k.open_uevent(); })) return *result;
  }
  return open_next(redirect(path));
}

std::optional<int> read_driver_link(const char* path, char* target, size_t size) {
  const auto link_of = [](const NodePlace& place) {
    return cat(kClassesFolder, place.sysfs_class, "/", place.name, "/device/driver");
  };
  if (!starts_with(path, kClassesFolder) || !is_path(path, link_of)) return std::nullopt;
  return enter_kernel([&](Kernel& kernel) {
    return static_cast<int>(
        cat("../../../bus/platform/drivers/", kernel.place().platform_driver).copy(target, size));
  });
}

std::optional<int> simulate_ioctl(int descriptor, uint32_t request, void* argument) {
  const unsigned type = _IOC_TYPE(request);
  if (type != DRM_IOCTL_BASE && type != DMA_BUF_BASE && type != SYNC_IOC_MAGIC) return std::nullopt;
  return enter_kernel([&](Kernel& kernel) { return kernel.ioctl(descriptor, request, argument); });
}

template <typename Map>
void* map_file(size_t size, int descriptor, int64_t offset, Map map_next) {
  if (descriptor < 0 || !started) return map_next(descriptor, offset);
  const auto buffer =
      enter_kernel([&](Kernel& k) { return k.descriptor_to_map(descriptor, offset, size); });
  if (!buffer) return map_next(descriptor, offset);
  if (*buffer < 0) return MAP_FAILED;
  void* mapping = map_next(*buffer, 0);
  close(*buffer);
  return mapping;
}

// Polls a sync_file in place of each busy dma-buf: the memfd that stands in for a dma-buf would
// always be ready.
template <typename Poll>
int poll_files(pollfd* entries, nfds_t count, Poll poll_next) {
  if (!started) return poll_next();
  std::vector<std::pair<pollfd*, pollfd>> replaced;
  for (pollfd& entry : std::span(entries, count)) {
    const bool for_writing = (entry.events & (POLLIN | POLLOUT)) == POLLOUT;
    const auto fence =
        enter_kernel([&](Kernel& k) { return k.descriptor_to_poll(entry.fd, for_writing); });
    if (fence.value_or(-1) < 0) continue;
    replaced.emplace_back(&entry, entry);
    entry = {*fence, POLLIN, 0};
  }
  const int result = poll_next();
  for (auto [entry, original] : replaced) {
    close(entry->fd);
    original.revents = entry->revents != 0 ? original.events & (POLLIN | POLLOUT) : 0;
    *entry = original;
  }
  return result;
}

// As poll_files, for select. Fails with ENOMEM if a sync_file's descriptor is too high for an
// fd_set.
template <typename Select>
int select_files(int count, fd_set* readable, fd_set* writable, Select select_next) {
  if (!started) return select_next(count, readable);
  struct Awaited {
    int dma_buf;
    fd_set* set;
    UniqueFd fence;
  };
  fd_set only_fences{};
  fd_set* const with_fences = readable != nullptr ? readable : &only_fences;
  std::vector<Awaited> awaited;
  for (fd_set* set : {readable, writable}) {
    for (int descriptor = 0; set != nullptr && descriptor < std::min(count, FD_SETSIZE);
         ++descriptor) {
      if (!FD_ISSET(descriptor, set)) continue;
      const auto fence = enter_kernel(
          [&](Kernel& k) { return k.descriptor_to_poll(descriptor, set == writable); });
      if (fence.value_or(-1) >= 0) awaited.push_back({descriptor, set, UniqueFd(*fence)});
    }
  }
  if (awaited.empty()) return select_next(count, readable);
  for (const auto& [dma_buf, set, fence] : awaited) {
    if (fence.get() >= FD_SETSIZE) return errno = ENOMEM, -1;
    FD_CLR(dma_buf, set);
    FD_SET(fence.get(), with_fences);
    count = std::max(count, fence.get() + 1);
  }
  const int result = select_next(count, with_fences);
  for (const auto& [dma_buf, set, fence] : awaited) {
    if (FD_ISSET(fence.get(), with_fences)) FD_SET(dma_buf, set);
    FD_CLR(fence.get(), with_fences);
  }
  return result;
}

}  // namespace

// Defines the exported function `name`, whatever the C library's headers have renamed it to.
#define INTERPOSE(result, name, ...)                                               \
  [[gnu::visibility("default")]] result interposed_##name(__VA_ARGS__) asm(#name); \
  result interposed_##name(__VA_ARGS__)

// The function that the program would have called without us.
#define NEXT(name)                                                  \
  [] {                                                              \
    static void* const address = dlsym(RTLD_NEXT, #name);           \
    return reinterpret_cast<decltype(&interposed_##name)>(address); \
  }()

// The optional last argument. Where the caller gave none, the value is passed on and never used.
#define LAST_ARGUMENT(type, variable, previous)  \
  va_list arguments;                             \
  va_start(arguments, previous);                 \
  const auto variable = va_arg(arguments, type); \
  va_end(arguments)

#define INTERPOSE_OPEN(suffix)                                                                   \
  INTERPOSE(int, open##suffix, const char* path, int flags, ...) {                               \
    LAST_ARGUMENT(mode_t, mode, flags);                                                          \
    return open_path(path, flags, [&](auto to) { return NEXT(open##suffix)(to, flags, mode); }); \
  }                                                                                              \
  INTERPOSE(int, openat##suffix, int folder, const char* path, int flags, ...) {                 \
    LAST_ARGUMENT(mode_t, mode, flags);                                                          \
    return open_path(path, flags,                                                                \
                     [&](auto to) { return NEXT(openat##suffix)(folder, to, flags, mode); });    \
  }                                                                                              \
  INTERPOSE(int, __open##suffix##_2, const char* path, int flags) {                              \
    return open_path(path, flags, [&](auto to) { return NEXT(__open##suffix##_2)(to, flags); }); \
  }                                                                                              \
  INTERPOSE(int, __openat##suffix##_2, int folder, const char* path, int flags) {                \
    return open_path(path, flags,                                                                \
                     [&](auto to) { return NEXT(__openat##suffix##_2)(folder, to, flags); });    \
  }

#define INTERPOSE_STAT(suffix)                                                          \
  INTERPOSE(int, stat##suffix, const char* path, void* out) {                           \
    return NEXT(stat##suffix)(redirect(path), out);                                     \
  }                                                                                     \
  INTERPOSE(int, lstat##suffix, const char* path, void* out) {                          \
    return NEXT(lstat##suffix)(redirect(path), out);                                    \
  }                                                                                     \
  INTERPOSE(int, fstatat##suffix, int folder, const char* path, void* out, int flags) { \
    return NEXT(fstatat##suffix)(folder, redirect(path), out, flags);                   \
  }

#define INTERPOSE_MMAP(name, Offset)                                                        \
  INTERPOSE(void*, name, void* address, size_t size, int access, int flags, int descriptor, \
            Offset offset) {                                                                \
    return map_file(size, descriptor, offset, [&](int file, int64_t start) {                \
      return NEXT(name)(address, size, access, flags, file, static_cast<Offset>(start));    \
    });                                                                                     \
  }

INTERPOSE_OPEN()
INTERPOSE_OPEN(64)
INTERPOSE_STAT()
INTERPOSE_STAT(64)
INTERPOSE_MMAP(mmap, long)
INTERPOSE_MMAP(mmap64, int64_t)

INTERPOSE(int, statx, int folder, const char* path, int flags, unsigned mask, void* out) {
  return NEXT(statx)(folder, redirect(path), flags, mask, out);
}

INTERPOSE(int, access, const char* path, int mode) { return NEXT(access)(redirect(path), mode); }

INTERPOSE(int, faccessat, int folder, const char* path, int mode, int flags) {
  return NEXT(faccessat)(folder, redirect(path), mode, flags);
}

INTERPOSE(ssize_t, getxattr, const char* path, const char* name, void* out, size_t size) {
  return NEXT(getxattr)(redirect(path), name, out, size);
}

INTERPOSE(ssize_t, lgetxattr, const char* path, const char* name, void* out, size_t size) {
  return NEXT(lgetxattr)(redirect(path), name, out, size);
}

INTERPOSE(ssize_t, readlink, const char* path, char* target, size_t size) {
  const auto length = read_driver_link(path, target, size);
  return length ? *length : NEXT(readlink)(redirect(path), target, size);
}

INTERPOSE(DIR*, opendir, const char* path) { return NEXT(opendir)(redirect(path)); }

INTERPOSE(int, ioctl, int descriptor, unsigned long request, ...) {
  LAST_ARGUMENT(void*, argument, request);
  const auto result = simulate_ioctl(descriptor, static_cast<uint32_t>(request), argument);
  return result ? *result : NEXT(ioctl)(descriptor, request, argument);
}

INTERPOSE(int, poll, pollfd* entries, nfds_t count, int timeout) {
  return poll_files(entries, count, [&] { return NEXT(poll)(entries, count, timeout); });
}

INTERPOSE(int, ppoll, pollfd* entries, nfds_t count, const void* timeout, const void* signals) {
  return poll_files(entries, count, [&] { return NEXT(ppoll)(entries, count, timeout, signals); });
}

INTERPOSE(int, select, int count, fd_set* in, fd_set* out, fd_set* errors, void* timeout) {
  return select_files(count, in, out, [&](int all, fd_set* readable) {
    return NEXT(select)(all, readable, out, errors, timeout);
  });
}

INTERPOSE(int, pselect, int count, fd_set* in, fd_set* out, fd_set* errors, const void* timeout,
          const void* signals) {
  return select_files(count, in, out, [&](int all, fd_set* readable) {
    return NEXT(pselect)(all, readable, out, errors, timeout, signals);
  });
}

}  // namespace linnet::sim
