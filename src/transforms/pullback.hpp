#pragma once

#include "api/compile/function.hpp"
#include "transforms/reverse.hpp"

namespace strida::detail::transforms {

/// A function that has run forward, and what its backward pass needs.
class Linearized final : public Attachment {
 public:
  /// Only the first `seeded` results will have cotangents.
  Linearized(Tape tape, size_t seeded);

  const Tape& tape() const { return tape_; }

  /// Gives the results, and then what `keep` must be given. Only if the arguments will outlast the
  /// backward pass unchanged may it use their memory.
  Tensors forward(const Tensors& tensors, bool may_alias) const;
  /// Takes the rest from the results.
  void keep(Tensors& all);
  /// The arguments' cotangents.
  Tensors backward(const Values& cotangents) const;

  Flat arguments;  ///< For their form.

 private:
  static BufferSet prepare(Tape& tape, size_t seeded);

  Tape tape_;
  BufferSet active_;
  Reversal reversal_;
  Tensors kept_;  ///< The buffers that the reversal reads, and then its saves.
};

}  // namespace strida::detail::transforms
