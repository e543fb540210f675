// `x[m]` in a trace, where the number of selected elements is not known.
//
// It is all of `x`, tagged with `m`. Element-wise work is done on all of it and keeps the tag, and
// a reduction or `y[m] = ...` then leaves out what the mask does.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "arguments.hpp"

namespace strida::python {

/// A mask as it was when it selected something.
class Mask {
 public:
  explicit Mask(const Array& flags);
  Mask(const Mask&) = delete;
  Mask& operator=(const Mask&) = delete;
  ~Mask();

  int rank() const { return flags_.rank(); }
  /// Throws `TraceError` if it has been written since.
  Expr value() const;
  /// Throws `TraceError` unless the two are known to select the same.
  void check_same(const Mask& other) const;

  /// Called before any write.
  static void note_write(const Tensor& target);
  /// Called before a loop, any of whose iterations may write them.
  static void note_loop();

 private:
  void check_unchanged() const;

  Array flags_;
  Expr first_value_;  ///< Only to compare with.
  bool has_changed_ = false;
  std::uint32_t trace_ = detail::active_trace_id();
  std::list<Mask*>::iterator place_;
};

/// `x[mask]`.
Array select(const Array& x, const Array& mask);
/// `table[indices]`, for tagged indices. Those that are not selected are not looked up.
Array take_selected(const Array& table, const Array& indices);
/// `target[mask] = values`, for values that are tagged with that mask.
void assign_selected(const Array& target, const Array& mask, const Array& values);
/// A reduction of a tagged value; nothing for any other.
std::optional<Array> reduce_if_selected(const char* reduction, const Value& x,
                                        const MaybeAxes& axes, bool keeps_axes,
                                        double correction = 0, std::optional<DType> dtype = {});

/// Takes the tags off the operands of one element-wise operation, and finds that of its result.
class Untagger {
 public:
  Array operator()(const Array& operand);
  Value operator()(const Value& operand);
  std::optional<Value> operator()(const std::optional<Value>& operand) {
    return operand ? std::optional((*this)(*operand)) : std::nullopt;
  }

  /// Throws `TraceError` unless the operands would have broadcast whatever the count.
  std::shared_ptr<const Mask> tag() const;

 private:
  std::shared_ptr<const Mask> mask_;
  int rank_ = 0;         ///< Of the tagged operands, as they are held.
  int plain_rank_ = 0;   ///< The highest among the others, less any leading axes of length 1.
  int padded_rank_ = 0;  ///< With those.
};

inline bool is_tagged(const Array& operand) { return operand.tag() != nullptr; }
inline bool is_tagged(const Value& operand) {
  const Array* array = as_array(operand.object);
  return array != nullptr && is_tagged(*array);
}
inline bool is_tagged(const std::optional<Value>& operand) {
  return operand && is_tagged(*operand);
}

/// The result of an element-wise function, whose operands may be tagged.
template <class Function, class... Operands>
Array elementwise(const Function& function, const Operands&... operands) {
  if (!(is_tagged(operands) || ...)) return Array::of(function(operands...));
  Untagger untag;
  return [&](const auto&... wholes) {
    std::shared_ptr<const Mask> tag = untag.tag();
    return Array::of(function(wholes...)).tagged(std::move(tag));
  }(untag(operands)...);
}

/// `self = function(self, operand_of(other))`, in place.
template <class Function, class OperandOf>
void update_elementwise(const char* name, Array& self, const Value& other, const Function& function,
                        const OperandOf& operand_of) {
  if (!is_tagged(self)) return self.update(name, function, [&] { return operand_of(other); });
  self = elementwise(
      [&](const Array& a, const Value& b) {
        const Expr value = function(a.expr(), operand_of(b));
        binding::check_assignable(name, value, a.shape(), a.dtype());
        return astype(value, a.dtype());
      },
      self, other);
}

}  // namespace strida::python
