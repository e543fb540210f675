// OpDef: all that defines an op which is more than one primitive node. The op stays one node until
// a plan is made, so building it costs little and the graph still knows what it is.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/node.hpp"

namespace strida::detail {

using Inputs = std::span<const Expr>;
using Values = std::vector<Expr>;

struct ValueType {
  DType dtype;
  Shape shape;
  bool is_rounded = false;  ///< As `Node::is_rounded`. Only a library call's result may be.
};
using ValueTypes = std::vector<ValueType>;

/// A derivative along one direction, with its value's dtype and shape. With none it is zero.
using Tangent = std::optional<Expr>;
using Tangents = std::vector<Tangent>;

/// Where an op is differentiated: its inputs and results, and a tangent for some of the inputs.
struct Point {
  Inputs inputs;
  Inputs results;
  std::span<const Tangent> tangents;
};

/// A bit for each of an op's inputs.
using InputSet = std::uint64_t;

/// The rules take the op's node for its type and its attributes, and its inputs already lowered.
/// What they give may hold further ops. They must not read a number's value or an address, since
/// their plan serves every graph with the same key.
struct OpDef {
  const char* name;
  /// The results' dtypes and shapes. It runs at the call, and throws the user's errors.
  ValueTypes (*infer)(Inputs inputs, const Attributes& attributes);
  /// Its meaning in simpler ops, for any device.
  Values (*decompose)(const Node& node, Inputs inputs) = nullptr;
  /// A faster way, or nothing to leave it to the others. Only this rule may choose by strides or
  /// by the device.
  Values (*lower)(const Node& node, Inputs inputs, const DeviceInfo& device) = nullptr;
  /// Where a back end has this, it comes before `decompose`, and is given the same attributes.
  const LibraryOp* library = nullptr;

  /// The results' tangents, made with ops that are linear in the inputs'. They may still have to be
  /// broadcast. With no rule it is that of `decompose`, or else an error.
  Tangents (*jvp)(const Node& node, const Point& at) = nullptr;
  /// For an op that a `jvp` uses: the cotangents of the inputs in which its first result is linear,
  /// given that result's. Reverse mode is `jvp` and then this.
  Tangents (*transpose)(const Node& node, Inputs inputs, InputSet linear,
                        const Expr& cotangent) = nullptr;
  /// For reverse mode: the same value from an op with further results, which its `jvp` reads. With
  /// no rule, or no results, the op stays as it is.
  Values (*with_residuals)(const Node& node, Inputs inputs, const DeviceInfo& device) = nullptr;
  /// The results for many inputs at once, along a new first axis. Every input has that axis, but
  /// only the `batched` ones differ along it. With no rule, or no results, it is that of
  /// `decompose`.
  Values (*batch)(const Node& node, Inputs inputs, InputSet batched) = nullptr;
  /// It needs no such rule, since it takes any axes before those that it works on, and broadcasts
  /// them.
  bool broadcasts = false;
  /// It is mostly lowered to a library call, so its operands and results are in memory in any case.
  bool is_routine = false;
};

/// The results of an op. No input is a bare number.
Values make_results(const OpDef& def, Inputs inputs, const Attributes& attributes = {});
/// The same for an op that has one.
Expr make_op(const OpDef& def, Inputs inputs, const Attributes& attributes = {});
inline Expr make_op(const OpDef& def, std::initializer_list<Expr> inputs,
                    const Attributes& attributes = {}) {
  return make_op(def, Inputs(inputs.begin(), inputs.size()), attributes);
}

inline bool is_passed_as_number(const LibraryOp& op, const Node& input) {
  return op.takes_numbers && input.type == Node::Type::Constant;
}

/// The results of an op if the device has a library that takes these operands, else none.
Values as_library_call(const OpDef& def, Inputs inputs, const Attributes& attributes,
                       const DeviceInfo& device);

/// The `infer` of an op whose result is like its first input.
ValueTypes like_first_input(Inputs inputs, const Attributes& attributes);

/// The `batch` of an op whose first attribute is a mask of axes.
Values batch_along_axes(const Node& node, Inputs inputs, InputSet batched);

/// What `infer` gives for a `Composite` or a `Call`.
ValueTypes result_types(const Node& node);
Values inputs_of(const Node& node);

}  // namespace strida::detail
