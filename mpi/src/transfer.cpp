#include "transfer.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace strida::mpi::detail {
namespace {

/// MPI counts in `int`, so a longer message goes in parts. They arrive in order.
constexpr int64_t most_bytes_in_a_call = int64_t{1} << 30;

void copy_each(const std::vector<Tensor>& targets, const std::vector<Tensor>& sources) {
  for (size_t i = 0; i < targets.size(); ++i) targets[i].copy_from(sources[i]);
}

}  // namespace

bool mpi_reaches(Device device) {
  if (device == Device()) return true;
  if (const char* setting = std::getenv("STRIDA_MPI_DIRECT");
      setting != nullptr && *setting != '\0') {
    const std::string_view word = setting;
    if (word != "0" && word != "1") fail<Error>("STRIDA_MPI_DIRECT", "'", word, "' is not 0 or 1");
    return word == "1";
  }
#if defined(MPIX_CUDA_AWARE_SUPPORT)
  return device.kind() == "cuda" && MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

Tensor host_buffer(const Shape& shape, DType dtype, Device device) {
  return empty(shape, {.dtype = dtype,
                       .device = Device(),
                       .memory = device.is_gpu() ? Memory::Pinned : Memory::Device});
}

Transfer::Side::Side(std::vector<Parcel> parcels, int own_rank, Copy copy) {
  std::ranges::stable_sort(parcels, {}, &Parcel::peer);
  struct Run {
    int peer;
    int64_t first;
    int64_t past;
  };
  std::vector<Run> runs;
  int64_t total = 0;
  for (size_t i = 0; i < parcels.size(); ++i) {
    const Parcel& parcel = parcels[i];
    const Tensor& view = parcel.view;
    const bool is_alone = (i == 0 || parcels[i - 1].peer != parcel.peer) &&
                          (i + 1 == parcels.size() || parcels[i + 1].peer != parcel.peer);
    if (parcel.peer == own_rank) {
      own.push_back(view);
    } else if (copy == Copy::IfNeeded && view.layout().is_contiguous() &&
               mpi_reaches(view.device()) && is_alone) {
      messages.push_back({parcel.peer, view});
    } else {
      if (runs.empty() || runs.back().peer != parcel.peer)
        runs.push_back({parcel.peer, total, total});
      total += view.size();
      runs.back().past = total;
      views.push_back(view);
    }
  }
  if (views.empty()) return;
  const Device device = views[0].device();
  packed = empty({total}, {.dtype = views[0].dtype(), .device = device});
  is_staged = !mpi_reaches(device);
  staged = is_staged ? host_buffer({total}, packed.dtype(), device) : packed;
  for (const Run& run : runs) messages.push_back({run.peer, staged(range(run.first, run.past))});
  int64_t first = 0;
  for (const Tensor& view : views) {
    slots.push_back(packed(range(first, first + view.size())).reshape(view.shape()));
    first += view.size();
  }
}

Transfer::Transfer(const Communicator& communicator, std::vector<Parcel> sends,
                   std::vector<Parcel> receives, Copy copy)
    : communicator_(communicator),
      out_(std::move(sends), communicator.rank(), copy),
      in_(std::move(receives), communicator.rank(), copy) {}

void Transfer::post_side(const Side& side, bool is_sending) {
  std::vector<std::byte*> addresses;
  for (const Message& message : side.messages) {
    const void* first = is_sending ? message.bytes.data<const void>() : message.bytes.data<void>();
    addresses.push_back(static_cast<std::byte*>(const_cast<void*>(first)));
  }
  // MPI knows nothing of streams. Taking the addresses made the current one wait for their users.
  const auto on_a_device = std::ranges::find_if(
      side.messages, [](const Message& message) { return message.bytes.device() != Device(); });
  if (on_a_device != side.messages.end())
    Stream::current(on_a_device->bytes.device()).synchronize();

  for (size_t i = 0; i < addresses.size(); ++i) {
    const Message& message = side.messages[i];
    const int64_t size = message.bytes.size() * static_cast<int64_t>(message.bytes.element_size());
    for (int64_t done = 0; done < size; done += most_bytes_in_a_call) {
      const auto count = static_cast<int>(std::min(size - done, most_bytes_in_a_call));
      std::byte* first = addresses[i] + done;
      MPI_Request* request = &requests_.emplace_back(MPI_REQUEST_NULL);
      const MPI_Comm among = communicator_.get();
      const int tag = communicator_.tag();
      if (is_sending) {
        check(MPI_Isend(first, count, MPI_BYTE, message.peer, tag, among, request), "MPI_Isend");
      } else {
        check(MPI_Irecv(first, count, MPI_BYTE, message.peer, tag, among, request), "MPI_Irecv");
      }
    }
  }
}

void Transfer::pack() {
  copy_each(out_.slots, out_.views);
  if (out_.is_staged) out_.staged.copy_from(out_.packed);
  copy_each(in_.own, out_.own);
}

void Transfer::post() {
  is_running_ = true;
  post_side(in_, false);
  post_side(out_, true);
}

bool Transfer::progress() {
  int is_done = 0;
  check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &is_done,
                    MPI_STATUSES_IGNORE),
        "MPI_Testall");
  return is_done != 0;
}

void Transfer::finish() {
  is_running_ = false;
  const int code =
      MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  requests_.clear();
  check(code, "MPI_Waitall");
  if (in_.is_staged) in_.packed.copy_from(in_.staged);
  copy_each(in_.views, in_.slots);
}

}  // namespace strida::mpi::detail
