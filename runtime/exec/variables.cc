// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/variables.h"

#include "runtime/graph/constants.h"
#include "runtime/graph/elements.h"
#include "runtime/plan/arena.h"

namespace linnet {

void Variable::make_room(size_t bytes) {
  if (buffer_.size() < bytes + kArenaSlack) {
    reset();  // In case memory runs out.
    buffer_.reserve_ahead(bytes + kArenaSlack);
  }
  value_.data = buffer_.data();
  value_.capacity = bytes;
  room_ = buffer_.size() - bytes - kArenaSlack;
  is_biased_ = false;
}

Status Variable::initialize() {
  LINNET_CHECK(start_.shape.is_static(), "variable '", start_.name,
               "' is read before it is assigned");
  if (start_.is_constant()) {
    LINNET_TRY(make_resident(start_));
    copy_from({const_cast<void*>(start_.data.get()), 0, start_.shape}, start_.type);
    return {};
  }
  make_room(start_.bytes());
  value_.shape = start_.shape;
  for (int64_t i = 0, count = start_.shape.elements(); i < count; ++i) {
    store_integer(start_.type, value_.data, i, start_.quantization.zero_point);
  }
  return {};
}

void Variable::copy_from(const Value& value, DType type) {
  make_room(value.shape.elements() * element_size(type));
  if (value_.capacity != 0) std::memcpy(value_.data, value.data, value_.capacity);
  value_.shape = value.shape;
}

void Variable::rearrange(const StateLayout& layout) {
  const size_t bytes = value_.capacity;
  if (layout.advance > room_) {
    // The window has reached the buffer's end, and moves back to the start. With as much spare room
    // as the value is long, that copies no more bytes than the window has advanced.
    constexpr size_t kLeastShifts = 4;
    const size_t wanted = bytes + std::max(bytes, kLeastShifts * layout.advance) + kArenaSlack;
    if (buffer_.size() < wanted) {
      Buffer larger(wanted);
      std::memcpy(larger.data(), value_.data, bytes);
      buffer_ = std::move(larger);
    } else {
      std::memmove(buffer_.data(), value_.data, bytes);
    }
    value_.data = buffer_.data();
    room_ = buffer_.size() - bytes - kArenaSlack;
  }
  if (std::exchange(is_biased_, layout.is_biased) != layout.is_biased) {
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(value_.data), bytes)) byte ^= 0x80;
  }
}

}  // namespace linnet
