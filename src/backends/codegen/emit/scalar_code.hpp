// Source for what happens at one point: index expressions and instructions.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "backends/codegen/emit/writer.hpp"
#include "ir/analysis.hpp"

namespace strida::detail::codegen {

/// A value of a dtype, from its bits.
std::string literal(DType dtype, uint64_t bits);

/// An op applied to operands of a dtype, as an expression of the result's type.
std::string apply(ScalarOp op, DType from, DType to, std::span<const std::string> operands);

/// The state that all parts of one function's source share.
class ScalarCode {
 public:
  explicit ScalarCode(const Kernel& source);

  /// For a kernel with many loads at small distances. Equal parameters become one and small ones
  /// are compiled in, so that the compiler sees what the addresses and masks have in common.
  void share_indices();

  /// Declares `index<number>` for these index expressions and those that they need, from the
  /// coordinates `a<axis>` in scope. Along `lane_axis`, if there is one, the coordinate is `lane`
  /// instead. An index is looked up only where `inside` holds.
  void declare_indices(std::span<const int> wanted, int lane_axis = absent,
                       const char* inside = "true");
  std::string buffer(const Access& access);
  /// The element that an access names, once its index expressions are declared.
  std::string element(const Access& access);

  /// Declares each `Apply` among the instructions. The others must have their names already.
  void declare_values(std::span<const int> values);
  /// Whether a value is a `Term`, or a sum of nothing else.
  bool sums_terms(int value) const { return sums_terms_[value]; }
  /// Adds a `Term`, or each in a sum of them, with one rounding. Nothing for any other value.
  std::optional<std::string> contracted(int value, const std::string& addend);
  /// How to refer to an instruction's value in the present scope.
  std::string name(int value);
  void rename(int value, std::string name) {
    names_[value] = std::move(name);
    bytes_.erase(value);
  }
  /// Names a load that is the element of that number in an array of words.
  void rename(int value, const std::string& words, const std::string& element);
  /// Names an `Apply` that has been computed in another way, so that it is not declared.
  void provide(int value, std::string name) {
    rename(value, std::move(name));
    provided_.insert(value);
  }

  const Kernel& kernel;
  const Analysis analysis;
  Writer out;

 private:
  /// A value that is one byte of a word. The four then share a mask or a shift by a number.
  struct Byte {
    std::string word;
    std::string number;
  };

  std::optional<Byte> byte_of(const Instruction& step);
  std::optional<std::string> widened(const Instruction& step, int addend);
  std::string source_of(int value);
  std::string sum_of(int number, int lane_axis);
  std::string parameter(const std::string& name, int64_t value);
  int anchor_of(int offset) const { return anchors_.empty() ? offset : anchors_[offset]; }

  std::vector<std::string> names_;
  std::map<int, Byte> bytes_;
  std::set<int> provided_;
  std::vector<bool> sums_terms_;
  /// For each offset, an earlier one that differs from it by a small constant, or else itself.
  std::vector<int> anchors_;
  std::map<int64_t, std::string> parameters_;
};

}  // namespace strida::detail::codegen
