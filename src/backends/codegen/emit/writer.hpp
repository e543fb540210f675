#pragma once

#include <map>
#include <span>
#include <string>

#include "backends/codegen/generate.hpp"
#include "core/text.hpp"

namespace strida::detail::codegen {

/// A dtype's name in device code.
const char* type_name(DType dtype);

/// The text of one device function, and the parameters that it has asked for. Indices have the
/// unsigned type `ix`, in which they wrap; `sx` is its signed twin.
class Writer {
 public:
  explicit Writer(bool wide) : wide_(wide) {}

  /// Which member of a `KernelLoop` is being written, for its names and its numbers.
  struct Scope {
    std::string prefix;
    int first_buffer = 0;
    int first_argument = 0;
    std::span<const int64_t> steps = {};  ///< Of all the loop's buffers.
    std::string iteration = "i";          ///< The one whose addresses `buffer` gives.
  };

  Scope scope;
  /// The macro that heads the function, given its threads.
  const char* heading = "KERNEL";

  template <class... Parts>
  void line(const Parts&... parts) {
    body_.append(2 * depth_, ' ');
    (append(body_, parts), ...);
    body_ += '\n';
  }

  /// Writes `head { ... }` around whatever `fill` writes.
  template <class Fill>
  void block(const std::string& head, const Fill& fill) {
    line(head, head.empty() ? "{" : " {");
    ++depth_;
    fill();
    --depth_;
    line("}");
  }

  /// An unrolled loop of `variable` over [0, count).
  template <class Fill>
  void unrolled(const char* variable, int count, const Fill& fill) {
    block(
        text("UNROLL for (int ", variable, " = 0; ", variable, " < ", count, "; ++", variable, ")"),
        fill);
  }

  // Each of these declares a parameter the first time, and gives its name.
  std::string index(const std::string& name, int64_t value);
  std::string buffer(int number, DType dtype, bool written, bool aliased);
  std::string argument(int number, DType dtype);
  std::string wide_number(const std::string& name, int64_t value);
  std::string pointer(const std::string& name, int buffer, DType dtype);
  std::string tile_map(const std::string& name, int buffer, const TileMap& map);

  /// The position that an index of a dtype names on an axis, or `length` if it is out of range,
  /// which the function then reports as it ends.
  std::string position(const std::string& index, DType dtype, const std::string& length,
                       Indexer indexer);
  /// A statement that has the function report a matrix of a stack, as it would a bad index.
  std::string failure(const std::string& matrix, const std::string& count, int reporter);
  /// Puts definitions before the function. They may use `ix`.
  template <class... Parts>
  void define(const Parts&... parts) {
    (append(definitions_, parts), ...);
  }

  /// `dividend / divisor`, where the divisor is the parameter of that name.
  std::string quotient(const std::string& dividend, const std::string& name, int64_t divisor);

  /// Declares `a<axis>` for each of the axes, outermost first, from their flat position. With a
  /// `last_extent`, that stands for the last axis's own, and its coordinate is named `along`.
  void unflatten(const std::string& position, const std::vector<size_t>& axes, const Shape& extents,
                 int64_t last_extent = 0);
  std::string extent(size_t axis, const Shape& extents) {
    return index(text("n", axis), extents[axis]);
  }

  int index_bytes() const { return wide_ ? 8 : 4; }
  Launch finish(const std::string& comment, int64_t blocks, int threads);

  /// Where a parameter is among those of the finished launch.
  size_t position_of(const std::string& name) const;

 private:
  std::string declare(const std::string& type, const std::string& name, Parameter parameter);

  bool wide_;
  size_t depth_ = 1;
  std::string definitions_;
  std::string body_;
  std::map<std::string, std::pair<std::string, Parameter>> parameters_;
  std::map<std::string, TileMap> maps_;
};

/// A launch that fills the start of a buffer with zeros.
Launch clearing(int buffer, DType dtype, int64_t count, const Limits& limits);

}  // namespace strida::detail::codegen
