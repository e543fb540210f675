// Moving views of tensors between ranks. Halos, scatter, gather and re-splitting are all this.
#pragma once

#include <cstddef>
#include <vector>

#include "communicator.hpp"

namespace strida::mpi::detail {

/// A view, and the rank that it goes to or comes from.
struct Parcel {
  int peer;
  Tensor view;
};

/// Whether MPI can be given the address of a device's memory.
bool mpi_reaches(Device device);
/// A buffer for a device's elements on the host: page-locked, if that speeds the copy.
Tensor host_buffer(const Shape& shape, DType dtype, Device device);

/// One message goes each way between two ranks. It is packed on the device, and staged on the host
/// unless MPI takes the device's memory.
class Transfer {
 public:
  /// Whether MPI may work on a view that is dense, instead of a copy. If so, the views are not to
  /// be touched between `pack` and `finish`.
  enum class Copy { Always, IfNeeded };

  /// It takes all the memory that it needs, and does not communicate. The views of each list have
  /// one device, and all have one dtype. A peer's are in the order of that peer's own list.
  Transfer(const Communicator& communicator, std::vector<Parcel> sends,
           std::vector<Parcel> receives, Copy copy);

  /// The first step, which does not communicate either.
  void pack();
  void post();
  bool progress();
  void finish();
  bool is_running() const { return is_running_; }

 private:
  struct Message {
    int peer;
    Tensor bytes;  ///< Dense, and where MPI can reach it.
  };

  /// What is sent, or what is received.
  struct Side {
    Side(std::vector<Parcel> parcels, int own_rank, Copy copy);

    std::vector<Tensor> own;  ///< These stay on this rank.
    std::vector<Message> messages;
    std::vector<Tensor> views;
    std::vector<Tensor> slots;  ///< Each view's place in `packed`.
    Tensor packed;
    Tensor staged;  ///< The same handle, unless MPI cannot reach that.
    bool is_staged = false;
  };

  void post_side(const Side& side, bool is_sending);

  const Communicator& communicator_;
  Side out_;
  Side in_;
  std::vector<MPI_Request> requests_;
  bool is_running_ = false;
};

}  // namespace strida::mpi::detail
