// Tensors split in blocks over the ranks of an MPI communicator. Link with `strida::mpi`.
//
// What is called collective must be called by every rank of the communicator, in one order and with
// the same arguments, devices apart. If the ranks disagree, or one of them fails, all of them throw
// the same error. MPI is called only from the calling thread, and never initialised or finalised.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include <strida/strida.hpp>

namespace strida::mpi {
namespace detail {

struct State;
using strida::detail::AxisSet;

/// An argument that has one bool for all the axes, or one for each.
struct Flags {
  Flags(bool all) : values({all}) {}
  Flags(std::initializer_list<bool> each) : values(each) {}
  Flags(std::vector<bool> each) : values(std::move(each)) {}
  std::vector<bool> values;
};

}  // namespace detail

/// A call of MPI that failed.
class MpiError : public Error {
 public:
  using Error::Error;
};

/// How to split a tensor: `{.grid = {0, 0, 1}, .halo = 1, .periodic = {true, false, false}}`.
struct ShardOptions {
  /// The number of blocks along each axis, whose product is the number of ranks. The axes with 0,
  /// or all if it is empty, share the ranks that are left so that the blocks are nearest to cubes.
  IntList grid = {};
  /// How many of its neighbours' elements a block keeps on each side: for all axes, or for each.
  detail::AxisSet halo = 0;
  /// Whether an axis's two ends are neighbours.
  detail::Flags periodic = false;
  /// By default that of the source, if there is one, else float32.
  std::optional<DType> dtype = {};
  /// It may differ between ranks. By default that of a `Sharded` source, else the CPU.
  std::optional<Device> device = {};
};

/// A box of elements. As `Sharded::block` gives it, `start` counts in the whole tensor.
struct Block {
  IntList start;
  Shape shape;

  /// For `tensor(block.indices())`.
  std::vector<Index> indices() const;
  friend bool operator==(const Block& a, const Block& b) = default;
};

/// Halos on their way. Dropping it finishes it.
class [[nodiscard]] Exchange {
 public:
  explicit Exchange(std::shared_ptr<detail::State> state) : state_(std::move(state)) {}
  Exchange(Exchange&&) noexcept = default;
  Exchange& operator=(Exchange&&) = delete;
  ~Exchange();

  /// Whether all the messages have gone and come. Most MPIs move large ones only during a call, so
  /// call this now and then during long work on the CPU.
  bool progress();
  /// Waits for the messages, and writes the halos.
  void finish();

 private:
  std::shared_ptr<detail::State> state_;
};

/// A handle on one rank's block of a tensor. Copying it copies no data, and dropping it calls
/// nothing of MPI's. It may be an argument of a compiled function that makes no collective call.
///
/// Along an axis of length n in p blocks, the first n % p have n / p + 1 elements and the others
/// n / p, which may be none. Ranks take the blocks in row-major order, as in `MPI_Cart_create`.
class Sharded {
 public:
  /// No tensor. Any use but assignment throws `Error`.
  Sharded() = default;
  /// Collective: a new tensor of zeros, halos included. It works on its own copy of the
  /// communicator, so its messages never meet yours. Throws `ShapeError` for options that do not
  /// fit.
  Sharded(MPI_Comm communicator, const Shape& shape, const ShardOptions& options = {});

  /// The shape of the whole tensor.
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  /// All filled in, so that `Sharded(x.communicator(), x.shape(), x.options())` is split as `x` is.
  ShardOptions options() const;
  /// The number of blocks along each axis.
  const IntList& grid() const;
  /// Its copy, which lasts as long as it does. Past 512 living tensors, new ones share one.
  MPI_Comm communicator() const;
  /// The part of the whole tensor that this rank has, or that another has.
  Block block() const;
  Block block(int rank) const;

  /// This rank's elements: a view, to which every expression applies.
  Tensor local() const;
  /// The same with its halos around it.
  Tensor with_halo() const;
  /// `local()` moved by these offsets, for a stencil. Throws `IndexError` if one passes the halo.
  Tensor shifted(const IntList& offsets) const;

