// A GPU's copy engine reaches only pinned memory. Pageable memory goes through pinned blocks in
// turn: the CPU's threads fill or drain one while the engine works on another.
#include "runtime/memory/transfer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/text.hpp"
#include "runtime/registry.hpp"
#include "runtime/stream/submission.hpp"
#include "runtime/thread_pool.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail {
namespace {

/// Up to this size the driver's own path downloads as fast.
constexpr int64_t piece_bytes = 4 << 20;

void copy_on_host(std::byte* to, const std::byte* from, int64_t bytes) {
  constexpr int64_t share = 256 << 10;
  run_tasks(ceil_div(bytes, share), [&](int64_t i) {
    std::memcpy(to + i * share, from + i * share, std::min(share, bytes - i * share));
  });
}

/// A pinned block, from among few sizes since pinning is slow.
Ref<const Storage> take_block(Queue& queue, int64_t bytes) {
  const auto size = std::max<int64_t>(std::bit_ceil(static_cast<uint64_t>(bytes)), 64 << 10);
  return allocate_storage(queue.backend(), Memory::Pinned, size);
}

void copy_through(Queue& queue, const Storage& block, void* to, const void* from, int64_t bytes) {
  {
    Submission submission(queue);
    submission.uses(block, UseLog::everything, true);
    queue.native().copy(to, from, bytes);
  }
  if (!queue.backend().has_streams())
    queue.record_event();  // So that a wait is for this piece alone.
}

void upload(Queue& queue, std::byte* to, const std::byte* from, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += piece_bytes) {
    const int64_t size = std::min(piece_bytes, bytes - done);
    const Ref<const Storage> block = take_block(queue, std::min(piece_bytes, bytes));
    block->uses.wait(UseLog::everything, true);
    copy_on_host(block->origin, from + done, size);
    copy_through(queue, *block, to + done, block->origin, size);
  }
}

void download(Queue& queue, std::byte* to, const std::byte* from, int64_t bytes) {
  const Ref<const Storage> blocks[] = {take_block(queue, piece_bytes),
                                       take_block(queue, piece_bytes)};
  for (int64_t next = 0; next < bytes + piece_bytes; next += piece_bytes) {
    if (next < bytes) {
      const Storage& block = *blocks[next / piece_bytes % 2];
      copy_through(queue, block, block.origin, from + next, std::min(piece_bytes, bytes - next));
    }
    if (const int64_t done = next - piece_bytes; done >= 0) {
      const Storage& block = *blocks[done / piece_bytes % 2];
      block.uses.wait(UseLog::everything, true);
      copy_on_host(to + done, block.origin, std::min(piece_bytes, bytes - done));
    }
  }
}

}  // namespace

void transfer(const View& to, const View& from) {
  if (active_trace != nullptr) refuse_second_device("copy", from.backend(), to.backend());
  check_untraced("copy", from);
  check_untraced("copy", to);
  const bool uploads = &from.backend() == &cpu_backend();
  const View& host = uploads ? from : to;
  Backend& device = (uploads ? to : from).backend();
  Queue& queue = current_queue(device);
  const int64_t bytes = to.layout.size() * size_of(to.dtype);
  const bool is_pinned = host.storage->side == Side::Pinned;
  if (!is_pinned && queue.is_capturing()) {
    fail<DeviceError>("copy",
                      "a stream that is being captured can exchange data with the host "
                      "only through a tensor in Memory::Pinned");
  }

  const bool is_staged = !is_pinned && device.info().is_gpu && (uploads || bytes > piece_bytes);
  {
    Submission submission(queue);
    submission.reads(from);
    submission.writes(to);
    if (is_staged) {
      (uploads ? upload : download)(queue, to.address, from.address, bytes);
    } else {
      queue.native().copy(to.address, from.address, bytes);
    }
  }
  note_write(to);
  if (is_staged ? uploads : is_pinned && !queue.is_default()) return;
  if (is_pinned) {
    host.storage->uses.wait(host.bytes, true);
  } else if (!is_staged) {
    queue.native().drain();
  }
  device.check_fault();
}

}  // namespace strida::detail
