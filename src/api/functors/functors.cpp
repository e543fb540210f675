// The library's half of <strida/kernel.hpp>: checks, ordering, and the loops' share of the work.
#include <strida/detail/launch.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "api/functors/pieces.hpp"
#include "api/functors/traced.hpp"
#include "core/affine_map.hpp"
#include "core/text.hpp"
#include "ir/simplify.hpp"
#include "ir/strided.hpp"
#include "ir/verify.hpp"
#include "runtime/counters.hpp"
#include "runtime/registry.hpp"
#include "runtime/stream/submission.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail {
namespace {

void check_compiled(const Functor& functor, bool has_host_loop, Device device) {
  const std::string& kind = device.kind();
  const bool is_cuda = kind == "cuda";
  if (kind == "cpu") {
    if (has_host_loop) return;
    fail<DeviceError>(functor.operation,
                      "a __device__ lambda cannot run on the cpu: mark it STRIDA_HOST_DEVICE");
  }
  if (kind != functor.compiled_for) {
    fail<DeviceError>(
        functor.operation, "this file was not compiled for ", device.id(), ": compile it with ",
        is_cuda ? "nvcc -std=c++20 --extended-lambda -x cu" : "icpx -std=c++20 -fsycl");
  }
  if (functor.launch == nullptr) {
    fail<DeviceError>(functor.operation, "the functor is for the host alone, and cannot run on ",
                      device.id(), ": ",
                      is_cuda ? "mark it STRIDA_HOST_DEVICE, and give nvcc --extended-lambda"
                              : "it must be a lambda or a struct that is trivially copyable");
  }
}

void launch(Queue& queue, const Functor& functor, const Piece& piece) {
  const auto call = [&](void* handle) { functor.launch(functor.object, piece, handle); };
  queue.native().run_foreign(
      [](const void* context, void* handle) { (*static_cast<decltype(&call)>(context))(handle); },
      &call);
}

/// Gives the number of launches.
int launch_indices(const Functor& functor, IndexLoop loop, const Shape& shape, Queue& queue) {
  if (const DeviceInfo& device = queue.backend().info(); !device.is_host) {
    int launches = 0;
    cut_indices(shape, device, [&](Piece& piece) {
      launch(queue, functor, piece);
      ++launches;
    });
    return launches;
  }
  // Nothing says what a call costs, so even a few are shared out. A caller never waits for a worker
  // that has not started, which bounds the loss.
  const int64_t size = product(shape);
  const int64_t tasks = threads_here() == 1 ? 1 : std::min(size, int64_t{16} * threads_here());
  const auto start_of = [&](int64_t task) {
    return static_cast<int64_t>(Int128{size} * task / tasks);
  };
  run_tasks(tasks, [&](int64_t task) {
    loop(functor.object, shape.data(), start_of(task), start_of(task + 1));
  });
  return 1;
}

void check_target(const char* operation, const Tensor& target, DType dtype) {
  if (target.dtype() != dtype) {
    fail<DTypeError>(operation, "the target's elements are ", target.dtype(), ", not ", dtype);
  }
  check_writable(operation, target.view());
  check_distinct_elements(operation, target.view());
  if (active_trace == nullptr) check_untraced(operation, target.view());
}

void check_input(size_t which, const Tensor& input, DType dtype, const Tensor& out) {
  if (input.dtype() != dtype) {
    fail<DTypeError>("transform", "input ", which, " has elements of ", input.dtype(), ", not ",
                     dtype);
  }
  if (input.device() != out.device()) {
    fail<DeviceError>("transform", "input ", which, " is on ", input.device().id(),
                      " and the target on ", out.device().id(), ": move one with to(device)");
  }
  broadcast_map("transform", input.shape(), out.shape());
  if (active_trace == nullptr) check_untraced("transform", input.view());
}

/// Whether each point reads the very bytes that it writes.
bool coincide(const View& input, const View& target) {
  for (size_t axis = 0; axis < target.shape().size(); ++axis) {
    if (target.shape()[axis] > 1 && input.layout.strides()[axis] != target.layout.strides()[axis]) {
      return false;
    }
  }
  return input.address == target.address && size_of(input.dtype) == size_of(target.dtype);
}

/// The operands of a `transform`, broadcast to its target and safe from its writes.
struct Operands {
  Operands(const Tensor& out, std::span<const TransformInput> inputs) {
    const View& target = out.view();
    for (const TransformInput& input : inputs) {
      numbers.push_back(input.tensor == nullptr ? input.number : nullptr);
      Tensor& tensor = tensors.emplace_back();
      if (input.tensor == nullptr) {
        is_flat = false;
        continue;
      }
      const auto spread = [&](const Tensor& given) {
        return given.shape() == out.shape() ? given : given.broadcast_to(out.shape());
      };
      tensor = spread(*input.tensor);
      if (coincide(tensor.view(), target)) {
        in_place = true;
      } else if (may_overlap(tensor.view().footprint(), target.footprint())) {
        tensor = spread(input.tensor->copy());
      }
      is_flat &= tensor.layout().is_contiguous();
    }
    is_flat &= target.layout.is_contiguous();
  }