  /// Collective: starts to fill the halos, corners included, with the elements as they are now.
  /// Until it finishes, `local()` is free to use and the halos that other ranks fill are not. A
  /// halo beyond an end that is not periodic is left as it is, for your boundary values.
  Exchange start_exchange() const;
  /// Collective: both steps at once.
  void exchange_halos() const { start_exchange().finish(); }
  /// The box of `local()` in which a stencil as wide as the halo reads nothing from another rank.
  Block interior() const;
  /// Boxes of `local()` that hold each of the other elements once.
  std::vector<Block> rim() const;

  /// Collective: takes the elements of a tensor of this shape, however that is split and on
  /// whichever devices. It converts as `Tensor::assign` does, and leaves the halos as they are.
  void copy_from(const Sharded& source) const;

  /// For the library's own use.
  detail::State& state() const;

 private:
  friend struct strida::detail::Tree<Sharded>;

  std::shared_ptr<detail::State> state_;
};

/// Collective: a GPU for this rank, dealt in turn to the ranks of each machine; else
/// `Device::best()`.
Device local_device(MPI_Comm communicator);

// Moving elements. All are collective.

/// Splits a tensor that the root has on any device. The other ranks' `whole` is ignored. A dtype
/// converts as `astype` does.
Sharded scatter(MPI_Comm communicator, const Tensor& whole, const ShardOptions& options = {},
                int root = 0);
/// The whole tensor, on the root's device. The other ranks get a tensor with no elements.
Tensor gather(const Sharded& x, int root = 0);
/// The whole tensor, on every rank's device.
Tensor all_gather(const Sharded& x);
/// The same elements split another way, with only the halos that the options ask for: `resplit(x,
/// {.grid = {1, 0}})` splits the second axis alone.
Sharded resplit(const Sharded& x, const ShardOptions& options);

// Reductions. All are collective, and give each rank the whole result on its device, with the same
// bits. Axes and dtypes are as in <strida/reduction.hpp>.

/// What to reduce: a `Sharded`, or values of the shape of its `local()`, as in
/// `sum({x, square(x.local() - y.local())})`.
struct Terms {
  Terms(const Sharded& x) : layout(x), values(x.local()) {}
  Terms(Sharded x, Expr own) : layout(std::move(x)), values(std::move(own)) {}

  Sharded layout;
  Expr values;
};

/// The sum, the product and the mean. A floating result's last bits depend on the grid.
Tensor sum(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false));
Tensor prod(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
Tensor mean(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
/// The extreme value; NaN if there is one.
Tensor max(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false));
Tensor min(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false));
/// The position of the first extreme value, counted in row-major order along the axes of the whole.
Tensor argmax(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
              KeepDims keep = keepdims(false));
Tensor argmin(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
              KeepDims keep = keepdims(false));
/// The variance and its root, from the deviations about the whole's mean.
Tensor var(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false), double correction = 0);
Tensor std(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false), double correction = 0);
/// Whether every element, or any, is not zero.
Tensor all(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false));
Tensor any(const Terms& x, const detail::AxisSet& axes = detail::AxisSet::all(),
           KeepDims keep = keepdims(false));

/// Collective: the complex Fourier transform along some axes, and its inverse, split as `x` is. An
/// axis that is split is made whole by splitting the others, so there must be at least two.
Sharded fftn(const Sharded& x, const detail::AxisSet& axes = detail::AxisSet::all(),
             fft::Norm norm = fft::Norm::Backward);
Sharded ifftn(const Sharded& x, const detail::AxisSet& axes = detail::AxisSet::all(),
              fft::Norm norm = fft::Norm::Backward);

// Files, which every rank must see under the same name. Both are collective, and throw `IoError`.

/// Reads a `.npy` file through MPI-IO, each rank its own block.
Sharded load(MPI_Comm communicator, const strida::detail::Path& path,
             const ShardOptions& options = {});
/// Writes one `.npy` file through MPI-IO, the same however the tensor is split. It replaces the
/// file in one step, so a failure leaves the old one whole.
void save(const strida::detail::Path& path, const Sharded& x);

}  // namespace strida::mpi

namespace strida::detail {

template <>
struct Tree<mpi::Sharded> {
  using Type = mpi::Sharded;

  static void write(Flat& flat, const mpi::Sharded& x, Function& function);
  static Type read(FlatReader& reader, const mpi::Sharded& like);
};

}  // namespace strida::detail
