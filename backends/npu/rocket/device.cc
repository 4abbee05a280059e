#include "backends/npu/rocket/device.h"

#include "backends/npu/device.h"
#include "backends/npu/rocket/jobs.h"
#include "backends/npu/rocket/layout.h"
#include "backends/npu/rocket/trials.h"
#include "backends/npu/rocket/uapi.h"
#include "runtime/base/log.h"

namespace linnet::rocket {
namespace {

using npu::LayerKind;

// Round figures for the ioctls, the receipt and a wake-up, and for reordering and flushing.
constexpr DeviceInfo kInfo{.name = "linnet-rk3588",
                           .version = LINNET_VERSION,
                           .kind = DeviceKind::kAccelerator,
                           .launch_ns = 150e3,
                           .transfer_ns_per_byte = 1};

class RocketBackend final : public npu::Backend {
 public:
  explicit RocketBackend(std::shared_ptr<const drm::Node> node) : driver_(std::move(node)) {}

  const DeviceInfo& info() const override { return kInfo; }

  Status check(LayerKind kind) const override {
    for (const LayerKind taken :
         {LayerKind::kConvolution, LayerKind::kDepthwise, LayerKind::kFullyConnected,
          LayerKind::kMaxPool, LayerKind::kAveragePool, LayerKind::kMean, LayerKind::kAdd,
          LayerKind::kReshape}) {
      if (kind == taken) return {};
    }
    return unsupported("it has no ", kind, " layer");
  }
  Result<double> estimate(const npu::Layer& layer) const override { return estimate_layer(layer); }
  std::vector<npu::Trial> own_trials() const override { return feature_trials(); }

  Result<npu::Binary> compile(const Graph& partition,
                              std::span<const npu::Layer> layers) const override {
    LINNET_ASSIGN(Program program, compile_program(partition, layers));
    npu::Binary binary;
    program.for_each_list([&](const auto& list) { binary.append(list); });
    return binary;
  }

  Result<std::unique_ptr<npu::LoadedBinary>> load(const Graph& partition,
                                                  const npu::Binary& binary) const override {
    Program program;
    size_t sections = 0;
    program.for_each_list([&]<typename T>(std::vector<T>& list) {
      if (sections++ >= binary.sections.size()) return;
      const std::span<const T> section = binary.section<T>(sections - 1);
      list.assign(section.begin(), section.end());
    });
    LINNET_CHECK(sections == binary.sections.size() && is_sound(program, partition),
                 "the saved binary has another form");
    return load_program(driver_, std::move(program), partition.inputs.size(),
                        partition.outputs.size());
  }

  Result<drm::Buffer> allocate(size_t bytes) const override { return driver_.allocate(bytes); }
  Status begin_cpu_access(const drm::Buffer& buffer) const override {
    return driver_.hand_to_cpu(buffer);
  }
  Status end_cpu_access(const drm::Buffer& buffer) const override {
    return driver_.hand_to_npu(buffer);
  }

  // Enough for whichever layer comes to use it.
  size_t packed_bytes(const Tensor& form) const override {
    return Cube::of(form.shape).bytes(kDepthwiseGroup);
  }
  void pack(const Tensor& form, const std::byte* dense, std::byte* packed) const override {
    pack_tensor(form, dense, packed);
  }
  void unpack(const Tensor& form, const std::byte* packed, std::byte* dense) const override {
    unpack_tensor(form, packed, dense);
  }

 private:
  Driver driver_;
};

// Other Rockchip NPUs encode their registers differently. The node belongs to a virtual device with
// no place in the device tree, so this asks the cores behind it.
Status check_chip(const drm::Node& node) {
  const std::vector<std::string> cores = drm::bound_devices(kDriverName);
  if (cores.empty()) return unsupported("/sys does not tell which chip ", node.path(), " is on");
  for (const std::string& core : cores) {
    if (core != kRk3588Core) {
      return unsupported(node.path(), " is not an RK3588's NPU, but ", printable(core));
    }
  }
  return {};
}

}  // namespace

const Device* find_device() {
  std::shared_ptr<const drm::Node> node = drm::Node::find(kDriverName);
  if (node == nullptr) return nullptr;
  const Status chip = check_chip(*node);
  if (chip.ok()) return npu::make_device(std::make_unique<RocketBackend>(std::move(node)));
  log(LogLevel::kWarning, cat("the NPU is not used: ", chip.message()));
  return nullptr;
}

}  // namespace linnet::rocket
