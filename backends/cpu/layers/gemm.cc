#include "backends/cpu/layers/gemm.h"

#include <bit>

#include "backends/cpu/kernels/convert.h"
#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

constexpr int kMostBlockRows = 384;

// Writes the panels that kernels/gemm.h describes, a vector of columns at a time.
class PackLayer final : public Layer {
 public:
  PackLayer(Builder& builder, const Kernels& kernels, const GemmKernels& gemm, const Filter& filter,
            const Gemm::Size& size, int words_per_segment, TensorId packed)
      : kernels_(kernels),
        gemm_(gemm),
        filter_(filter),
        size_(size),
        words_per_segment_(words_per_segment),
        vectors_(divide_up(size.columns, kernels.lanes)),
        bias_type_(filter.bias == kNoTensor ? DType::kInt32 : builder.tensor(filter.bias).type) {
    name = "pack weights";
    inputs = {filter.weights};
    if (filter.bias != kNoTensor) inputs.push_back(filter.bias);
    outputs = {packed};
    filter.magnitudes.attach(*this);
    rows = size.matrices * vectors_;
    ns = static_cast<double>(rows * words() * kernels.lanes) / 2;
    scratch_bytes = 4 * words() * kernels.lanes;
    recipe = recipe_of("gemm panels", &kernels, &gemm, filter.digest(), bias_type_, size.matrices,
                       size.columns, size.segments, size.segment_length);
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t lanes = kernels_.lanes;
    const int64_t header_rows = filter_.is_quantized() ? 2 : 1;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t vector = row % vectors_;
      const int64_t in_panel = vector % gemm_.panel_vectors;
      const int64_t pitch =
          lanes * std::min<int64_t>(gemm_.panel_vectors, vectors_ - (vector - in_panel));
      auto* target = memory.at<uint32_t>(
          outputs[0], ((row - in_panel) * (header_rows + words()) + in_panel) * lanes);
      const int64_t first = row / vectors_ * size_.columns + vector * lanes;
      const int64_t columns = std::min(lanes, size_.columns - vector * lanes);
      auto* weights = reinterpret_cast<std::byte*>(target + header_rows * pitch);
      const std::byte* source = as_words(memory, first, columns);
      kernels_.convert.transpose(source, 4 * words(), weights, 4 * pitch, kernels_.lanes,
                                 static_cast<int>(words()));
      for (int64_t i = 0; i < columns && filter_.magnitudes.tensor != kNoTensor; ++i)
        filter_.magnitudes.record(kernels_, memory, first + i, source + 4 * i * words(), words());
      write_biases(memory, first, columns, target);
      if (!filter_.is_quantized()) continue;
      subtract_zero_point(weights, 4 * pitch, target);
      const int64_t scaled = filter_.multipliers.empty() ? 0 : columns;
      for (int64_t i = 0; i < lanes; ++i) {
        target[pitch + i] = i < scaled ? std::bit_cast<uint32_t>(filter_.multiplier(first + i)) : 0;
      }
      if (gemm_.arrange != nullptr) {
        gemm_.arrange(weights, 4 * pitch, static_cast<int>(words()));
      }
    }
  }

 private:
  int64_t words() const { return size_.segments * words_per_segment_; }
  int64_t depth() const { return size_.segments * size_.segment_length; }
  const std::byte* column_at(const Memory& memory, int64_t column) const {
    return memory.at<std::byte>(inputs[0], column * depth() * element_size(filter_.encoding.type));
  }

  void write_biases(const Memory& memory, int64_t first, int64_t columns, uint32_t* biases) const {
    std::memset(biases, 0, sizeof *biases * kernels_.lanes);
    if (bias_type_ == DType::kFloat16) {
      kernels_.convert.widen_halves(memory.at<uint16_t>(inputs[1], first),
                                    reinterpret_cast<float*>(biases), columns);
    } else if (inputs.size() > 1) {
      std::memcpy(biases, memory.at<uint32_t>(inputs[1], first), 4 * columns);
    }
  }

  // A quantized bias takes in the input's zero point. The arithmetic wraps, as the kernels' does.
  void subtract_zero_point(const std::byte* weights, int64_t step, uint32_t* biases) const {
    const uint32_t zero_point = filter_.input_zero_point - kernels_.dot_offset;
    if (zero_point == 0) return;
    // Packed bytes are the weights less 128, not less their own zero point.
    const uint32_t missing = gemm_.dot_depth == 4 ? 128 - filter_.unsigned_zero_point() : 0;
    gemm_.add_column_sums(weights, step, static_cast<int>(words()),
                          missing * static_cast<uint32_t>(depth()), -zero_point, biases);
  }

  // A whole vector of columns, each as its words.
  const std::byte* as_words(const Memory& memory, int64_t first, int64_t columns) const {
    const std::byte* source = column_at(memory, first);
    const DType type = filter_.encoding.type;
    const int64_t per_word = filter_.is_quantized() ? gemm_.dot_depth : 1;
    const bool is_dense = size_.segment_length % per_word == 0;
    const bool is_whole = is_dense && columns == kernels_.lanes;
    const uint8_t signed_mask = filter_.unsigned_mask() ^ 0x80;
    if (is_whole && (type == DType::kFloat32 || (per_word == 4 && signed_mask == 0))) return source;
    if (!is_whole) std::memset(memory.scratch(), 0, scratch_bytes);
    const int64_t pieces = is_dense ? 1 : columns * size_.segments;
    const int64_t length = is_dense ? columns * depth() : size_.segment_length;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const auto* from = reinterpret_cast<const uint8_t*>(source) + piece * length;
      void* to = memory.scratch() + 4 * piece * words_per_segment_;
      if (type == DType::kFloat32) {
        std::memcpy(to, from, 4 * length);
      } else if (type == DType::kFloat16) {
        kernels_.convert.widen_halves(reinterpret_cast<const uint16_t*>(from),
                                      static_cast<float*>(to), length);
      } else if (per_word == 4) {
        kernels_.convert.flip_bytes(from, static_cast<uint8_t*>(to), length, signed_mask);
      } else {
        kernels_.convert.widen_bytes(from, static_cast<int16_t*>(to), length,
                                     filter_.unsigned_mask(), filter_.unsigned_zero_point());
      }
    }
    return memory.scratch();
  }

  const Kernels& kernels_;
  const GemmKernels& gemm_;
  Filter filter_;
  Gemm::Size size_;
  int words_per_segment_;
  int64_t vectors_;
  DType bias_type_;
};

