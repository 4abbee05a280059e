// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/text.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace linnet::bench {
namespace {

std::string three_digits(double number, const char* unit) {
  return format("%.*f %s", number < 9.995 ? 2 : number < 99.95 ? 1 : 0, number, unit);
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t first = 0; !text.empty() && first <= text.size();) {
    const size_t end = std::min(text.find(separator, first), text.size());
    parts.emplace_back(text.substr(first, end - first));
    first = end + 1;
  }
  return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text += cat(i > 0 ? separator : "", parts[i]);
  return text;
}

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = format_list(pattern, arguments);
  va_end(arguments);
  return text;
}

std::string format_list(const char* pattern, va_list arguments) {
  char* text = nullptr;
  if (vasprintf(&text, pattern, arguments) < 0) throw std::bad_alloc();
  return std::unique_ptr<char, void (*)(void*)>(text, std::free).get();
}

std::string count_of(size_t count, std::string_view noun) {
  return cat(count, " ", noun, count == 1 ? "" : "s");
}

std::string duration_text(double microseconds) {
  if (microseconds < 999.5) return three_digits(microseconds, "µs");
  if (microseconds < 999.5e3) return three_digits(microseconds / 1e3, "ms");
  return three_digits(microseconds / 1e6, "s");
}

std::string magnitude_text(double number) {
  if (number < 1e3) return format("%.0f", number);
  if (number < 999.5e3) return three_digits(number / 1e3, "k");
  if (number < 999.5e6) return three_digits(number / 1e6, "M");
  return three_digits(number / 1e9, "G");
}

void print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

Result<std::string> read_file(const std::string& path) {
  std::error_code problem;
  const uintmax_t size = std::filesystem::file_size(path, problem);
  LINNET_CHECK(!problem, "cannot read '", path, "': ", problem.message());
  std::string contents(size, '\0');
  LINNET_CHECK(
      std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents)).good(),
      "cannot read '", path, "': ", std::strerror(errno));
  return contents;
}

Status write_file(const std::string& path, std::string_view contents) {
  LINNET_CHECK((std::ofstream(path, std::ios::binary) << contents).flush().good(), "cannot write '",
               path, "': ", std::strerror(errno));
  return {};
}

}  // namespace linnet::bench
