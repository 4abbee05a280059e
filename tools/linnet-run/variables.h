// SPDX-License-Identifier: Apache-2.0

// What linnet-run tells its auditor, through the environment.
#pragma once

// The path of our libtensorflowlite_c.so.
#define LINNET_RUN_LIBRARY "LINNET_RUN_LIBRARY"
// The name of an abstract socket. A datagram there says that Linnet has been loaded.
#define LINNET_RUN_SOCKET "LINNET_RUN_SOCKET"