const GemmKernels& choose_gemm(const Kernels& kernels, const Filter& filter,
                               const Gemm::Size& size) {
  constexpr int64_t kFewRows = 6;
  const bool keeps_bytes = kernels.gemm.for_few_rows != nullptr && size.rows <= kFewRows &&
                           filter.is_quantized() && filter.unsigned_zero_point() == 128;
  return keeps_bytes ? *kernels.gemm.for_few_rows : kernels.gemm;
}

}  // namespace

Gemm::Gemm(Builder& builder, const Filter& filter, const Size& size, const Destination& destination)
    : kernels_(builder.target().kernels_for(size.columns)),
      gemm_(choose_gemm(kernels_, filter, size)),
      size_(size),
      destination_(destination),
      quantized_(filter.is_quantized()),
      words_per_segment_(
          static_cast<int>(divide_up(size.segment_length, quantized_ ? gemm_.dot_depth : 1))),
      column_bytes_(4 * ((quantized_ ? 2 : 1) + size.segments * words_per_segment_)),
      matrix_bytes_(column_bytes_ * round_up(size.columns, kernels_.lanes)),
      packed_(builder.temporary_bytes(size.matrices * matrix_bytes_)) {
  destination_.finish.may_overflow = filter.may_overflow();
  if (quantized_ && !widens()) row_factor_ = 128 - filter.unsigned_zero_point();
  // While the weights stay in the second-level cache, keep a block's rows in the first. Otherwise
  // read the weights as few times as the second allows.
  constexpr int64_t kL1Share = 12 << 10;
  const auto l2_bytes = static_cast<int64_t>(builder.target().l2_bytes);
  const int64_t budget = matrix_bytes_ <= l2_bytes / 4 ? kL1Share : l2_bytes / 3;
  const int multiple = gemm_.row_multiple;
  block_rows_ = std::clamp<int64_t>(budget / column_bytes_ / multiple * multiple, 2 * multiple,
                                    kMostBlockRows);
  builder.add(std::make_unique<PackLayer>(builder, kernels_, gemm_, filter, size,
                                          words_per_segment_, packed_));
}

