// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/kept_state.h"

#include <limits>
#include <map>

#include "runtime/base/immortal.h"
#include "runtime/base/mutex.h"

namespace linnet::tflite {
namespace {

// The delegate that owns the buffer handles. Our real delegate cannot, since a program may delete
// it before the interpreter.
struct Keeper : TfLiteDelegate {
  Keeper() : TfLiteDelegate{} { FreeBufferHandle = release; }

  static Keeper& get() {
    static const Immortal<Keeper> instance;
    return instance.get();
  }

  static void release(TfLiteContext* /*context*/, TfLiteDelegate* /*delegate*/,
                      TfLiteBufferHandle* handle) {
    Keeper& keeper = get();
    if (keeper.mutex.is_abandoned()) return;
    const std::lock_guard lock(keeper.mutex);
    keeper.states.erase(*handle);
  }

  Mutex mutex;
  std::map<TfLiteBufferHandle, std::shared_ptr<KeptState>> states;
  TfLiteBufferHandle last = 0;
};

}  // namespace

bool holds_state(const TfLiteTensor& anchor) { return anchor.delegate == &Keeper::get(); }

std::shared_ptr<KeptState> state_on(TfLiteTensor& anchor) {
  Keeper& keeper = Keeper::get();
  const std::lock_guard lock(keeper.mutex);
  if (!holds_state(anchor)) {
    do {
      keeper.last = keeper.last % std::numeric_limits<TfLiteBufferHandle>::max() + 1;
    } while (keeper.states.contains(keeper.last));
    keeper.states[keeper.last] = std::make_shared<KeptState>();
    anchor.delegate = &keeper;
    anchor.buffer_handle = keeper.last;
  }
  return keeper.states.at(anchor.buffer_handle);
}

}  // namespace linnet::tflite
