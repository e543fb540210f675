// What one thread of a device does with a user's functor. It is the same for CUDA and SYCL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <strida/detail/device_compiler.hpp>
#include <strida/detail/element.hpp>
#include <strida/detail/launch.hpp>

namespace strida::detail {

/// The place of a vector's first element.
struct Spot {
  std::uint32_t row;
  std::uint32_t column;
};

/// Where a thread's vector number `u` of `count` is. It may be past the last row or column.
STRIDA_HOST_DEVICE inline Spot locate(const Grid& grid, std::uint32_t block, std::uint32_t thread,
                                      std::uint32_t u, std::uint32_t width, std::uint32_t count) {
  const bool is_flat = grid.walk == Grid::Walk::Flat;
  const std::uint32_t number = is_flat ? (block * count + u) * grid.threads + thread : block;
  const std::uint32_t down = grid.across.divide(number);
  const std::uint32_t along = number - down * grid.across.value;
  if (is_flat) return {down, along * width};
  return {((down * grid.threads + thread) >> grid.side) * count + u,
          ((along << grid.side) + (thread & ((1U << grid.side) - 1))) * width};
}

/// Calls `visit(row, column)` for a thread's points, when the walk is by lines. A CPU's compiler
/// makes vectors of the threads only if it can see that they are neighbours in the same row.
template <class Visit>
void walk_lines(const Grid& grid, std::uint32_t block, std::uint32_t thread, const Visit& visit) {
  const std::uint32_t down = grid.across.divide(block);
  const std::int32_t column =
      static_cast<std::int32_t>((block - down * grid.across.value) * grid.threads) +
      static_cast<std::int32_t>(thread);
  const std::uint32_t end = (down + 1) * grid.side < grid.rows ? (down + 1) * grid.side : grid.rows;
  // Masked stores are slow, so a block that is all inside its rows takes a path with none.
  if ((block - down * grid.across.value + 1) * grid.threads <= grid.columns) {
    for (std::uint32_t row = down * grid.side; row < end; ++row) visit(row, column);
    return;
  }
  for (std::uint32_t row = down * grid.side; row < end; ++row) {
    if (column < static_cast<std::int32_t>(grid.columns)) visit(row, column);
  }
}

template <int Rank, bool InLines, class F>
struct IndexBody {
  static constexpr bool in_wide_groups = false;

  STRIDA_CALLS_EITHER_SIDE
  STRIDA_HOST_DEVICE void operator()(std::uint32_t block, std::uint32_t thread) const {
    F own = f;
    if constexpr (InLines) {
      walk_lines(grid, block, thread, [&](std::uint32_t row, std::int32_t column) {
        call(own, row, column, std::make_index_sequence<Rank>());
      });
    } else if (const Spot spot = locate(grid, block, thread, 0, 1, 1); spot.row < grid.rows) {
      call(own, spot.row, spot.column, std::make_index_sequence<Rank>());
    }
  }

  STRIDA_CALLS_EITHER_SIDE
  template <std::size_t... axis>
  STRIDA_HOST_DEVICE void call(F& own, std::uint32_t row, std::int64_t column,
                               std::index_sequence<axis...> /*axes*/) const {
    [[maybe_unused]] std::int64_t at[Rank + 1];
    at[Rank > 0 ? Rank - 1 : 0] = column;
    STRIDA_UNROLL
    for (int i = Rank - 2; i >= 0; --i) {
      const std::uint32_t above = i == 0 ? 0 : extents[i].divide(row);
      at[i] = row - above * extents[i].value;
      row = above;
    }
    own((origin[axis] + at[axis])...);
  }

  Grid grid;
  F f;
  std::int64_t origin[Rank + 1] = {};
  Divisor extents[Rank + 1] = {};
};

/// A number that stands for a whole input.
template <class T>
struct Uniform {};
template <Number T>
struct Uniform<T> {
  T value;
};

/// 16 bytes of the widest operand, and no more copies of the functor's code than that needs.
template <class... T>
inline constexpr int vector_width = !(Number<T> && ...)        ? 1
                                    : ((sizeof(T) > 8) || ...) ? 1
                                    : ((sizeof(T) > 4) || ...) ? 2
                                    : ((sizeof(T) > 2) || ...) ? 4
                                                               : 8;
template <class... T>
inline constexpr int vector_count = (sizeof(T) + ...) <= 48 ? 4 : 1;

/// Elements that are moved together. They need no default constructor.
template <class T, int Width>
struct alignas(Width > 1 ? Width * sizeof(T) : alignof(T)) Vector {
  STRIDA_HOST_DEVICE Vector() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  union {
    T items[Width];
  };
};

template <std::size_t which, class T>
struct NumberOf {
  Uniform<T> number;
};

/// The arguments of one launch of `transform`.
template <class F, class Out, class Positions, class... In>
struct Transform;

template <class F, class Out, std::size_t... which, class... In>
struct Transform<F, Out, std::index_sequence<which...>, In...> : NumberOf<which, In>... {
  static constexpr int last = sizeof...(In);

