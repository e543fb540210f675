#include "backends/codegen/emit/reducer_code.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "embedded/block_reduce_text.hpp"
#include "embedded/look_back_text.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int warp = 32;

uint64_t bits_of(DType dtype, double value) {
  if (real_type(dtype) == DType::Float64) return std::bit_cast<uint64_t>(value);
  return is_inexact(dtype) ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                           : static_cast<uint64_t>(value);
}

}  // namespace

void define_row_groups(Writer& out, const RowGroups& groups) {
  out.define("#define THREADS ", groups.threads(), "\n#define GROUP ", groups.threads_per_row,
             "\n#define APART ", groups.dense_rows ? 1 : groups.tiles_per_block,
             "\n#define SHUFFLES ", groups.shuffles ? 1 : 0, "\n", block_reduce_text);
}

int64_t look_back_words(const RowGroups& groups, DType dtype) {
  constexpr int64_t most_levels = 8;
  return (groups.splits + groups.splits / (warp - 1) + most_levels) * ceil_div(size_of(dtype), 4);
}

ReducerCode::ReducerCode(ScalarCode& code, const RowGroups& groups, int value)
    : code_(code),
      out_(code.out),
      groups_(groups),
      value_(value),
      instruction_(code.kernel.instructions[value]),
      dtype_(code.kernel.instructions[instruction_.operands[0]].dtype) {}

int ReducerCode::pool_bytes() const {
  if (groups_.threads_per_row <= (groups_.shuffles ? warp : 1)) return 0;
  const bool scans_vectors = instruction_.type == Instruction::Type::Scan && groups_.dense_rows;
  const int entries = (groups_.shuffles ? groups_.threads() / warp : groups_.threads()) *
                      (scans_vectors ? groups_.unroll : groups_.rows());
  return entries * (is_positional() ? 16 : size_of(dtype_));
}

std::string ReducerCode::identity() const {
  const ScalarOp op = combiner(instruction_.reducer);
  if (op == ScalarOp::Add && groups_.scans &&
      is_inexact(dtype_)) {  // A running sum of -0 keeps its sign.
    const std::string zero = literal(real_type(dtype_), bits_of(dtype_, -0.0));
    return is_complex(dtype_) ? text("make_", type(), "(", zero, ", ", zero, ")") : zero;
  }
  if (op == ScalarOp::Add || op == ScalarOp::Multiply)
    return literal(dtype_, bits_of(dtype_, op == ScalarOp::Add ? 0 : 1));
  if (is_floating(dtype_))
    return literal(dtype_, bits_of(dtype_, op == ScalarOp::Maximum ? -INFINITY : INFINITY));
  const uint64_t most = largest_value(dtype_);
  return literal(dtype_, op == ScalarOp::Minimum ? most : is_signed(dtype_) ? most + 1 : 0);
}

std::string ReducerCode::combine(const std::string& a, const std::string& b) const {
  return apply(combiner(instruction_.reducer), dtype_, dtype_, std::array{a, b});
}

bool ReducerCode::is_compensated() const {
  // A matrix product need not be pairwise, and so few terms would also be summed plainly if they
  // came in one iteration.
  constexpr int64_t few_terms = 32;
  const bool is_short_product =
      code_.sums_terms(instruction_.operands[0]) &&
      groups_.vectors_per_row * groups_.width <= few_terms * groups_.threads_per_row;
  return instruction_.reducer == Reducer::Sum && is_inexact(dtype_) && !groups_.resident &&
         !is_short_product;
}

bool ReducerCode::has_narrow_terms() const {
  const Instruction& term = code_.kernel.instructions[instruction_.operands[0]];
  if (instruction_.reducer != Reducer::Sum || size_of(dtype_) != 8 || !is_integer(dtype_) ||
      term.type != Instruction::Type::Apply || term.op != ScalarOp::Cast) {
    return false;
  }
  return size_of(code_.kernel.instructions[term.operands[0]].dtype) <= 2;
}

/// Defines `State<value>`, and `combine<value>` of an earlier state `a` and a later one `b`.
void ReducerCode::define_state() {
  const std::string name = text("State", value_);
  std::string body = text("return ", combine("a", "b"), ";");
  if (is_positional()) {
    out_.define("typedef struct { ", type(), " value; ", position_type(), " where; } ", name,
                ";\n");
    // NaN beats every number, and of equals the first wins.
    body = text(
        "const bool tie = (a.value == b.value) | ((a.value != a.value) & (b.value != b.value));\n"
        "  const bool beats = (b.value != b.value) | (b.value ",
        instruction_.reducer == Reducer::ArgMax ? ">" : "<",
        " a.value);\n"
        "  const bool wins = (tie & (b.where < a.where)) | (!tie & beats);\n"
        "  a.value = wins ? b.value : a.value;\n"
        "  a.where = wins ? b.where : a.where;\n"
        "  return a;");
  } else {
    out_.define("typedef ", type(), " ", name, ";\n");
  }
  out_.define("DEVICE ", name, " combine", value_, "(", name, " a, ", name, " b) {\n  ", body,
              "\n}\n");
  if (instruction_.type != Instruction::Type::Scan)
    return out_.define("BLOCK_REDUCE(", name, ", combine", value_, ")\n");
  out_.define("typedef ", run_type(), " Run", value_, ";\nBLOCK_SCAN(Run", value_, ", combine",
              value_, ")\n");
}

