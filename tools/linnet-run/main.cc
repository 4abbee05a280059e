// SPDX-License-Identifier: Apache-2.0

// Runs a command in an environment in which requests for Google's runtimes give Linnet.
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstring>
#include <filesystem>

#include "runtime/base/unique_fd.h"
#include "tools/linnet-run/supervise.h"
#include "tools/linnet-run/variables.h"

namespace linnet::run {
namespace {

namespace fs = std::filesystem;

constexpr char kUsage[] = R"(usage: linnet-run COMMAND...

Runs COMMAND. It and its children get Linnet where they import tflite_runtime or
ai_edge_litert, use tf.lite.Interpreter, or load a libtensorflowlite_c.so.
LINNET_REPORT=- shows where each model runs.
)";

void prepend(const char* variable, const std::string& value) {
  const char* old = std::getenv(variable);
  if (old != nullptr && cat(":", old, ":").find(cat(":", value, ":")) != std::string::npos) return;
  setenv(variable, (old != nullptr && *old != '\0' ? cat(value, ":", old) : value).c_str(), 1);
}

// The Python package, which holds or links to all else.
Result<fs::path> find_package() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* way : {LINNET_INSTALLED_PACKAGE, "../../python/linnet"}) {
    if (!fs::exists(folder / way / "lib/liblinnet_auditor.so")) continue;
    fs::path package = fs::canonical(folder / way);
    LINNET_CHECK(package.native().find(':') == std::string::npos, "cannot load from ",
                 printable(package.native()), ", since that path has a colon");
    return package;
  }
  return invalid("its files are missing from ",
                 printable((folder / LINNET_INSTALLED_PACKAGE).native()));
}

// Opens the socket on which the auditor reports that Linnet was loaded. The kernel autobinds it to
// an abstract name, so no file is created.
Result<UniqueFd> listen_for_use() {
  UniqueFd listener(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  LINNET_CHECK(bind(listener.get(), generic, sizeof address.sun_family) == 0 &&
                   getsockname(listener.get(), generic, &size) == 0,
               "cannot make a socket: ", std::strerror(errno));
  setenv(LINNET_RUN_SOCKET, address.sun_path + 1, 1);
  return listener;
}

Result<int> launch(char** command) {
  LINNET_ASSIGN(const fs::path package, find_package());
  LINNET_ASSIGN(const UniqueFd listener, listen_for_use());
  setenv(LINNET_RUN_LIBRARY, (package / "lib/tflite/libtensorflowlite_c.so").c_str(), 1);
  prepend("LD_AUDIT", package / "lib/liblinnet_auditor.so");
  // Under an auditor, glibc sizes thread-local storage before it knows the program's libraries.
  prepend("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=65536");
  prepend("PYTHONPATH", package / "_startup");
  LINNET_ASSIGN(const int status, supervise(command));
  const bool has_started = !WIFEXITED(status) || (WEXITSTATUS(status) != kExitNotFound &&
                                                  WEXITSTATUS(status) != kExitCannotRun);
  if (char byte = 0; has_started && recv(listener.get(), &byte, 1, 0) < 0) {
    std::fprintf(stderr, "linnet-run: %s did not use Linnet\n", printable(*command).c_str());
  }
  return status;
}

Result<int> run(char** arguments) {
  const std::string_view first = *arguments != nullptr ? *arguments : "";
  if (first == "--help" || first == "-h" || first == "--version") {
    std::fputs(first == "--version" ? "linnet-run " LINNET_VERSION "\n" : kUsage, stdout);
    std::exit(0);
  }
  LINNET_CHECK(first == "--" || !first.starts_with('-'), "unknown option ", printable(first),
               "; see linnet-run --help");
  if (first == "--") ++arguments;
  LINNET_CHECK(*arguments != nullptr, "name a command to run; see linnet-run --help");
  return launch(arguments);
}

}  // namespace
}  // namespace linnet::run

int main(int /*argc*/, char** argv) {
  const linnet::Result<int> status =
      linnet::without_exceptions([&] { return linnet::run::run(argv + 1); });
  if (status.ok()) linnet::run::end_like(*status);
  std::fprintf(stderr, "linnet-run: %s\n", status.status().message().c_str());
  return linnet::run::kExitOwnFailure;
}
