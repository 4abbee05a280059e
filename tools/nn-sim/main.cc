// SPDX-License-Identifier: Apache-2.0

// Replaces itself with the command, after arranging for the simulator to be preloaded into it.
#include <getopt.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "tools/nn-sim/options.h"

namespace linnet::sim {
namespace {

namespace fs = std::filesystem;

// The same exit statuses as env(1).
constexpr int kExitOwnFailure = 125;
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

constexpr char kUsage[] = R"(usage: nn-sim [OPTION...] NPU COMMAND...

Runs COMMAND with a simulated NPU. NPU is one of: %s.

  --strict         abort the process whose job the simulator refuses
  --driver NAME    for the RK3588: rocket, the default, or Rockchip's rknpu
  --linux VERSION  act as the driver of that release; by default %s
  --sram BYTES     give the Ethos-U65 this much SRAM, such as 384K
  --stats          at exit, print each process's ioctls, jobs, tasks, traffic
                   and estimated cycles
  --fault FAULT    inject a fault; may be repeated
  --help, --version

FAULT is one of these. It strikes always, or with @N the Nth time, with @N- from
then on, and with @N-M until the Mth.

  deny               the device may not be opened
  allocate           a buffer cannot be allocated
  refuse             the driver refuses a job
  hang               a job writes nothing, and is stopped after 500 ms
  wrong[=OPERATION]  a job's results are wrong; OPERATION limits that to
                     convolution, depthwise, pool, elementwise or table,
                     or on the RK3588 to fused, chained or multicore tasks
  vanish             the device disappears when a job is submitted
  reject[=OPERATION] the Ethos-U's driver rejects a command stream
  other-chip         the driver is bound to an Ethos-U55 or an RK3576, always
)";

std::string npu_names() {
  std::string names;
  for (const std::string_view name : kNpuNames) names += cat(names.empty() ? "" : ", ", name);
  return names;
}

void prepend(const char* variable, const std::string& value) {
  const char* old = std::getenv(variable);
  setenv(variable, (old != nullptr && *old != '\0' ? cat(value, ":", old) : value).c_str(), 1);
}

Status preload_simulator() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  fs::path library = folder / NN_SIM_LIBRARY;
  if (!fs::exists(library)) {
    const fs::path installed = fs::path(NN_SIM_LIBRARY_DIR).lexically_relative(NN_SIM_PROGRAM_DIR);
    library = (folder / installed / NN_SIM_LIBRARY).lexically_normal();
  }
  const std::string path = library.string();
  LINNET_CHECK(fs::exists(library), printable(path), " is missing");
  LINNET_CHECK(path.find_first_of(":;") == std::string::npos, "cannot preload ", printable(path),
               ", since its path has a colon or semicolon");
  // LD_PRELOAD is split at spaces, but the search path is not.
  const bool has_space = path.find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path().string());
  prepend("LD_PRELOAD", has_space ? NN_SIM_LIBRARY : path);
  // AddressSanitizer otherwise insists on being the first library.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  return {};
}

