// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace linnet {

// One part of a message. Other types take part through a free `to_string`.
class TextPiece {
 public:
  TextPiece(std::string_view text) : view_(text) {}
  TextPiece(const char* text) : view_(text != nullptr ? text : "(null)") {}
  TextPiece(const std::string& text) : view_(text) {}
  TextPiece(double value);
  template <std::integral T>
  TextPiece(T value) : owned_(std::to_string(value)) {}
  template <typename T>
  requires requires(const T& value) { to_string(value); }
  TextPiece(const T& value) : owned_(to_string(value)) {}

  std::string_view view() const { return owned_.empty() ? view_ : std::string_view(owned_); }

 private:
  std::string_view view_;
  std::string owned_;
};

std::string join_pieces(std::initializer_list<TextPiece> pieces);

// cat("operand ", 3, " has shape ", shape). It compiles far faster than a formatting library.
template <typename... Pieces>
std::string cat(const Pieces&... pieces) {
  return join_pieces({TextPiece(pieces)...});
}

// Escapes control characters, so that a user's text cannot break a log line or steer a terminal.
std::string printable(std::string_view text);

}  // namespace linnet
