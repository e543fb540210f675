// Nested tuples, lists and dicts of tensors, taken apart for `compile` and the loops, and put
// together again.
#pragma once

#include "numpy_arrays.hpp"

namespace strida::python {

class TreeWriter {
 public:
  enum class Role {
    Argument,  ///< Every array is computed, and a plain number is static.
    Result,    ///< The same, but static objects are not compared.
    Carry,     ///< A recorded array stays an expression, and a number is a 0-d tensor.
  };

  /// `numbers` gives each static object that has been seen a number, and is kept between calls.
  TreeWriter(detail::Flat& flat, Role role, nb::handle numbers = {})
      : flat_(flat), role_(role), numbers_(numbers) {}

  void write(nb::handle object, int depth = 0);

  /// The static objects, in order, which `read_tree` needs.
  nb::tuple statics() const { return statics_.is_valid() ? nb::tuple(statics_) : nb::tuple(); }
  bool has_numpy() const { return has_numpy_; }

 private:
  void write_static(nb::handle object);
  int64_t number_of(nb::handle object) const;
  bool write_number(nb::handle object);

  detail::Flat& flat_;
  Role role_;
  nb::handle numbers_;
  nb::object statics_;  ///< A list, once there is one.
  bool has_numpy_ = false;
};

class TreeReader {
 public:
  /// `usual` is for the tensors whose class was not written.
  TreeReader(const detail::Flat& flat, nb::handle statics, Flavor usual = Flavor::Plain)
      : flat_(flat), reader_(flat), statics_(statics), usual_(usual) {}

  /// The next tree that was written.
  nb::object read();

 private:
  nb::object read_static();

  const detail::Flat& flat_;
  detail::FlatReader reader_;
  nb::handle statics_;
  Flavor usual_;
  size_t next_static_ = 0;
  size_t next_tensor_ = 0;
  size_t next_pending_ = 0;
};

/// One tree in which numbers count as tensors: a loop's carry, or what a transform takes or gives.
class ValueTree {
 public:
  detail::Flat write(nb::handle object);
  /// The first value. If it has only numbers, they go to the default device.
  detail::Flat start(nb::handle object);
  nb::object read(const detail::Flat& flat) const {
    return TreeReader(flat, statics_, flavor_).read();
  }
  /// A tensor of the class that the tree's have.
  nb::object read_one(const Tensor& tensor) const { return with_flavor(Array(tensor), flavor_); }

 private:
  nb::dict numbers_;
  nb::object statics_;
  Flavor flavor_ = Flavor::Plain;
};

}  // namespace strida::python
