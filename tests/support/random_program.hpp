// Seeded random expressions over random views, each built beside its plain reference.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "support/reference.hpp"

namespace reference {

/// One value, both ways.
struct Term {
  strida::Expr expr;
  Array array;
};

/// A tensor's whole storage, both ways.
struct Memory {
  strida::Tensor tensor;
  Array array;
};

class RandomProgram {
 public:
  /// It uses only ops whose results are exact, so the two ways must agree to the last bit.
  RandomProgram(unsigned seed, strida::Device device);

  const Term& result() const { return terms_.back(); }
  /// The steps, in words.
  const std::string& story() const { return story_; }

  /// Assigns the result, and perhaps another term, to random views that may overlap the inputs.
  /// Gives where any storage then differs from the reference; empty if none does.
  std::string assign_and_compare();

 private:
  int64_t pick(int64_t low, int64_t high);
  bool chance(int percent) { return pick(0, 99) < percent; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[pick(0, std::ssize(choices) - 1)];
  }
  DType random_dtype();
  Shape random_shape();
  IntList random_permutation(size_t rank);
  strida::Layout random_layout(const Shape& shape, bool may_overlap);
  Memory& new_memory(DType dtype, int64_t size);
  Term leaf(const Shape& shape, DType dtype);
  Term partner(const Term& x);
  void tell(const std::string& step, const Term& term);

  // Each step gives a new term, or its operand if it does not apply.
  Term step(const Term& x);
  Term binary(const std::string& name, const Term& x, const Term& y);
  Term number(const Term& like, int value);
  Term select(const Term& condition, const Term& x, const Term& y);
  Term cast(const Term& x, DType dtype);
  Term unary(const Term& x);
  Term index(const Term& x);
  Term permute(const Term& x);
  Term reshape(const Term& x);
  Term pad(const Term& x);
  Term along_axes(const Term& x);
  Term concat(const Term& x);
  Term windows(const Term& x);
  Term summable(const Term& x, bool for_product);
  Term reduce(const Term& x);
  Term scan(const Term& x);

  std::mt19937_64 random_;
  strida::Device device_;
  DType favourite_ = DType::Float32;
  std::vector<Memory> memories_;
  std::vector<Term> terms_;
  std::string story_;
};

}  // namespace reference
