#include "backends/codegen/emit/reducer_code.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace strida::detail::codegen {
namespace {

constexpr int warp = 32;

uint64_t bits_of(DType dtype, double value) {
  if (real_type(dtype) == DType::Float64) return std::bit_cast<uint64_t>(value);
  return is_inexact(dtype) ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                           : static_cast<uint64_t>(value);
}

}  // namespace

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

bool ReducerCode::has_narrow_terms() const {
  const Instruction& term = code_.kernel.instructions[instruction_.operands[0]];
  if (instruction_.reducer != Reducer::Sum || size_of(dtype_) != 8 || !is_integer(dtype_) ||
      term.type != Instruction::Type::Apply || term.op != ScalarOp::Cast) {
    return false;
  }
  return size_of(code_.kernel.instructions[term.operands[0]].dtype) <= 2;
}

void ReducerCode::declare() {
  out_.line(type(), " total", value_, "[", groups_.rows(), "];");
  out_.line("UNROLL for (int k = 0; k < ", groups_.rows(), "; ++k) ", total("k"), " = ", identity(),
            ";");
  if (is_compensated()) out_.line(type(), " error", value_, "[", groups_.rows(), "] = {0};");
  // Position 0 is right for a row in which nothing beats the identity.
  if (is_positional())
    out_.line(position_type(), " where", value_, "[", groups_.rows(), "] = {0};");
}

void ReducerCode::begin_iteration() {
  if (!has_parts()) return;
  out_.line(has_narrow_terms() ? "i32" : type(), " part", value_, "[", groups_.rows(), "];");
  out_.line("UNROLL for (int k = 0; k < ", groups_.rows(), "; ++k) part", value_,
            "[k] = ", identity(), ";");
}

void ReducerCode::add_lane(const std::string& position) {
  const std::string term = code_.name(instruction_.operands[0]);
  const std::string best = total(row_of_lane());
  if (is_positional()) {
    // A thread meets its elements in order, so only a better one wins, and the first NaN stays.
    const int given = instruction_.operands[1];
    out_.line("if (inside && ", best, " == ", best, " && !(", term,
              instruction_.reducer == Reducer::ArgMax ? " <= " : " >= ", best, ")) { ", best, " = ",
              term, "; ", where(row_of_lane()), " = ",
              given == absent ? position : code_.name(given), "; }");
    return;
  }
  if (has_narrow_terms()) {
    out_.line("part", value_, "[", row_of_lane(), "] += inside ? (i32)", term, " : 0;");
    return;
  }
  const std::string into = is_compensated() ? text("part", value_, "[", row_of_lane(), "]") : best;
  out_.line(into, " = inside ? (", combine(into, term), ") : ", into, ";");
}

void ReducerCode::end_iteration() {
  if (!has_parts()) return;
  out_.unrolled("k", groups_.rows(), [&] { add_to_total("k", text("part", value_, "[k]")); });
}

void ReducerCode::add_to_total(const std::string& row, const std::string& term) {
  if (is_compensated()) {
    out_.line("accumulate_", type(), "(&", total(row), ", &error", value_, "[", row, "], ", term,
              ");");
  } else {
    out_.line(total(row), " = ", combine(total(row), term), ";");
  }
}

/// Folds another thread's total for row `k` into this one's.
void ReducerCode::merge(const std::string& other, const std::string& other_where) {
  out_.line("const ", type(), " mine = ", total("k"), ", other = ", other, ";");
  if (!is_positional()) {
    out_.line(total("k"), " = ", combine("mine", "other"), ";");
    return;
  }
  out_.line("const ", position_type(), " other_where = ", other_where, ";");
  out_.line("const bool tie = other == mine || (other != other && mine != mine);");
  out_.line("if (tie ? other_where < ", where("k"), " : other != other || other ",
            instruction_.reducer == Reducer::ArgMax ? ">" : "<", " mine) { ", total("k"),
            " = other; ", where("k"), " = other_where; }");
}

void ReducerCode::declare_shared(int count) {
  if (is_positional())
    out_.line("SHARED ", position_type(), "* wheres = (SHARED ", position_type(), "*)pool;");
  out_.line("SHARED ", type(), "* totals = (SHARED ", type(), "*)",
            is_positional() ? text("(pool + ", count, ")") : "pool", ";");
}

void ReducerCode::reduce_by_shuffles(int threads_per_row) {
  out_.block(text("UNROLL for (int d = ", threads_per_row / 2, ", k = 0; d > 0; d /= 2)"), [&] {
    merge(text("shuffle_xor(", total("k"), ", d)"), text("shuffle_xor(", where("k"), ", d)"));
  });
}

