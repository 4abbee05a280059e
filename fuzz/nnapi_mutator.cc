// SPDX-License-Identifier: Apache-2.0

// Mutates a script call by call.
#include <algorithm>

#include "fuzz/dice.h"
#include "fuzz/nnapi_script.h"

namespace linnet::fuzz {
namespace {

// Where the dimensions start in the arguments of kAddOperand.
constexpr size_t kFirstDimension = 5;

Call any_call(Dice& dice) {
  Call call{static_cast<Verb>(dice.below(static_cast<size_t>(Verb::kCount)))};
  for (size_t n = dice.below(6); n > 0; --n) {
    call.arguments.push_back(dice.one_in(2) ? 0 : dice.integer());
  }
  return call;
}

// Changes one dimension's size in every operand that has it, so that the model may stay valid.
void change_size_everywhere(Script& script, Dice& dice) {
  std::vector<int32_t*> sizes;
  for (Call& call : script) {
    if (call.verb != Verb::kAddOperand) continue;
    for (size_t i = kFirstDimension; i < call.arguments.size(); ++i) {
      sizes.push_back(&call.arguments[i]);
    }
  }
  if (sizes.empty()) return;
  const int32_t old_size = *dice.pick(sizes);
  const int32_t new_size = dice.integer();
  for (int32_t* size : sizes) *size = *size == old_size ? new_size : *size;
}

// Favours a call's last arguments, which hold the dimensions and contents.
void change_argument(Call& call, Dice& dice) {
  std::vector<int32_t>& arguments = call.arguments;
  if (arguments.empty() || dice.one_in(16)) arguments.push_back(0);
  const size_t index = std::max(dice.below(arguments.size()), dice.below(arguments.size()));
  arguments[dice.one_in(3) ? arguments.size() - 1 : index] = dice.word();
  if (call.verb == Verb::kSettings)
    arguments[0] = static_cast<int32_t>(dice.below(kSettingChoices));
}

void mutate(Script& script, Dice& dice) {
  Call& call = dice.pick(script);
  switch (dice.below(16)) {
    case 0:
      return dice.erase_from(script);
    case 1:
      return dice.insert_into(script, call);
    case 2:
      return std::swap(call, dice.pick(script));
    case 3:
      return dice.insert_into(script, any_call(dice));
    case 4:
      return script.push_back(any_call(dice));
    case 5:
      return dice.erase_from(call.arguments);
    case 6:
      return dice.insert_into(call.arguments, dice.integer());
    case 7:
    case 8:
      return change_size_everywhere(script, dice);
    case 9:
      return change_argument(script[0], dice);
    default:
      return change_argument(call, dice);
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  Script script = parse({data, size});
  if (script.empty() || dice.one_in(12)) return LLVMFuzzerMutate(data, size, max_size);
  mutate(script, dice);
  const Bytes input = store(script);
  return std::copy_n(input.begin(), std::min(input.size(), max_size), data) - data;
}

}  // namespace linnet::fuzz
