// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/text.h"

#include <cstdio>

namespace linnet {

TextPiece::TextPiece(double value) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%g", value);
  owned_ = digits;
}

std::string join_pieces(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) text += piece.view();
  return text;
}

std::string printable(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= 0x20 && code != 0x7f) {
      escaped += letter;
      continue;
    }
    char digits[8];
    std::snprintf(digits, sizeof digits, "\\x%02x", code);
    escaped += digits;
  }
  return escaped;
}

}  // namespace linnet
