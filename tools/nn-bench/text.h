// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdarg>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/status.h"

namespace linnet::bench {

// Empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);
std::string format_list(const char* pattern, va_list arguments);

// As "1 run" and "2 runs".
std::string count_of(size_t count, std::string_view noun);
// As "12.3 ms", in the unit that suits it.
std::string duration_text(double microseconds);
// As "301 M".
std::string magnitude_text(double number);

// To standard output, at once.
void print(const std::string& text);

Result<std::string> read_file(const std::string& path);
Status write_file(const std::string& path, std::string_view contents);

}  // namespace linnet::bench
