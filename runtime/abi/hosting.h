// SPDX-License-Identifier: Apache-2.0

// What the two hosts of TFLite delegates share: the C library, which shows them a file's own graph,
// and backends/delegate, which shows them NNAPI's.
#pragma once

#include <string_view>

namespace linnet {

class Device;

inline constexpr const char* kDelegateDevice = "linnet-delegate";

// The metadata by which our own delegate knows that Linnet is its host.
inline constexpr std::string_view kHostMark = "linnet-host";

// LINNET_DELEGATE as it was when first asked for. It is empty if not set.
std::string_view delegate_setting();

// Represents the delegates that have already claimed their nodes, in reports and device lists. It
// refuses every node, since it is asked only about the nodes that they have left.
const Device& applied_delegates();

// Marks this thread as running a delegate's code. A delegate may itself use Linnet, which must not
// offer the same work to it again.
class InsideDelegate {
 public:
  InsideDelegate();
  InsideDelegate(const InsideDelegate&) = delete;
  InsideDelegate& operator=(const InsideDelegate&) = delete;
  ~InsideDelegate();

  static bool is_active();
};

}  // namespace linnet
