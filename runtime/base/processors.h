// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <string>

namespace linnet {

// The default thread count: the cores worth using (see Cores::choose), within the cgroup's quota.
int available_processors();

// The tightest CPU quota, rounded up to whole processors, of the cgroups that a file in the form
// of /proc/self/cgroup names and of their parents. Reads versions 1 and 2.
std::optional<int> cgroup_processors(const std::string& membership_file, const std::string& mount);

}  // namespace linnet