void ReducerCode::reduce_in_shared_memory() {
  const int threads = groups_.threads();
  const int apart = groups_.dense_rows ? 1 : groups_.tiles_per_block;
  const std::string mine = text("[k * ", threads, " + THREAD]");
  const auto publish = [&] {
    out_.line("totals", mine, " = ", total("k"), ";");
    if (is_positional()) out_.line("wheres", mine, " = ", where("k"), ";");
  };
  declare_shared(threads * groups_.rows());
  out_.unrolled("k", groups_.rows(), publish);
  out_.line("BARRIER();");
  out_.block(text("for (u32 d = ", groups_.threads_per_row / 2, "; d > 0; d /= 2)"), [&] {
    out_.block("if (thread < d)", [&] {
      out_.unrolled("k", groups_.rows(), [&] {
        const std::string other = text("[k * ", threads, " + THREAD + d * ", apart, "]");
        merge("totals" + other, "wheres" + other);
        publish();
      });
    });
    out_.line("BARRIER();");
  });
  out_.unrolled("k", groups_.rows(), [&] {
    const std::string first = text("[k * ", threads, " + THREAD - thread * ", apart, "]");
    out_.line(total("k"), " = totals", first, ";");
    if (is_positional()) out_.line(where("k"), " = wheres", first, ";");
  });
  out_.line("BARRIER();");
}

void ReducerCode::reduce_across_group() {
  if (groups_.threads_per_row == 1) return;
  if (!groups_.shuffles) {
    out_.block("", [&] { reduce_in_shared_memory(); });
    return;
  }
  reduce_by_shuffles(std::min(groups_.threads_per_row, warp));
  const int warps = groups_.threads_per_row / warp;
  if (warps <= 1) return;
  out_.block("", [&] {
    declare_shared(groups_.threads() / warp);
    out_.line("if (THREAD % 32 == 0) totals[THREAD / 32] = ", total("0"), ";");
    if (is_positional()) out_.line("if (THREAD % 32 == 0) wheres[THREAD / 32] = ", where("0"), ";");
    out_.line("BARRIER();");
    const std::string entry = text("[(THREAD - thread) / 32 + THREAD % ", warps, "]");
    out_.line(total("0"), " = totals", entry, ";");
    if (is_positional()) out_.line(where("0"), " = wheres", entry, ";");
    out_.line("BARRIER();");
  });
  reduce_by_shuffles(warps);
}

void ReducerCode::scan_across_group(int count) {
  // Shuffles scan each group of up to a warp; each thread then adds up the groups, one by one.
  const int group = groups_.shuffles ? std::min(groups_.threads_per_row, warp) : 1;
  const int warps = groups_.threads_per_row / group;
  out_.line(type(), " before[", count, "], all[", count, "];");
  out_.unrolled("i", count, [&] {
    out_.line("before[i] = ", identity(), ";");
    out_.line("all[i] = own[i];");
    if (group == 1) return;
    out_.block(text("UNROLL for (int d = 1; d < ", group, "; d *= 2)"), [&] {
      out_.line("const ", type(), " other = shuffle_up(all[i], d);");
      out_.line("if (thread % ", group, " >= d) all[i] = ", combine("other", "all[i]"), ";");
    });
    out_.line("const ", type(), " previous = shuffle_up(all[i], 1);");
    out_.line("if (thread % ", group, " != 0) before[i] = previous;");
    if (warps == 1) out_.line("all[i] = shuffle_from(all[i], THREAD | ", group - 1, ");");
  });
  if (warps == 1) return;

  const int apart = groups_.dense_rows ? 1 : groups_.tiles_per_block;
  declare_shared(0);
  out_.unrolled("i", count, [&] {
    out_.line("if (thread % ", group, " == ", group - 1, ") totals[THREAD / ", group, " * ", count,
              " + i] = all[i];");
    out_.line("all[i] = ", identity(), ";");
  });
  out_.line("BARRIER();");
  out_.block(text("for (u32 m = 0; m < ", warps, "; ++m)"), [&] {
    out_.unrolled("i", count, [&] {
      out_.line("if (m == thread / ", group,
                ") before[i] = ", group == 1 ? "all[i]" : combine("all[i]", "before[i]"), ";");
      out_.line("const ", type(), " other = totals[((THREAD - thread * ", apart, ") / ", group,
                " + m * ", apart, ") * ", count, " + i];");
      out_.line("all[i] = ", combine("all[i]", "other"), ";");
    });
  });
  out_.line("BARRIER();");
}

}  // namespace strida::detail::codegen