void ReducerCode::declare() {
  define_state();
  out_.line("State", value_, " total", value_, "[", groups_.rows(), "];");
  out_.unrolled("k", groups_.rows(), [&] { reset("k"); });
  if (is_compensated()) out_.line(type(), " error", value_, "[", groups_.rows(), "] = {0};");
}

void ReducerCode::reset(const std::string& row) {
  out_.line(total(row), " = ", identity(), ";");
  // Position 0 is right for a row in which nothing beats the identity.
  if (is_positional()) out_.line(where(row), " = 0;");
}

void ReducerCode::begin_iteration() {
  if (!has_parts()) return;
  out_.line(run_type(), " part", value_, "[", groups_.rows(), "];");
  out_.line("UNROLL for (int k = 0; k < ", groups_.rows(), "; ++k) part", value_,
            "[k] = ", locates_later() ? total("k") : identity(), ";");
}

void ReducerCode::keep_better(const std::string& row, const std::string& inside,
                              const std::string& term, const std::string& position) {
  // A thread meets its elements in order, so only a better one wins, and the first NaN stays.
  const std::string best = total(row);
  const std::string wins = text("wins", value_);
  // With && and an if, each element would have a branch.
  out_.line("const bool ", wins, " = ", inside, " & (", best, " == ", best, ") & !(", term,
            instruction_.reducer == Reducer::ArgMax ? " <= " : " >= ", best, ");");
  out_.line(best, " = ", wins, " ? ", term, " : ", best, ";");
  out_.line(where(row), " = ", wins, " ? ", position, " : ", where(row), ";");
}

void ReducerCode::compare_lane(const std::string& position) {
  const int given = instruction_.operands[1];
  keep_better(row_of_lane(), "inside", code_.name(instruction_.operands[0]),
              given == absent ? position : code_.name(given));
}

void ReducerCode::add_lane(const std::string& position) {
  if (is_positional() && !locates_later()) return compare_lane(position);
  const std::string term = code_.name(instruction_.operands[0]);
  if (has_narrow_terms()) {
    out_.line("part", value_, "[", row_of_lane(), "] += inside ? (i32)", term, " : 0;");
    return;
  }
  const std::string into =
      has_parts() ? text("part", value_, "[", row_of_lane(), "]") : total(row_of_lane());
  const char* extreme = instruction_.reducer == Reducer::ArgMax ? "greatest_f32(" : "least_f32(";
  std::optional<std::string> joined;
  if (instruction_.reducer == Reducer::Sum)
    joined = code_.contracted(instruction_.operands[0], into);
  if (locates_later() && dtype_ == DType::Float32) joined = text(extreme, into, ", ", term, ")");
  // A lane that is no row has a total of its own, which is never stored.
  out_.line(into, groups_.dense_rows ? " = inside ? (" : " = live ? (",
            joined.value_or(combine(into, term)), ") : ", into, ";");
}

void ReducerCode::end_iteration(const std::string& first_vector) {
  if (!has_parts()) return;
  const std::string part = text("part", value_, "[k]");
  out_.unrolled("k", groups_.rows(), [&] {
    if (!locates_later()) return add_to_total("k", part);
    keep_better("k", "true", part, first_vector);
    out_.line(total("k"), " = ", part, ";");  // It began as that, so no choice is needed.
  });
}

void ReducerCode::add_to_total(const std::string& row, const std::string& term) {
  if (is_compensated()) {
    out_.line("accumulate_", type(), "(&", total(row), ", &error", value_, "[", row, "], ", term,
              ");");
  } else {
    out_.line(total(row), " = ", combine(total(row), term), ";");
  }
}

void ReducerCode::reduce_across_group() {
  if (groups_.threads_per_row == 1) return;
  out_.line("block_reduce_State", value_, "(total", value_, ", ", groups_.rows(), ", ", pool(),
            ", thread);");
}

void ReducerCode::scan_across_group(int runs) {
  out_.line(run_type(), " before[", runs, "];");
  out_.line("block_scan_Run", value_, "(all, before, ", runs, ", ", identity(), ", ", pool("Run"),
            ", thread);");
}

void ReducerCode::look_back(int runs, const std::string& entries) {
  out_.define(look_back_text);
  out_.line(type(), " own = all[0];");
  out_.unrolled("i", runs - 1, [&] { out_.line("own = ", combine("own", "all[i + 1]"), ";"); });
  out_.line(total("0"), " = look_back<State", value_, ", combine", value_, ">(own, ", identity(),
            ", ", entries, " + row_tile * ",
            out_.index("entries", look_back_words(groups_, dtype_)), ", split, ",
            out_.index("splits", groups_.splits), ");");
}

}  // namespace strida::detail::codegen