  std::vector<Tensor> tensors;       ///< Empty handles for numbers.
  std::vector<const void*> numbers;  ///< Null for tensors.
  bool in_place = false;
  bool is_flat = true;
};

Kernel transform_kernel(const View& target, std::span<const TransformInput> inputs,
                        const Operands& operands) {
  Kernel kernel;
  const Layout everywhere(target.shape(), filled(target.shape().size(), 0));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Layout& layout = inputs[i].tensor == nullptr ? everywhere : operands.tensors[i].layout();
    const Access access = add_strided_buffer(kernel, {inputs[i].dtype}, layout);
    kernel.instructions.push_back(
        {.type = Instruction::Type::Load, .dtype = inputs[i].dtype, .access = access});
  }
  kernel.instructions.push_back({.type = Instruction::Type::Call, .dtype = target.dtype});
  kernel.stores = {
      {add_strided_buffer(kernel, {target.dtype, target.misalignment()}, target.layout),
       static_cast<int>(inputs.size())}};
  kernel.in_place = operands.in_place;
  arrange_axes(kernel);
  if (is_verifying()) verify(kernel);
  return kernel;
}

/// A `transform`, but for its functor and its addresses.
struct TransformLaunch {
  /// `numbers` has each input's `Uniform`, or null for a tensor, and `tensors` the addresses of the
  /// others and then the target's. Gives the number of launches.
  int operator()(const Functor& functor, Queue& queue, std::span<const void* const> numbers,
                 std::byte* const* tensors) {
    const DeviceInfo& device = queue.backend().info();
    SmallVector<std::byte*, 8> buffers;
    for (const void* number : numbers)
      buffers.push_back(number == nullptr ? *tensors++
                        : device.is_host  ? static_cast<std::byte*>(const_cast<void*>(number))
                                          : nullptr);
    buffers.push_back(*tensors);
    if (device.is_host) {
      const uint64_t arguments[] = {std::bit_cast<uint64_t>(loop),
                                    std::bit_cast<uint64_t>(functor.object)};
      if (!on_host) on_host = queue.backend().prepare(kernel);
      on_host->run(queue, buffers.data(), arguments);
      return 1;
    }
    int launches = 0;
    // A launcher copies a `Uniform` for each input, even for a tensor.
    alignas(16) static constexpr std::byte unused[16] = {};
    SmallVector<const void*, 8> uniforms;
    for (const void* number : numbers) uniforms.push_back(number != nullptr ? number : unused);
    cut_transform(kernel, {buffers.data(), buffers.size()}, width, count, device,
                  [&](Piece& piece) {
                    piece.numbers = uniforms.data();
                    launch(queue, functor, piece);
                    ++launches;
                  });
    return launches;
  }

  Kernel kernel;
  BlockLoop loop;
  int width;
  int count;
  std::shared_ptr<Thunk> on_host = {};
};

