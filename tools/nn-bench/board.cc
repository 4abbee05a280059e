// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/board.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "backends/npu/drm/node.h"
#include "runtime/device/memory.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

namespace fs = std::filesystem;

struct Driver {
  const char* soc;
  // The `compatible` strings of the device tree's root, and of the node that the driver binds to.
  const char* soc_compatible;
  const char* compatible;
  // The driver's name in sysfs, its module, and its Kconfig option.
  const char* name;
  const char* module;
  const char* option;
  // The first mainline release that has the driver, and whose device tree has the node. Null for a
  // vendor's driver.
  const char* since;
  const char* node_since;
};

// A SoC's mainline driver comes first.
constexpr Driver kDrivers[] = {
    {"i.MX 93", "fsl,imx93", "arm,ethos-u65", "ethosu", "ethosu", "CONFIG_DRM_ACCEL_ARM_ETHOSU",
     "6.19", "7.1"},
    {"RK3588", "rockchip,rk3588", "rockchip,rk3588-rknn-core", "rocket", "rocket",
     "CONFIG_DRM_ACCEL_ROCKET", "6.18", "6.18"},
    {"RK3588", "rockchip,rk3588", "rockchip,rk3588-rknpu", "RKNPU", "rknpu",
     "CONFIG_ROCKCHIP_RKNPU", nullptr, nullptr},
};
// NXP's driver is called ethosu too, but works through the Cortex-M33 and has other ioctls.
constexpr std::string_view kNxpCompatible = "arm,ethosu";

// The size of the test allocation. A MobileNet's weights and tensors fit in it.
constexpr int32_t kProbeBytes = 8 << 20;

// Reads to the end, since the files of /proc and /sys do not report their true size.
std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of(std::string_view("\n\0", 2))));
}

std::vector<std::string> strings_of(const fs::path& property) {
  std::vector<std::string> strings = split(contents_of(property), '\0');
  std::erase(strings, "");
  return strings;
}

// The rest of the line that starts with `key`.
std::string value_of(const std::string& text, const std::string& key) {
  const size_t start = ("\n" + text).find("\n" + key);
  return start == std::string::npos ? "" : first_line(text.substr(start + key.size()));
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  return paths;
}

