// The immutable nodes of an expression. They check nothing: src/ops does that first.
#pragma once

#include <span>
#include <vector>

#include <strida/detail/ref.hpp>
#include <strida/expr.hpp>
#include <strida/manipulation.hpp>
#include <strida/scalar.hpp>

#include "core/affine_map.hpp"
#include "core/counted.hpp"
#include "core/recycled.hpp"
#include "ir/library/call.hpp"
#include "ir/ops.hpp"
#include "ir/reducer.hpp"
#include "runtime/memory/view.hpp"

namespace strida::detail {

struct OpDef;
using NodeRef = Ref<const Node>;

struct Node : Counted, Recycled<Node> {
  /// What a node computes, and what its `parameters` hold.
  enum class Type : std::uint8_t {
    Leaf,      ///< The elements of `view`.
    Number,    ///< A C++ number that has not met a dtype yet. The planner never sees one.
    Constant,  ///< The value with these `bits`, passed at launch.
    Literal,   ///< The same, but compiled in: for the fixed numbers of Strida's own formulas.
    Iota,      ///< 0, 1, 2, ... along the only axis.
    Apply,     ///< `op` of the inputs, which broadcast.
    Affine,    ///< The input's starts, then (result axis, source axis, step) for each link.
    Reshape,
    Pad,      ///< A `PadMode`, then each axis's shift. Input 1 is the fill of `PadMode::Constant`.
    Inflate,  ///< Each axis's step.
    Concat,   ///< The axis.
    Gather,   ///< The axis, then an `Indexer`. Input 1 has the indices; the other axes broadcast.
    Reduce,   ///< A mask of the axes, which the node keeps with length 1.
    Scan,     ///< The axis.
    Composite,  ///< The attributes of `def`, which lowering replaces with simpler nodes.
    Call,    ///< The same for an op that has several results, or may be a library call. It has the
             ///< first's type.
    Result,  ///< Which of the results of its input, a `Call`, it is.
  };

  Node(Type what, DType result) : type(what), dtype(result) {}
  Node(Type what, DType result, const Shape& lengths) : type(what), dtype(result), shape(lengths) {}

  const Node& input(size_t i) const { return *inputs[i]; }
  bool is_number() const { return type == Type::Number; }

  Type type;
  ScalarOp op = ScalarOp::Add;
  Reducer reducer = Reducer::Sum;
  /// Its values are those of its dtype even if that has 16 bits: they were stored or cast, and
  /// since then only moved.
  bool is_rounded = false;
  DType dtype;
  const OpDef* def = nullptr;