  Transform(const F& functor, const Piece& piece)
      : NumberOf<which, In>{*static_cast<const Uniform<In>*>(piece.numbers[which])}...,
        grid(piece.grid),
        f(functor),
        outer_rank(static_cast<int>(piece.extents.size()) - 1) {
    for (int i = 0; i < outer_rank; ++i) outer[i] = Divisor::of(piece.extents[outer_rank - 1 - i]);
    for (int i = 0; i <= last; ++i) operands[i] = piece.operands[i];
  }

  /// Adds each operand's offset along one outer axis, and gives the row's position above that.
  STRIDA_HOST_DEVICE std::uint32_t descend(int axis, std::uint32_t row,
                                           std::uint32_t* offsets) const {
    const std::uint32_t above = outer[axis].divide(row);
    const std::uint32_t index = row - above * outer[axis].value;
    STRIDA_UNROLL
    for (int i = 0; i <= last; ++i) offsets[i] += index * operands[i].strides[axis];
    return above;
  }

  template <class T>
  STRIDA_HOST_DEVICE T* address(int operand, std::uint32_t offset) const {
    return static_cast<T*>(operands[operand].data) + static_cast<std::int32_t>(offset);
  }

  template <int Width, int Count>
  struct Place {
    std::uint32_t offsets[Count][last + 1];
    int lanes[Count];  ///< How many of each vector's elements exist.
  };
  template <class T, int Width, int Count>
  struct Vectors {
    Vector<T, Width> vectors[Count];
  };

  template <std::size_t operand, class T, int Width, int Count>
  STRIDA_HOST_DEVICE Vectors<T, Width, Count> fetch(const Place<Width, Count>& place) const {
    Vectors<T, Width, Count> in;
    STRIDA_UNROLL
    for (int u = 0; u < Count; ++u) {
      if constexpr (Number<T>) {
        if (operands[operand].data == nullptr) {
          STRIDA_UNROLL
          for (T& item : in.vectors[u].items) item = NumberOf<operand, T>::number.value;
          continue;
        }
      }
      const T* first = address<const T>(operand, place.offsets[u][operand]);
      if (Width > 1 && operands[operand].is_aligned && place.lanes[u] >= Width) {
        if constexpr (std::is_same_v<T, bool>) {
          const auto bytes = *reinterpret_cast<const Vector<unsigned char, Width>*>(first);
          STRIDA_UNROLL
          for (int k = 0; k < Width; ++k) in.vectors[u].items[k] = bytes.items[k] != 0;
        } else {
          in.vectors[u] = *reinterpret_cast<const Vector<T, Width>*>(first);
        }
        continue;
      }
      STRIDA_UNROLL
      for (int k = 0; k < Width; ++k) {
        if (k < place.lanes[u])
          in.vectors[u].items[k] = element_at(first + k * operands[operand].step);
      }
    }
    return in;
  }

  STRIDA_CALLS_EITHER_SIDE
  template <int Width, int Count>
  STRIDA_HOST_DEVICE void store(const Place<Width, Count>& place,
                                const Vectors<In, Width, Count>&... in) const {
    F own = f;
    STRIDA_UNROLL
    for (int u = 0; u < Count; ++u) {
      Vector<Out, Width> results;
      STRIDA_UNROLL
      for (int k = 0; k < Width; ++k) {
        if (k < place.lanes[u]) results.items[k] = static_cast<Out>(own(in.vectors[u].items[k]...));
      }
      Out* first = address<Out>(last, place.offsets[u][last]);
      if (place.lanes[u] >= Width) {
        *reinterpret_cast<Vector<Out, Width>*>(first) = results;
        continue;
      }
      STRIDA_UNROLL
      for (int k = 0; k < Width - 1; ++k) {
        if (k < place.lanes[u]) first[k] = results.items[k];
      }
    }
  }

