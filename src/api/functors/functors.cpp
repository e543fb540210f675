// The library's half of <strida/kernel.hpp>: checks, ordering, and the loops' share of the work.
#include <strida/detail/launch.hpp>

#include <algorithm>
#include <bit>

#include "api/functors/pieces.hpp"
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
  count(counters.kernels_launched);
}

void check_target(const char* operation, const Tensor& target, DType dtype) {
  if (target.dtype() != dtype) {
    fail<DTypeError>(operation, "the target's elements are ", target.dtype(), ", not ", dtype);
  }
  check_writable(operation, target.view());
  check_distinct_elements(operation, target.view());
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
      numbers.push_back(input.number);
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

  std::vector<Tensor> tensors;  ///< Empty handles for numbers.
  std::vector<const void*> numbers;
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

  Queue& queue = current_queue(device.backend());
  Submission submission(queue);
  if (target != nullptr) {
    submission.writes(target->view());
    note_write(target->view());
  }
  if (device != Device()) {
    cut_indices(shape, device.backend().info(),
                [&](Piece& piece) { launch(queue, functor, piece); });
    return;
  }
  // Nothing says what a call costs, so even a few are shared out. A caller never waits for a worker
  // that has not started, which bounds the loss.
  const int64_t tasks = threads_here() == 1 ? 1 : std::min(size, int64_t{16} * threads_here());
  const auto start_of = [&](int64_t task) {
    return static_cast<int64_t>(Int128{size} * task / tasks);
  };
  count(counters.kernels_launched);
  run_tasks(tasks, [&](int64_t task) {
    loop(functor.object, shape.data(), start_of(task), start_of(task + 1));
  });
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
  const bool on_host = out.device() == Device();
  const Operands operands(out, inputs);
  Queue& queue = current_queue(target.backend());
  Submission submission(queue);
  SmallVector<std::byte*, 8> buffers;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor != nullptr) submission.reads(operands.tensors[i].view());
    auto* number = static_cast<std::byte*>(const_cast<void*>(on_host ? inputs[i].number : nullptr));
    buffers.push_back(inputs[i].tensor != nullptr ? operands.tensors[i].view().address : number);
  }
  submission.writes(target);
  buffers.push_back(target.address);
  note_write(target);

  if (!on_host) {
    cut_transform(transform_kernel(target, inputs, operands), {buffers.data(), buffers.size()},
                  width, count, target.backend().info(), [&](Piece& piece) {
                    piece.numbers = operands.numbers.data();
                    launch(queue, functor, piece);
                  });
    return;
  }
  detail::count(counters.kernels_launched);
  constexpr int64_t too_few_to_plan = 4096;
  if (operands.is_flat && out.size() <= too_few_to_plan) {
    SmallVector<const void*, 8> addresses;
    for (const std::byte* buffer : buffers) addresses.push_back(buffer);
    return loop(functor.object, target.address, addresses.data(), out.size());
  }
  const uint64_t arguments[] = {std::bit_cast<uint64_t>(loop),
                                std::bit_cast<uint64_t>(functor.object)};
  target.backend()
      .prepare(transform_kernel(target, inputs, operands))
      ->run(queue, buffers.data(), arguments);
}

}  // namespace strida::detail
