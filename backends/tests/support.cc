// SPDX-License-Identifier: Apache-2.0

#include "backends/tests/support.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "runtime/base/buffer.h"
#include "runtime/device/device.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/op.h"

namespace linnet {

std::shared_ptr<void> guarded(size_t bytes) {
  const size_t page = getpagesize();
  const size_t usable = round_up(bytes, page);
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + usable, page, PROT_NONE);
  return {start + usable - bytes, [=](void*) { munmap(start, usable + page); }};
}

Result<std::vector<Tensor>> reference_results(Node node, const std::vector<Tensor>& known) {
  Graph single;
  for (TensorId& id : node.inputs) {
    if (id != kNoTensor) id = single.add(known[id]);
  }
  for (TensorId& id : node.outputs) {
    id = single.add({known[id].type, known[id].shape, known[id].quantization});
  }
  single.outputs = node.outputs;
  single.nodes = {std::move(node)};
  return evaluate(reference_device(), single, {}, {});
}

Status compare(const Tensor& expected, const Tensor& actual, int lsbs, double tolerance) {
  if (std::memcmp(expected.data.get(), actual.data.get(), expected.bytes()) == 0) return {};
  const bool is_complex = expected.type == DType::kComplex64;
  const Tensor plain{.type = is_complex ? DType::kFloat32 : expected.type};
  const bool floats = is_float(plain.type);
  const double least = expected.is_quantized() ? lsbs : 0;
  const void* const wanted_data = expected.data.get();
  const void* const found_data = actual.data.get();
  for (int64_t i = 0, count = expected.shape.elements() * (is_complex ? 2 : 1); i < count; ++i) {
    const double wanted = load_real(plain, wanted_data, i);
    const double found = load_real(plain, found_data, i);
    if (wanted == found || (std::isnan(wanted) && std::isnan(found))) continue;
    const double limit =
        floats && std::isfinite(wanted) ? tolerance * (1 + std::abs(wanted)) : least;
    LINNET_CHECK(std::abs(wanted - found) <= limit, "element ", i, " of ", expected, " is ", found,
                 ", not ", wanted);
  }
  return {};
}

std::string listing(const Graph& graph) {
  std::string text;
  const auto list = [&](const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      text += id == kNoTensor ? " (none)" : cat(" (#", id, " ", graph.tensors[id], ")");
    }
  };
  for (const Node& node : graph.nodes) {
    text += cat("\n  ", node.origin, " ", node.op);
    list(node.inputs);
    text += " ->";
    list(node.outputs);
  }
  text += "\n  outputs:";
  for (const TensorId id : graph.outputs) text += cat(" #", id);
  return text;
}

int run_seeds(int argc, char** argv, bool (*passes)(const Device&, uint32_t, uint32_t)) {
  const int count = argc == 3 || argc == 4 ? std::atoi(argv[2]) : 0;
  const int first = argc == 4 ? std::atoi(argv[3]) : 0;
  const Result<const Device*> device =
      count > 0 ? find_device(argv[1]) : invalid("usage: ", argv[0], " DEVICE SEEDS [FIRST_SEED]");
  if (!device.ok()) {
    std::fprintf(stderr, "%s\n", device.status().message().c_str());
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return passes(**device, first, count) ? 0 : 1;
}

}  // namespace linnet