// A simulated buffer takes a descriptor, which a real one does not.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Reads options up to the next positional argument. Faults are appended to `faults`, and other
// settings go into the environment.
Status read_options(int argc, char** argv, std::string& faults) {
  static constexpr option kOptions[] = {{"fault", required_argument, nullptr, 'f'},
                                        {"linux", required_argument, nullptr, 'l'},
                                        {"strict", no_argument, nullptr, 's'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {"version", no_argument, nullptr, 'v'},
                                        {"sram", required_argument, nullptr, 'm'},
                                        {"driver", required_argument, nullptr, 'd'},
                                        {"stats", no_argument, nullptr, 't'},
                                        {}};
  while (true) {
    const int position = optind;
    switch (getopt_long(argc, argv, "+:h", kOptions, nullptr)) {
      case -1:
        return {};
      case 'f':
        faults += cat(faults.empty() ? "" : ",", optarg);
        break;
      case 'l':
        setenv(kLinuxVariable, optarg, 1);
        break;
      case 's':
        setenv(kStrictVariable, "1", 1);
        break;
      case 'd':
        setenv(kDriverVariable, optarg, 1);
        break;
      case 't':
        setenv(kStatsVariable, "1", 1);
        break;
      case 'm':
        LINNET_TRY(parse_sram_size(optarg).status());
        setenv(kSramVariable, optarg, 1);
        break;
      case 'h':
        std::printf(kUsage, npu_names().c_str(), kDefaultLinux);
        std::exit(0);
      case 'v':
        std::puts("nn-sim " LINNET_VERSION);
        std::exit(0);
      case ':':
        return invalid(printable(argv[position]), " needs a value; see nn-sim --help");
      default:
        return invalid("unknown option ", printable(argv[position]), "; see nn-sim --help");
    }
  }
}

Status check_driver(std::string_view npu) {
  const char* chosen = std::getenv(kDriverVariable);
  if (chosen == nullptr) return {};
  const std::string_view driver = chosen;
  const bool fits = npu == "rk3588" ? driver == "rocket" || driver == "rknpu" : driver == "ethosu";
  LINNET_CHECK(fits, npu, " has no driver \"", printable(driver), "\"; see nn-sim --help");
  return {};
}

// Sets up the environment, and returns the command.
Result<char**> prepare(int argc, char** argv) {
  const char* inherited = std::getenv(kFaultsVariable);
  std::string faults = inherited != nullptr ? inherited : "";
  LINNET_TRY(read_options(argc, argv, faults));
  LINNET_CHECK(optind < argc, "name an NPU (", npu_names(), ") and a command; see nn-sim --help");
  const char* npu = argv[optind++];
  LINNET_CHECK(std::ranges::count(kNpuNames, npu) != 0, "unknown NPU \"", printable(npu),
               "\"; choose from ", npu_names());
  LINNET_TRY(read_options(argc, argv, faults));
  LINNET_CHECK(optind < argc, "name a command to run; see nn-sim --help");
  LINNET_TRY(parse_faults(faults).status());
  LINNET_TRY(check_driver(npu));
  setenv(kLinuxVariable, kDefaultLinux, /*replace=*/0);
  LINNET_ASSIGN(const LinuxVersion version, parse_linux_version(std::getenv(kLinuxVariable)));
  const LinuxVersion first{6, npu == std::string_view("rk3588") ? 18 : 19};
  const char* driver = std::getenv(kDriverVariable);
  const bool is_mainline = driver == nullptr || driver != std::string_view("rknpu");
  LINNET_CHECK(version >= first || !is_mainline, "Linux has had the driver for ", npu,
               " only since ", first[0], ".", first[1]);
  LINNET_CHECK(npu != std::string_view("rk3588") || !chosen_sram_size(),
               "--sram is for the Ethos-U65; the RK3588's buffer has a fixed size");
  LINNET_TRY(preload_simulator());
  // Assume a board's CPU: the host's would be estimated to beat the NPU, which would then get no
  // work.
  setenv("LINNET_CPU_GMACS", "10", /*replace=*/0);
  setenv(kNpuVariable, npu, 1);
  setenv(kFaultsVariable, faults.c_str(), 1);
  raise_descriptor_limit();
  return argv + optind;
}

int launch(int argc, char** argv) {
  const Result<char**> command = without_exceptions([&] { return prepare(argc, argv); });
  if (!command.ok()) {
    std::fprintf(stderr, "nn-sim: %s\n", command.status().message().c_str());
    return kExitOwnFailure;
  }
  execvp(**command, *command);
  const int cause = errno;
  std::fprintf(stderr, "nn-sim: cannot run %s: %s\n", printable(**command).c_str(),
               std::strerror(cause));
  return cause == ENOENT ? kExitNotFound : kExitCannotRun;
}

}  // namespace
}  // namespace linnet::sim

int main(int argc, char** argv) { return linnet::sim::launch(argc, argv); }
