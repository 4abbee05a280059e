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

constexpr char kFolder[] = "/dev/accel";

// Backends look for their nodes one after the other, while all_devices() is initialised.
void warn_once(const std::string& path, int problem, const std::string& advice = "") {
  static std::string last_warned;
  if (std::exchange(last_warned, path) == path) return;
  log(LogLevel::kWarning, cat("the NPU is not used: cannot open ", path, ": ",
                              std::generic_category().message(problem), advice));
}

using Folder = std::unique_ptr<DIR, int (*)(DIR*)>;

std::set<std::string> node_names() {
  std::set<std::string> names;
  const Folder folder(opendir(kFolder), closedir);
  // Without descriptors, opendir fails even if there is no such folder.
  if (const int problem = errno; !folder && problem != ENOENT && access(kFolder, F_OK) == 0) {
    warn_once(kFolder, problem);
  }
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (std::string_view(entry->d_name).starts_with("accel")) names.insert(entry->d_name);
  }
  return names;
}

bool is_driven_by(int fd, std::string_view driver) {
  const std::unique_ptr<drmVersion, void (*)(drmVersion*)> version(drmGetVersion(fd),
                                                                   drmFreeVersion);
  return version && version->name != nullptr && version->name == driver;
}

// A node that cannot be opened cannot be asked, but sysfs knows the driver of most.
bool belongs_to_another_driver(const std::string& name, std::string_view driver) {
  char target[PATH_MAX];
  const std::string link = cat("/sys/class/accel/", name, "/device/driver");
  const ssize_t length = readlink(link.c_str(), target, sizeof target);
  return length > 0 && !std::string_view(target, length).ends_with(cat("/", driver));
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

}  // namespace

std::shared_ptr<const Node> Node::find(std::string_view driver) {
  for (const std::string& name : node_names()) {
    std::string path = cat(kFolder, "/", name);
    UniqueFd fd(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (fd.valid()) {
      if (is_driven_by(fd.get(), driver)) {
        return std::make_shared<Node>(std::move(fd), std::move(path));
      }
      continue;
    }
    const int problem = errno;
    if (belongs_to_another_driver(name, driver)) continue;
    warn_once(path, problem, problem == EACCES ? "; " + advice_on_access(path) : "");
  }
  return nullptr;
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

int64_t wait_deadline() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  return std::chrono::nanoseconds(deadline.time_since_epoch()).count();
}

}  // namespace linnet::drm