void trace_transform(const Functor& functor, const Tensor& out,
                     std::span<const TransformInput> inputs, const Operands& operands,
                     const TransformLaunch& work) {
  struct alignas(16) Bytes : std::array<std::byte, 16> {};
  std::vector<Tensor> tensors;
  std::vector<std::optional<Bytes>> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor != nullptr) {
      tensors.push_back(operands.tensors[i]);
    } else {
      std::memcpy(values[i].emplace().data(), inputs[i].number, size_of(inputs[i].dtype));
    }
  }
  trace_functor(functor, out.view().backend(), tensors, &out, [work, values]() -> FunctorRun {
    return
        [own = work, values](const Functor& copy, Queue& queue, std::byte* const* buffers) mutable {
          SmallVector<const void*, 8> numbers;
          for (const std::optional<Bytes>& value : values)
            numbers.push_back(value ? value->data() : nullptr);
          own(copy, queue, {numbers.data(), numbers.size()}, buffers);
        };
  });
}

}  // namespace

void* target_of(const char* operation, const Tensor& tensor, DType dtype, int rank) {
  check_target(operation, tensor, dtype);
  check_rank(operation, tensor.shape(), rank);
  return tensor.view().address;
}

bool runs_down_columns(const Layout& layout) {
  return layout.shape().front() > 1 &&
         (layout.shape().back() == 1 ||
          std::abs(layout.strides().front()) < std::abs(layout.strides().back()));
}

void run_indices(const Functor& functor, IndexLoop loop, Device device, const Shape& shape,
                 int rank, const Tensor* target) {
  check_rank(functor.operation, shape, rank);
  const int64_t size = checked_size(functor.operation, shape);
  check_compiled(functor, loop != nullptr, device);
  const UseThreads limit(functor.operation, functor.threads);
  if (size == 0) return;

  if (active_trace != nullptr) {
    return trace_functor(functor, device.backend(), {}, target, [loop, shape]() -> FunctorRun {
      return [loop, shape](const Functor& copy, Queue& queue, std::byte* const* buffers) {
        if (copy.aim != nullptr) copy.aim(copy.object, buffers[0]);
        launch_indices(copy, loop, shape, queue);
      };
    });
  }

  Queue& queue = current_queue(device.backend());
  Submission submission(queue);
  if (target != nullptr) {
    submission.writes(target->view());
    note_write(target->view());
  }
  count(counters.kernels_launched, launch_indices(functor, loop, shape, queue));
}

void run_transform(const Functor& functor, BlockLoop loop, const Tensor& out, DType dtype,
                   std::span<const TransformInput> inputs, int width, int count) {
  check_target("transform", out, dtype);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor != nullptr) check_input(i, *inputs[i].tensor, inputs[i].dtype, out);
  }
  check_compiled(functor, loop != nullptr, out.device());
  const UseThreads limit("transform", functor.threads);
  if (out.size() == 0) return;

  const View& target = out.view();
  const Operands operands(out, inputs);
  const auto plan = [&] {
    return TransformLaunch{transform_kernel(target, inputs, operands), loop, width, count};
  };
  if (active_trace != nullptr) return trace_transform(functor, out, inputs, operands, plan());

  Queue& queue = current_queue(target.backend());
  Submission submission(queue);
  SmallVector<std::byte*, 8> addresses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor == nullptr) continue;
    submission.reads(operands.tensors[i].view());
    addresses.push_back(operands.tensors[i].view().address);
  }
  submission.writes(target);
  addresses.push_back(target.address);
  note_write(target);

  constexpr int64_t too_few_to_plan = 4096;
  if (out.device() == Device() && operands.is_flat && out.size() <= too_few_to_plan) {
    detail::count(counters.kernels_launched);
    SmallVector<const void*, 8> dense;
    for (const std::byte* address : addresses) dense.push_back(address);
    return loop(functor.object, target.address, dense.data(), out.size());
  }
  detail::count(counters.kernels_launched,
                plan()(functor, queue, operands.numbers, addresses.data()));
}

}  // namespace strida::detail