void Gemm::attach(Layer& layer, int64_t pixels) const {
  if (destination_.residual != kNoTensor) {
    layer.inputs.push_back(destination_.residual);
    layer.windows.push_back({layer.rows});
  }
  if (destination_.slopes != kNoTensor) layer.inputs.push_back(destination_.slopes);
  layer.inputs.push_back(packed_);
  layer.outputs = {destination_.y};
  layer.writes_rows = true;
  // A vector operation takes about a third of a nanosecond, and fetching weights as long again.
  const auto operations = static_cast<double>(matrix_bytes_) / (4 * kernels_.lanes);
  layer.ns = operations * static_cast<double>(pixels + 2) / (widens() ? 2 : 3);
}

void Gemm::widen(const std::byte* from, std::byte* to, int64_t count) const {
  kernels_.convert.widen_bytes(reinterpret_cast<const uint8_t*>(from),
                               reinterpret_cast<int16_t*>(to), count, 0, 0);
}

Gemm::Share Gemm::share(int64_t pixels, int share, int shares) const {
  if (shares == 1) return whole({0, pixels});
  const int64_t panel = gemm_.panel_vectors * kernels_.lanes;
  // Dividing the pixels lets a thread keep its rows from layer to layer, but then each reads all
  // weights.
  constexpr int kLeastPixels = 16;
  if (pixels < kLeastPixels * shares && (size_.columns >= 2 * panel * shares || pixels < shares)) {
    return {{0, pixels}, share_of(size_.columns, share, shares, panel)};
  }
  return whole(share_of(pixels, share, shares, pixels >= 48 * shares ? 8 : 1));
}

void Gemm::multiply(const Memory& memory, const GemmRows& rows, int64_t matrix, Range columns,
                    const Place& place) const {
  const int64_t channel = place.first_channel + columns.begin;
  const int64_t residual_channels = destination_.residual_channels;
  int32_t row_terms[kMostBlockRows + 16];
  // Member by member, since clearing or copying it whole would stall a small layer.
  GemmTask task;
  task.a.first = rows.first;
  task.a.step = rows.step;
  task.a.width = rows.width;
  task.a.x = rows.x;
  task.a.line_skip = rows.line_skip;
  task.a.segment_offsets = rows.segment_offsets;
  task.a.segments = rows.segments;
  task.words_per_segment = words_per_segment_;
  task.panels =
      memory.at<std::byte>(packed_, matrix * matrix_bytes_ + columns.begin * column_bytes_);
  task.columns = static_cast<int>(columns.size());
  task.y_step = place.channels * output_bytes();
  task.finish = destination_.finish;
  task.residual = nullptr;
  task.residual_step = 4 * residual_channels;
  task.residual_columns = static_cast<int>(std::min(residual_channels - channel, columns.size()));
  task.slopes =
      destination_.slopes == kNoTensor ? nullptr : memory.at<float>(destination_.slopes, channel);
  task.row_terms = row_factor_ != 0 ? row_terms : nullptr;
  task.stores_sums = destination_.stores_sums;
  for (int64_t done = 0; done < rows.count; done += task.a.count) {
    // A short last block joins the one before it.
    const int64_t left = rows.count - done;
    task.a.count = static_cast<int>(
        left <= std::min<int64_t>(block_rows_ * 3 / 2, kMostBlockRows) ? left : block_rows_);
    if (done > 0) {
      const int64_t lines = (rows.x + done) / rows.width;
      task.a.first = rows.first + done * rows.step + lines * rows.line_skip;
      task.a.x = static_cast<int>(rows.x + done - lines * rows.width);
    }
    const int64_t pixel = place.pixel + done;
    const int64_t offset = pixel * task.y_step + channel * output_bytes();
    task.y = place.elsewhere != nullptr ? static_cast<std::byte*>(place.elsewhere) + offset
                                        : memory.at<std::byte>(destination_.y, offset);
    if (residual_channels > 0) {
      task.residual =
          memory.at<std::byte>(destination_.residual, 4 * (pixel * residual_channels + channel));
    }
    if (row_factor_ != 0) {
      gemm_.row_terms(task.a, static_cast<int>(size_.segment_length), row_factor_, row_terms);
    }
    (quantized_ ? gemm_.integers : gemm_.floats)(task);
  }
}

}  // namespace linnet::cpu
