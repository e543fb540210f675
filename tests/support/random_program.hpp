// Seeded random programs over random views, each built beside its plain reference.
#pragma once

#include <deque>
#include <iosfwd>
#include <random>
#include <string>
#include <vector>

#include "support/reference.hpp"

namespace reference {

/// One value, both ways.
struct Term {
  strida::Expr expr;
  Array array;
  std::string name = {};  ///< In the story.
};

/// A tensor's whole storage, both ways.
struct Memory {
  strida::Tensor tensor;
  Array array;
};

/// Some elements of a memory.
struct View {
  size_t memory;
  strida::Layout layout;
  bool is_writable = true;  ///< False if its elements may overlap each other.

  Positions positions() const {
    return positions_of(layout.shape(), layout.strides(), layout.offset());
  }
  std::string words() const {
    return "memory " + std::to_string(memory) + " as " + to_string(layout.shape()) + " by " +
           to_string(layout.strides()) + " + " + std::to_string(layout.offset());
  }
};

/// Where a program's inputs come from, so that it can be run again as a function of them.
class Supplier {
 public:
  virtual ~Supplier() = default;
  /// A memory that starts with these values.
  virtual strida::Tensor upload(size_t memory, const Array& array) = 0;
  /// A view of any memory, which `upload` gave or the program stored.
  virtual strida::Tensor view(const View& view, const strida::Tensor& whole) = 0;
};

struct ProgramOptions {
  bool may_be_huge = false;      ///< Whether a few seeds start from 2^18 or 2^20 elements.
  std::ostream* echo = nullptr;  ///< Gets the story as it grows, so that a crash leaves it behind.
  /// With one, no statement waits for a count.
  Supplier* supplier = nullptr;
};

class RandomProgram {
 public:
  /// Builds one expression. It uses only ops whose results are exact, so the two ways must agree to
  /// the last bit. A seed gives the same program on every device.
  RandomProgram(unsigned seed, strida::Device device, ProgramOptions options = {});

  const Term& result() const { return terms_.back(); }
  /// The steps, in words.
  const std::string& story() const { return story_; }

  // Each of these gives where any storage then differs from the reference; empty if none does.

  /// Assigns the result, and perhaps other terms, to random views that may overlap the inputs.
  std::string assign_and_compare();
  /// Runs several statements. The first stores or writes the result, and each of the others a new
  /// expression over what the earlier ones left.
  std::string run_and_compare();

  void run();
  const std::deque<Memory>& memories() const { return memories_; }

 private:
  static constexpr int64_t usual_most_elements = 150000;

  int64_t pick(int64_t low, int64_t high);
  bool chance(int percent) { return pick(0, 99) < percent; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[pick(0, std::ssize(choices) - 1)];
  }
  bool is_huge() const { return most_elements_ > usual_most_elements; }
  void tell(const std::string& line);
  /// Also names the term.
  void tell(const std::string& step, Term& term);

  // random_tensors.cpp
  DType random_dtype();
  int64_t random_length(int64_t room);
  Shape random_shape();
  Shape thinned(Shape shape);
  bool fits(const Shape& shape) const;
  IntList random_permutation(size_t rank);
  strida::Layout random_layout(const Shape& shape, bool may_overlap);
  size_t add_memory(strida::Tensor tensor, Array array);
  strida::Tensor supply(const Array& array) const;
  View new_view(const strida::Layout& layout, DType dtype);
  View nearby(const View& view);
  View target(const Shape& shape, DType dtype, const std::vector<size_t>& taken = {});
  strida::Tensor tensor_of(const View& view) const;
  Term read(View view);
  Term leaf(const Shape& shape, DType dtype);
  Term indices(const Shape& shape, int64_t length);

  // random_program.cpp. Each step gives a new term, or its operand if it does not apply.
  void extend(int64_t steps);
  Term step(const Term& x);
  Term around_a_reduction(const Term& x);
  Term elementwise(const Term& x);
  const Term& any_term();
  bool broadcasts(const Shape& a, const Shape& b) const;
  Term partner(const Term& x);
  Term number(const Term& like, double value);
  Term binary(const Term& x, const Term& y);
  Term binary(Op op, const Term& x, const Term& y);
  Term select(const Term& condition, const Term& x, const Term& y);
  Term cast(const Term& x, DType dtype);
  Term part(const Term& x, bool imaginary);
  Term unary(const Term& x);

  // random_maps.cpp
  Term index(const Term& x);
  Term permute(const Term& x);
  Term reshape(const Term& x);
  Term pad(const Term& x);
  Term along_axes(const Term& x);
  Term concat(const Term& x);
  Term windows(const Term& x);
  Term broadcast(const Term& x);
  Term broadcast_to(const Term& x, const Shape& shape);
  Term repeat(const Term& x);
  Term take(const Term& x);
  Term take_along_axis(const Term& x);

  // random_rows.cpp
  Term small_and_whole(const Term& x, int64_t limit);
  Term foldable(Op op, const Term& x, int64_t count);
  Term without_negative_zeros(Term x);
  Term reduce(const Term& x);
  Term scan(const Term& x);
  Term matmul(const Term& x);
  Term sort(const Term& x);

  // random_statements.cpp
  Term assignable(const Term& x, const View& view);
  void write(const View& view, const Positions& to, const Array& values, const Shape& shape);
  void store();
  void assign();
  void update();
  View indexed_target(int64_t axis);
  void put();
  void scatter(bool adds);
  void masked_assign();
  std::string compare() const;

  std::mt19937_64 random_;
  strida::Device device_;
  std::ostream* echo_;
  Supplier* supplier_;
  int64_t most_elements_ = usual_most_elements;
  DType favourite_ = DType::Float32;
  std::deque<Memory> memories_;
  std::vector<View> views_;  ///< Those read or written so far, in order.
  std::deque<Term> terms_;   ///< Values whose tensors have not been written since.
  int names_ = 0;
  std::string story_;
};

}  // namespace reference