  Backend* backend = nullptr;  ///< Null until it meets a tensor or is given a device.
  /// A constant's value in its compute type, or the version of a leaf's storage when it was read.
  uint64_t bits = 0;
  /// A `Number`'s value. In a trace, also the bound number that has a `Constant`'s bits.
  Scalar number = false;
  Ref<const View> view;
  SmallVector<const Node*, 3> inputs;  ///< Each holds a reference.
  /// For a value that is float32 or complex64 only by default: the same one computed in double
  /// precision, which takes its place where it meets that. It holds a reference.
  const Node* twin = nullptr;
  Shape shape;
  IntList parameters;
  mutable const Node* next_dead;  ///< Only while it is being freed.
};

NodeRef make_leaf(const View& view);
/// The elements as they are when it is evaluated, whatever is written until then.
NodeRef make_unversioned_leaf(const View& view);
NodeRef make_number(const Scalar& number);
/// A `Constant` or a `Literal`, of a dtype that is not complex.
NodeRef make_constant(Node::Type type, DType dtype, uint64_t bits);
/// A `Constant` with the bits of an integer, which may be bound.
NodeRef make_constant(DType dtype, const Scalar& bits);
NodeRef make_iota(int64_t length, DType dtype, Backend* backend);

/// Takes over the operands. Throws where their shapes or devices do not agree.
NodeRef make_apply(const char* operation, ScalarOp op, DType dtype, std::span<NodeRef> operands);

/// A map of a leaf is another leaf. A device, if given, is that of a node which had none.
NodeRef make_affine(const Node& source, const AffineMap& map, Backend* backend = nullptr);
NodeRef make_reshape(const Node& source, const Shape& shape);
/// Result index `i` reads source index `i - shift`, continued past the ends as the mode says.
NodeRef make_pad(const Node& source, const Shape& shape, const IntList& shifts, PadMode mode,
                 const Node* fill = nullptr);
NodeRef make_inflate(const Node& source, const Shape& shape, const IntList& steps);
NodeRef make_concat(std::span<const NodeRef> sources, const Shape& shape, size_t axis,
                    Backend* backend);
NodeRef make_gather(const Node& source, const Node& indices, const Shape& shape, size_t axis,
                    Indexer indexer);
/// A `Composite` or a `Call`: see `make_op`. Throws where the devices of the inputs do not agree.
NodeRef make_op_node(Node::Type type, const OpDef& def, DType dtype, const Shape& shape,
                     std::span<const Expr> inputs, const Attributes& attributes);
NodeRef make_result(const Node& call, size_t which, DType dtype, const Shape& shape,
                    bool is_rounded);
NodeRef make_reduce(const Node& source, Reducer reducer, AxisMask axes);
NodeRef make_scan(const Node& source, Reducer reducer, size_t axis);

/// The same value with this `twin`, or with none. Any other new node has one if all its
/// single-precision inputs do.
NodeRef with_twin(const Node& node, NodeRef twin);
/// The same value, which takes the device of whatever it meets.
NodeRef without_device(const Node& node);
/// The same operation, with no twin, on other inputs of the same types. It folds as its `make_`
/// does.
NodeRef with_inputs(const Node& node, std::span<const Expr> inputs);

/// The name of what a node does, for messages.
const char* name_of(const Node& node);

/// Throws `Error` if Strida has overwritten a leaf's elements since the leaf was made.
void check_not_overwritten(const Node& leaf);
/// The same, at the cost of one comparison where nothing at all has been written.
inline void check_unchanged(const Node& leaf) {
  if (leaf.view->storage->writes.version() != leaf.bits) check_not_overwritten(leaf);
}

/// The dtype in which memory holds a node's values whole. A 16-bit float that has been computed,
/// and not only moved or cast, needs float32.
inline DType stored_type(const Node& value) {
  return value.is_rounded ? value.dtype : compute_type(value.dtype);
}

/// Whether it is a cast to its input's own dtype, which at most rounds a 16-bit float.
inline bool only_rounds(const Node& node) {
  return node.type == Node::Type::Apply && node.op == ScalarOp::Cast &&
         node.input(0).dtype == node.dtype;
}

/// The map of an `Affine` node.
AffineMap map_of(const Node& affine);

/// The axis along which a node's elements are likely to be read from neighbouring addresses.
size_t dense_axis(const Node& value);

/// Whether one kernel should sweep each row of a value several times. A row must then belong to one
/// core or one block of threads: that pays while it stays in cache, and there are rows enough to go
/// round. Rows that lie across memory come many at a time, so they must be far shorter.
bool can_revisit_rows(const Node& value, AxisMask along, int64_t rows, int64_t length);

[[noreturn]] void refuse_mixed_devices(const char* operation, const Backend& a, const Backend& b);

/// Where a value with this `backend` is computed, if it meets no other.
inline Device device_or_default(Backend* backend) {
  return backend != nullptr ? Device(*backend) : default_device();
}

/// The device that two operands share; either may have none. Throws `DeviceError`.
inline Backend* common_backend(const char* operation, Backend* a, Backend* b) {
  if (a != b && a != nullptr && b != nullptr) refuse_mixed_devices(operation, *a, *b);
  return a != nullptr ? a : b;
}

}  // namespace strida::detail
