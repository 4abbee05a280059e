// SPDX-License-Identifier: Apache-2.0

// A sum beyond 32 bits is refused or right, on whichever NPU nn-sim offers.
#include <gtest/gtest.h>

#include "runtime/device/device.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

Tensor all_255(const Shape& shape) {
  Tensor tensor =
      constant_tensor(DType::kUInt8, shape, std::vector<uint8_t>(shape.elements(), 255).data());
  tensor.quantization = {1};
  return tensor;
}

TEST(Overflow, IsRefusedOrRight) {
  const Result<const Device*> ethos = find_device("linnet-ethos-u65");
  const Device& device = *(ethos.ok() ? *ethos : must(find_device("linnet-rk3588")));
  struct Case {
    int32_t channels;
    int32_t bias;
    bool fits;
  };
  for (const Case& c : {Case{16, 0, true}, Case{16, INT32_MAX, false}, Case{4000, 0, false}}) {
    const Tensor x = all_255({1, 3, 3, c.channels});
    const double sum = 255.0 * 255 * 9 * c.channels + c.bias;
    Graph graph;
    graph.inputs = {graph.add({.type = x.type, .shape = x.shape, .quantization = x.quantization})};
    graph.outputs = {graph.add({.type = x.type, .quantization = {static_cast<float>(sum / 200)}})};
    graph.nodes = {{Op::kConv2d,
                    {graph.inputs[0], graph.add(x), graph.add(int32_vector({&c.bias, 1}))},
                    graph.outputs,
                    Convolution{{Padding::kValid}}}};
    ASSERT_TRUE(infer_shapes(graph, graph.nodes[0]).ok());
    const Status claim = device.estimate(graph, graph.nodes[0]).status();
    if (!claim.ok()) {
      EXPECT_FALSE(c.fits) << claim.message();
      continue;
    }
    const void* const inputs[] = {x.data.get()};
    EXPECT_NEAR(*must(evaluate(device, graph, inputs, {}))[0].values<uint8_t>(), 200, 1);
  }
}

}  // namespace
}  // namespace linnet