bool is_there(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

const Driver* driver_for(std::string_view compatible) {
  const Driver* found = std::ranges::find(kDrivers, compatible, &Driver::compatible);
  return found != std::end(kDrivers) ? found : nullptr;
}

bool is_npu(std::string_view compatible) {
  return compatible == kNxpCompatible || driver_for(compatible) != nullptr;
}

// Finds the enabled NPU nodes among the platform devices, which containers show even though they
// hide the device tree.
void add_devices(Board& board) {
  for (const fs::path& device : entries_of(board.root + "/sys/bus/platform/devices")) {
    const std::string uevent = contents_of(device / "uevent");
    for (const std::string& line : split(uevent, '\n')) {
      const std::string compatible = line.substr(line.find('=') + 1);
      if (!line.starts_with("OF_COMPATIBLE_") || !is_npu(compatible)) continue;
      board.npu_nodes.push_back({device.filename(), compatible, true, value_of(uevent, "DRIVER=")});
    }
  }
}

void add_disabled_nodes(const fs::path& node, Board& board) {
  for (const std::string& compatible : strings_of(node / "compatible")) {
    if (is_npu(compatible)) board.npu_nodes.push_back({node.filename(), compatible});
  }
  for (const fs::path& child : entries_of(node)) {
    std::error_code unused;
    if (fs::is_directory(fs::symlink_status(child, unused))) add_disabled_nodes(child, board);
  }
}

// The driver that matches the NPU's node, or else the SoC's mainline driver. Null for other SoCs.
const Driver* expected_driver(const Board& board) {
  for (const NpuNode& node : board.npu_nodes) {
    if (const Driver* driver = driver_for(node.compatible)) return driver;
  }
  const Driver* found = std::ranges::find_if(kDrivers, [&](const Driver& driver) {
    return std::ranges::any_of(board.compatible, [&](const std::string& each) {
      return each == driver.soc_compatible || each == cat(driver.soc_compatible, "s");
    });
  });
  return found != std::end(kDrivers) ? found : nullptr;
}

bool is_loaded(const Board& board, const Driver& driver) {
  return is_there(cat(board.root, "/sys/bus/platform/drivers/", driver.name));
}

std::string missing_driver(const Board& board, const Driver& driver) {
  for (const Driver& other : kDrivers) {
    if (std::string_view(other.soc) != driver.soc || !is_loaded(board, other)) continue;
    return cat("The kernel has the driver ", other.module,
               ", but the device tree describes the NPU for ", driver.module,
               ". Boot with the device tree that belongs to this kernel.");
  }
  const std::string modules =
      contents_of(cat(board.root, "/lib/modules/", board.kernel, "/modules.dep"));
  if (modules.find(cat("/", driver.module, ".ko")) != std::string::npos) {
    return cat("The kernel's driver is not loaded: sudo modprobe ", driver.module);
  }
  if (driver.since != nullptr && strverscmp(board.kernel.c_str(), driver.since) < 0) {
    return cat("The kernel, Linux ", board.kernel, ", is too old: the driver ", driver.module,
               " came with ", driver.since, ".");
  }
  return cat("The kernel lacks the driver ", driver.module, ". Use one built with ", driver.option,
             ".");
}

// The device files in /dev that the driver should have made.
std::vector<std::string> device_files(const Board& board, const Driver& driver) {
  const bool is_accel = driver.since != nullptr;
  std::vector<std::string> paths;
  for (const fs::path& entry :
       entries_of(board.root + (is_accel ? "/sys/class/accel" : "/sys/class/drm"))) {
    const std::string name = entry.filename();
    std::error_code unused;
    const std::string bound = fs::read_symlink(entry / "device/driver", unused).filename();
    // `rocket` attaches its accel node to a device that it creates, to which no driver is bound.
    if (is_accel ? bound.empty() || bound == driver.name
                 : name.starts_with("renderD") && bound == driver.name) {
      paths.push_back((is_accel ? "/dev/accel/" : "/dev/dri/") + name);
    }
  }
  return paths;
}

std::string unusable_file(const Board& board, const Driver& driver) {
  const std::vector<std::string> paths = device_files(board, driver);
  if (paths.empty()) {
    return cat(
        "The kernel's driver ", driver.module, " has made no DRM node. ",
        driver.since == nullptr
            ? "/dev/rknpu is not supported: use a kernel built with CONFIG_ROCKCHIP_RKNPU_DRM_GEM."
            : "dmesg may say why.");
  }
  for (const std::string& path : paths) {
    const std::string file = board.root + path;
    if (!is_there(file)) return cat(path, " is missing. A container needs --device ", path, ".");
    if (access(file.c_str(), R_OK | W_OK) != 0) {
      return cat("You may not open ", path, ": ", drm::advice_on_access(file), ".");
    }
  }
  return cat("The driver ", driver.module,
             " is ready, but Linnet did not take it. Its warning says why.");
}

// Checks the device tree, the kernel's driver and the device files, and explains what is missing.
std::vector<std::string> why_no_device(const Board& board) {
  const std::vector<NpuNode>& nodes = board.npu_nodes;
  if (std::ranges::count(nodes, kNxpCompatible, &NpuNode::compatible) > 0) {
    return {
        cat("The device tree is that of NXP's own kernel, whose driver is not supported. Use "
            "mainline Linux ",
            kDrivers[0].node_since, " or later, with its device tree.")};
  }
  const Driver* driver = expected_driver(board);
  if (driver == nullptr) return {};
  std::vector<std::string> problems;
  if (nodes.empty()) {
    problems.push_back(cat("The device tree has no node for the ", driver->soc,
                           "'s NPU. Mainline Linux has one since ", driver->node_since, "."));
    const auto is_ready = [&](const Driver& each) {
      return std::string_view(each.soc) == driver->soc && is_loaded(board, each);
    };
    if (std::ranges::any_of(kDrivers, is_ready)) return problems;
  } else if (!nodes[0].is_enabled) {
    problems.push_back(cat("The device tree disables the NPU. Enable ", nodes[0].name,
                           " and what it depends on, in the board's tree or an overlay."));
  }
  if (std::ranges::count(nodes, driver->name, &NpuNode::driver) > 0) {
    problems.push_back(unusable_file(board, *driver));
  } else if (!is_loaded(board, *driver)) {
    problems.push_back(missing_driver(board, *driver));
  } else if (problems.empty()) {
    problems.push_back(cat("The kernel's driver ", driver->module, " did not bind to ",
                           nodes[0].name,
                           ". dmesg and /sys/kernel/debug/devices_deferred may say why."));
  }
  return problems;
}

std::string lack_of_memory(const Board& board) {
  const std::string pool = board.contiguous_bytes > 0
                               ? cat(board.free_contiguous_bytes >> 20, " of ",
                                     board.contiguous_bytes >> 20, " MiB are free")
                               : "the kernel has set none aside";
  return cat("Contiguous memory is short: ", pool, ". Boot with cma=256M.");
}

}  // namespace

Board read_board(const std::string& root) {
  const fs::path tree = root + "/sys/firmware/devicetree/base";
  const std::string memory = contents_of(root + "/proc/meminfo");
  const auto bytes = [&](const std::string& key) -> int64_t {
    int32_t kilobytes = 0;
    return std::istringstream(value_of(memory, key)) >> kilobytes ? int64_t{kilobytes} * 1024 : -1;
  };
  Board board{root,
              first_line(contents_of(tree / "model")),
              strings_of(tree / "compatible"),
              first_line(contents_of(root + "/proc/sys/kernel/osrelease")),
              bytes("MemTotal:"),
              bytes("CmaTotal:"),
              bytes("CmaFree:")};
  add_devices(board);
  if (board.npu_nodes.empty()) add_disabled_nodes(tree, board);
  return board;
}

const Device* find_npu() {
  const auto found = std::ranges::find_if(all_devices(), [](const Device* device) {
    return dynamic_cast<const MemoryDevice*>(device) != nullptr;
  });
  return found != all_devices().end() ? *found : nullptr;
}

std::vector<std::string> npu_problems(const Board& board) {
  if (const auto* npu = dynamic_cast<const MemoryDevice*>(find_npu())) {
    const Status status =
        npu->allocate({DType::kUInt8, {1, 512, 1024, kProbeBytes / 512 / 1024}}).status();
    if (status.ok()) return {};
    return {cat(status.message(), ".",
                status.code() == Code::kOutOfMemory ? " " + lack_of_memory(board) : "")};
  }
  std::vector<std::string> problems = why_no_device(board);
  // The i.MX 93's NPU has no IOMMU, so it will need contiguous memory once its driver works.
  if (expected_driver(board) == &kDrivers[0] && board.memory_bytes > 0 &&
      board.contiguous_bytes < 4 * int64_t{kProbeBytes}) {
    problems.push_back(lack_of_memory(board));
  }
  return problems;
}

}  // namespace linnet::bench
