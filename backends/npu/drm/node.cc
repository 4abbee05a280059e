// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/drm/node.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <xf86drm.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <set>
#include <system_error>

#include "runtime/base/log.h"

namespace linnet::drm {
namespace {

struct NodeClass {
  const char* folder;
  const char* prefix;
  const char* sysfs_folder;
};

constexpr NodeClass kAccelerators{"/dev/accel", "accel", "/sys/class/accel"};
constexpr NodeClass kRenderNodes{"/dev/dri", "renderD", "/sys/class/drm"};

// Needs no lock: backends look for their nodes one after the other, while all_devices() is
// initialised.
void warn_once(const std::string& path, int problem, const std::string& advice = "") {
  static std::string last_warned;
  if (std::exchange(last_warned, path) == path) return;
  log(LogLevel::kWarning, cat("the NPU is not used: cannot open ", path, ": ",
                              std::generic_category().message(problem), advice));
}

using Folder = std::unique_ptr<DIR, int (*)(DIR*)>;

std::set<std::string> node_names(const NodeClass& kind) {
  std::set<std::string> names;
  const Folder folder(opendir(kind.folder), closedir);
  // When the process is out of descriptors, opendir fails with that error even if the folder does
  // not exist.
  if (const int problem = errno; !folder && problem != ENOENT && access(kind.folder, F_OK) == 0) {
    warn_once(kind.folder, problem);
  }
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (std::string_view(entry->d_name).starts_with(kind.prefix)) names.insert(entry->d_name);
  }
  return names;
}

struct Version {
  std::string name;
  std::array<int, 3> numbers = {};
};

// Empty on failure. drmGetVersion would crash on a driver that has no date or no description.
Version version_of(int fd) {
  char name[64];
  drm_version version{.name_len = sizeof name, .name = name};
  if (drmIoctl(fd, DRM_IOCTL_VERSION, &version) != 0) return {};
  return {{name, std::min<size_t>(version.name_len, sizeof name)},
          {version.version_major, version.version_minor, version.version_patchlevel}};
}

// Asks sysfs, which names the driver of most nodes and does not need the node to be opened.
bool belongs_to_another_driver(const NodeClass& kind, const std::string& name,
                               std::string_view driver) {
  char target[PATH_MAX];
  const std::string link = cat(kind.sysfs_folder, "/", name, "/device/driver");
  const ssize_t length = readlink(link.c_str(), target, sizeof target);
  return length > 0 && !std::string_view(target, length).ends_with(cat("/", driver));
}

std::set<std::string> render_node_names(std::string_view platform_driver) {
  std::set<std::string> names = node_names(kRenderNodes);
  std::erase_if(names, [&](const std::string& name) {
    return belongs_to_another_driver(kRenderNodes, name, platform_driver);
  });
  return names;
}

UniqueFd open_node(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

std::shared_ptr<const Node> open_first(const NodeClass& kind, const std::set<std::string>& names,
                                       std::string_view driver, std::string_view platform_driver) {
  for (const std::string& name : names) {
    std::string path = cat(kind.folder, "/", name);
    UniqueFd fd = open_node(path);
    if (fd.valid()) {
      if (version_of(fd.get()).name == driver) {
        return std::make_shared<Node>(std::move(fd), std::move(path));
      }
      continue;
    }
    const int problem = errno;
    if (belongs_to_another_driver(kind, name, platform_driver)) continue;
    warn_once(path, problem, problem == EACCES ? "; " + advice_on_access(path) : "");
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const Node> Node::find(std::string_view driver) {
  return open_first(kAccelerators, node_names(kAccelerators), driver, driver);
}

std::shared_ptr<const Node> Node::find_render_node(std::string_view driver,
                                                   std::string_view platform_driver) {
  return open_first(kRenderNodes, render_node_names(platform_driver), driver, platform_driver);
}

bool has_render_node(std::string_view platform_driver) {
  return !render_node_names(platform_driver).empty();
}

std::array<int, 3> Node::driver_version() const { return version_of(fd()).numbers; }

std::shared_ptr<const Node> Node::open_again() const {
  UniqueFd fd = open_node(path_);
  return fd.valid() ? std::make_shared<Node>(std::move(fd), path_) : nullptr;
}

Status Node::call(unsigned long request, void* argument, std::string_view action,
                  int rejection) const {
  // Success need not be 0: in older `rocket` drivers a wait returns the time left.
  if (drmIoctl(fd(), request, argument) >= 0) return {};
  const int problem = errno;
  const Status status = failure(action, problem);
  return problem == rejection ? unsupported(status.message()) : status;
}

Status Node::failure(std::string_view action, int problem) const {
  const Code code = problem == ENOMEM                     ? Code::kOutOfMemory
                    : problem == ENODEV || problem == EIO ? Code::kDeviceUnavailable
                                                          : Code::kFailed;
  return error(code, path_, " cannot ", action, ": ", std::generic_category().message(problem));
}

// It reads uevent, since of_node leads into /sys/firmware, which containers hide.
std::vector<std::string> bound_devices(std::string_view driver) {
  constexpr std::string_view kKey = "\nOF_COMPATIBLE_0=";
  const std::string path = cat("/sys/bus/platform/drivers/", driver);
  const Folder folder(opendir(path.c_str()), closedir);
  std::vector<std::string> devices;
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const UniqueFd file(
        open(cat(path, "/", entry->d_name, "/uevent").c_str(), O_RDONLY | O_CLOEXEC));
    char page[4096];
    const ssize_t length = file.valid() ? read(file.get(), page, sizeof page) : 0;
    std::string_view text(page, std::max<ssize_t>(length, 0));
    const size_t start = text.find(kKey);
    if (start == std::string_view::npos) continue;
    text.remove_prefix(start + kKey.size());
    devices.emplace_back(text.substr(0, text.find('\n')));
  }
  return devices;
}

std::string advice_on_access(const std::string& path) {
  struct stat facts;
  if (stat(path.c_str(), &facts) != 0 || facts.st_gid == 0) {
    return "give it the group 'render' with a udev rule, and join that group";
  }
  char storage[16384];
  group entry;
  group* found = nullptr;
  getgrgid_r(facts.st_gid, &entry, storage, sizeof storage, &found);
  const std::string name = found != nullptr ? found->gr_name : std::to_string(facts.st_gid);
  return cat("join the group '", name, "' (sudo usermod -aG ", name, " $USER) and log in again");
}

int64_t wait_deadline() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  return std::chrono::nanoseconds(deadline.time_since_epoch()).count();
}

}  // namespace linnet::drm