  /// A GPU's thread fetches all its vectors before it computes any, so that many loads are in
  /// flight.
  template <int Width, int Count>
  STRIDA_HOST_DEVICE void run_vectors(std::uint32_t block, std::uint32_t thread) const {
    Place<Width, Count> place;
    std::uint32_t rows[Count];
    STRIDA_UNROLL
    for (int u = 0; u < Count; ++u) {
      const Spot spot = locate(grid, block, thread, u, Width, Count);
      rows[u] = spot.row;
      place.lanes[u] = spot.row < grid.rows ? static_cast<int>(grid.columns - spot.column) : 0;
      STRIDA_UNROLL
      for (int i = 0; i <= last; ++i) place.offsets[u][i] = spot.column * operands[i].step;
    }
    for (int axis = 0; axis < outer_rank; ++axis) {
      STRIDA_UNROLL
      for (int u = 0; u < Count; ++u) rows[u] = descend(axis, rows[u], place.offsets[u]);
    }
    store(place, fetch<which, In>(place)...);
  }

  /// With `Dense`, every operand has a step of 1.
  template <bool Dense>
  void run_lines(std::uint32_t block, std::uint32_t thread) const {
    F own = f;
    walk_lines(grid, block, thread, [&](std::uint32_t row, std::int32_t column) {
      std::uint32_t offsets[last + 1] = {};
      // With a variable index, each thread would make its own copy of all the arguments.
      STRIDA_UNROLL
      for (int axis = 0; axis < most_outer_axes && axis < outer_rank; ++axis) {
        row = descend(axis, row, offsets);
      }
      const auto step = [&](int operand) { return Dense ? 1 : operands[operand].step; };
      [[maybe_unused]] const auto read =
          [&]<std::size_t operand, class T>(const NumberOf<operand, T>& given) {
            if constexpr (Number<T>) {
              if (operands[operand].data == nullptr) return given.number.value;
            }
            return element_at(address<const T>(operand, offsets[operand]) + column * step(operand));
          };
      address<Out>(last, offsets[last])[column * step(last)] =
          static_cast<Out>(own(read(static_cast<const NumberOf<which, In>&>(*this))...));
    });
  }

  Grid grid;
  F f;
  int outer_rank;
  Divisor outer[most_outer_axes] = {};
  Strided operands[last + 1] = {};
};

template <class Arguments, int Width, int Count>
struct VectorBody : Arguments {
  static constexpr bool in_wide_groups = false;

  STRIDA_HOST_DEVICE void operator()(std::uint32_t block, std::uint32_t thread) const {
    this->template run_vectors<Width, Count>(block, thread);
  }
};

template <class Arguments, bool Dense>
struct LineBody : Arguments {
  static constexpr bool in_wide_groups = Dense;

  void operator()(std::uint32_t block, std::uint32_t thread) const {
    this->template run_lines<Dense>(block, thread);
  }
};

inline namespace STRIDA_COMPILER_NAMESPACE {

template <int Rank, class F, bool InLines = false>
void launch_over_indices(void* object, const Piece& piece, void* queue) {
  if constexpr (may_walk_lines && !InLines) {
    if (piece.grid.walk == Grid::Walk::Lines)
      return launch_over_indices<Rank, F, true>(object, piece, queue);
  }
  IndexBody<Rank, InLines, F> body = {piece.grid, *static_cast<const F*>(object)};
  for (int axis = 0; axis < Rank; ++axis) {
    body.origin[axis] = piece.origin[axis];
    body.extents[axis] = Divisor::of(piece.extents[axis]);
  }
  launch_body(body, queue);
}

template <class F, class Out, class... In>
void launch_transform(void* object, const Piece& piece, void* queue) {
  using Arguments = Transform<F, Out, std::index_sequence_for<In...>, In...>;
  constexpr int count = vector_count<Out, In...>;
  const Arguments arguments(*static_cast<const F*>(object), piece);
  if constexpr (may_walk_lines) {
    if (piece.grid.walk == Grid::Walk::Lines) {
      return piece.in_vectors ? launch_body(LineBody<Arguments, true>{arguments}, queue)
                              : launch_body(LineBody<Arguments, false>{arguments}, queue);
    }
  }
  piece.in_vectors
      ? launch_body(VectorBody<Arguments, vector_width<Out, In...>, count>{arguments}, queue)
      : launch_body(VectorBody<Arguments, 1, count>{arguments}, queue);
}

}  // namespace STRIDA_COMPILER_NAMESPACE
}  // namespace strida::detail
