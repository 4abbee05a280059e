// SPDX-License-Identifier: Apache-2.0

// The dynamic loader asks this library about each file that it is to load; see rtld-audit(7). That
// catches a libtensorflowlite_c.so at any path, which a search path or a preload would not.
#include <fnmatch.h>
#include <link.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tools/linnet-run/variables.h"

// Copies, since the program may change its environment.
static char* library;
static struct sockaddr_un launcher = {.sun_family = AF_UNIX};

static int is_named(const char* path, const char* pattern) {
  return fnmatch(pattern, basename(path), 0) == 0;
}

unsigned la_version(unsigned version) {
  const char* path = getenv(LINNET_RUN_LIBRARY);
  const char* name = getenv(LINNET_RUN_SOCKET);
  if (path != NULL) library = strdup(path);
  if (name != NULL) strncpy(launcher.sun_path + 1, name, sizeof launcher.sun_path - 2);
  return version;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  const int is_tflite = flag == LA_SER_ORIG && is_named(name, "libtensorflowlite_c*.so*");
  return is_tflite && library != NULL ? library : (char*)name;
}

unsigned la_objopen(struct link_map* map, Lmid_t space, uintptr_t* cookie) {
  (void)space, (void)cookie;
  if (is_named(map->l_name, "libtensorflowlite_c.so") ||
      is_named(map->l_name, "liblinnet_delegate.so") ||
      is_named(map->l_name, "libneuralnetworks.so")) {
    const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(launcher.sun_path + 1);
    sendto(sender, "", 1, MSG_DONTWAIT, (const struct sockaddr*)&launcher, (socklen_t)size);
    close(sender);
  }
  return 0;
}
