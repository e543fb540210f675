#include "backends/codegen/emit/scalar_code.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

namespace strida::detail::codegen {
namespace {

/// A divisor up to this is a step rather than an extent, and is worth compiling in.
constexpr int64_t largest_fixed_divisor = 4;

/// A distance up to this is a stencil's, and is worth compiling in.
constexpr int64_t largest_fixed_shift = 16;

bool differ_by_a_constant(const AffineExpr& a, const AffineExpr& b) {
  return a.axes == b.axes && std::ranges::equal(a.terms, b.terms, [](auto x, auto y) {
           return x.expr == y.expr && x.coefficient == y.coefficient;
         });
}

std::string hexadecimal(uint64_t bits) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), bits, 16).ptr);
}

bool has_fixed_divisor(const IndexExpr& expr) {
  return expr.type == IndexExpr::Type::Quotient && expr.bound <= largest_fixed_divisor;
}

/// What a step adds to a float32, if that is a small whole literal.
std::optional<int> whole_addend(const Kernel& kernel, const Instruction& step) {
  if ((step.op != ScalarOp::Add && step.op != ScalarOp::Subtract) || step.dtype != DType::Float32)
    return std::nullopt;
  const Instruction& number = kernel.instructions[step.operands[1]];
  const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(number.bits));
  if (number.type != Instruction::Type::Literal || value != std::trunc(value) ||
      std::abs(value) > 256)
    return std::nullopt;
  return static_cast<int>(step.op == ScalarOp::Add ? value : -value);
}

}  // namespace

std::string literal(DType dtype, uint64_t bits) {
  if (is_complex(dtype))
    return text("make_", type_name(dtype), "(", literal(real_type(dtype), bits), ", 0)");
  if (!is_floating(dtype))
    return text("(", type_name(dtype), ")", hexadecimal(bits), bits >> 32 != 0 ? "UL" : "");
  const bool is_double = dtype == DType::Float64;
  const double value = is_double ? std::bit_cast<double>(bits)
                                 : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (!std::isfinite(value))
    return text("as_", type_name(dtype), "(", literal(integer_type(size_of(dtype), true), bits),
                ")");
  std::string digits = format_number(value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return text("(", digits, is_double ? ")" : "f)");
}

std::string apply(ScalarOp op, DType from, DType to, std::span<const std::string> operands) {
  if (is_complex(from) && (op == ScalarOp::Add || op == ScalarOp::Multiply)) {
    return text(info(op).name, "_", type_name(from), "(", operands[0], ", ", operands[1], ")");
  }
  if (op == ScalarOp::Cast && to == DType::Float32 && !is_inexact(from) && size_of(from) <= 2)
    return text(is_signed(from) ? "i16" : "u16", "_to_f32(", operands[0], ")");
  const std::string_view pattern = info(op).source(from);
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '$') {
      result += pattern[i];
      continue;
    }
    switch (const char code = pattern[++i]) {
      case 'T': result += type_name(from); break;
      case 'R': result += type_name(to); break;
      case 'U': result += size_of(from) == 8 ? "u64" : "u32"; break;
      default: result += operands[code - '0'];
    }
  }
  if (is_inexact(from) && is_inexact(to)) return result;
  return text("(", type_name(to), ")(", result, ")");
}

ScalarCode::ScalarCode(const Kernel& source)
    : kernel(source),
      analysis(source),
      out(!analysis.fits_32_bits()),
      names_(source.instructions.size()) {
  for (const Instruction& step : kernel.instructions) {
    sums_terms_.push_back(
        step.type == Instruction::Type::Apply &&
        (step.op == ScalarOp::Term || (step.op == ScalarOp::Add && sums_terms_[step.operands[0]] &&
                                       sums_terms_[step.operands[1]])));
  }
}

void ScalarCode::share_indices() {
  for (const IndexExpr& expr : kernel.index_exprs) {
    int anchor = 0;
    for (; anchor < std::ssize(anchors_); ++anchor) {
      const IndexExpr& other = kernel.index_exprs[anchor];
      if (anchors_[anchor] == anchor && expr.type == IndexExpr::Type::Linear &&
          other.type == expr.type && differ_by_a_constant(expr.sum, other.sum) &&
          std::abs(expr.sum.constant - other.sum.constant) <= largest_fixed_shift)
        break;
    }
    anchors_.push_back(anchor);
  }
}

std::string ScalarCode::parameter(const std::string& name, int64_t value) {
  if (anchors_.empty()) return out.index(name, value);
  if (std::abs(value) <= largest_fixed_shift) return text("(ix)", value);
  return out.index(parameters_.try_emplace(value, name).first->second, value);
}

std::string ScalarCode::sum_of(int number, int lane_axis) {
  const AffineExpr& sum = kernel.index_exprs[number].sum;
  std::string result;
  const auto add = [&](const std::string& variable, int64_t coefficient, bool fixed) {
    if (coefficient == 0) return;
    if (coefficient == 1 || coefficient == -1) {
      result += text(coefficient == 1 ? " + " : " - ", variable);
    } else if (fixed) {
      result += text(" - ", variable, " * ", -coefficient);
    } else {
      result += text(" + ", variable, " * ",
                     parameter(text("index", number, "_", variable), coefficient));
    }
  };
  const std::string start =
      sum.constant == 0 ? "" : " + " + parameter(text("index", number, "_start"), sum.constant);
  if (anchors_.empty()) result = start;
  // What varies from lane to lane comes last, so that the compiler can share the rest.
  for (const bool varying : {false, true}) {
    for (int axis = 0; axis < std::ssize(sum.axes); ++axis) {
      if ((axis == lane_axis) == varying)
        add(varying ? "lane" : text("a", axis), sum.axes[axis], false);
    }
    for (const AffineExpr::Term& term : sum.terms) {
      if ((lane_axis != absent && contains(analysis.index_axes(term.expr), lane_axis)) != varying)
        continue;
      const IndexExpr& source = kernel.index_exprs[term.expr];
      add(text("index", term.expr), term.coefficient,
          has_fixed_divisor(source) && term.coefficient == -source.bound);
    }
  }
  if (!anchors_.empty()) result += start;
  return result.starts_with(" + ") ? result.substr(3) : "0" + result;
}

void ScalarCode::declare_indices(std::span<const int> wanted, int lane_axis, const char* inside) {
  std::vector<bool> needed(kernel.index_exprs.size(), false);
  for (const int number : wanted) {
    if (number != absent) needed[number] = needed[anchor_of(number)] = true;
  }
  for (size_t i = needed.size(); i-- > 0;) {
    if (!needed[i]) continue;
    if (kernel.index_exprs[i].guard != absent) needed[kernel.index_exprs[i].guard] = true;
    for (const AffineExpr::Term& term : kernel.index_exprs[i].sum.terms) needed[term.expr] = true;
  }
  for (int i = 0; i < std::ssize(needed); ++i) {
    if (!needed[i]) continue;
    const IndexExpr& expr = kernel.index_exprs[i];
    const std::string sum = sum_of(i, lane_axis);
    const std::string bound = text("index", i, "_bound");
    if (expr.type == IndexExpr::Type::InRange) {
      out.line("const bool index", i, " = ",
               expr.guard == absent ? "" : text("index", expr.guard, " && "), sum,
               expr.bound == 1 ? " == 0" : " < " + parameter(bound, expr.bound), ";");
    } else if (expr.type == IndexExpr::Type::Ramp) {
      out.line("const ix index", i, " = (sx)(", sum, ") > 0 ? ", sum, " : 0;");
    } else if (expr.type == IndexExpr::Type::Lookup) {
      const DType dtype = kernel.buffers[expr.buffer].dtype;
      const std::string held =
          text(inside, expr.guard == absent ? "" : text(" && index", expr.guard), " ? ",
               out.buffer(expr.buffer, dtype, false, kernel.in_place), "[(sx)(", sum, ")] : 0");
      out.line("const ix index", i, " = ",
               out.position(held, dtype, out.index(bound, expr.bound), expr.indexer), ";");
    } else if (expr.type == IndexExpr::Type::Linear) {
      out.line("const ix index", i, " = ", sum, ";");
    } else {
      out.line("const ix index", i, " = ",
               has_fixed_divisor(expr) ? text("(", sum, ") / ", expr.bound)
                                       : out.quotient(sum, bound, expr.bound),
               ";");
    }
  }
}

std::string ScalarCode::buffer(const Access& access) {
  const bool written = std::ranges::any_of(
      kernel.stores, [&](const Store& store) { return store.access.buffer == access.buffer; });
  return out.buffer(access.buffer, kernel.dtype_of(access), written, kernel.in_place);
}

std::string ScalarCode::element(const Access& access) {
  const int anchor = anchor_of(access.offset);
  if (anchor == access.offset) return text(buffer(access), "[(sx)index", anchor, "]");
  return text("(", buffer(access), " + (sx)index", anchor, ")[",
              kernel.offset_of(access).constant - kernel.index_exprs[anchor].sum.constant, "]");
}

std::string ScalarCode::name(int value) {
  const Instruction& instruction = kernel.instructions[value];
  if (instruction.type == Instruction::Type::Argument)
    return out.argument(instruction.item, instruction.dtype);
  if (instruction.type == Instruction::Type::Literal)
    return literal(instruction.dtype, instruction.bits);
  return names_[value];
}

void ScalarCode::rename(int value, const std::string& words, const std::string& element) {
  const DType dtype = kernel.instructions[value].dtype;
  rename(value, text("get_", type_name(dtype), "(", words, ", ", element, ")"));
  if (size_of(dtype) == 1)
    bytes_[value] = {text(words, "[(", element, ") / 4]"), text("(", element, ") % 4")};
}

std::optional<ScalarCode::Byte> ScalarCode::byte_of(const Instruction& step) {
  const bool shifts = step.op == ScalarOp::ShiftRight && step.dtype == DType::UInt8;
  const auto source = bytes_.find(step.operands[0]);
  if ((!shifts && step.op != ScalarOp::And) || source == bytes_.end() ||
      analysis.value_axes(step.operands[1]) != 0)
    return std::nullopt;
  return Byte{text(shifts ? "shift_bytes(" : "mask_bytes(", source->second.word, ", ",
                   name(step.operands[1]), ")"),
              source->second.number};
}

/// If the step casts a byte of a word, or a few bits, to float32: that, plus a whole number, which
/// costs no more.
std::optional<std::string> ScalarCode::widened(const Instruction& step, int addend) {
  if (step.type != Instruction::Type::Apply || step.op != ScalarOp::Cast ||
      step.dtype != DType::Float32)
    return std::nullopt;
  const Instruction& source = kernel.instructions[step.operands[0]];
  if (const auto byte = bytes_.find(step.operands[0]); byte != bytes_.end()) {
    return text(type_name(source.dtype), "_in_word_to_f32(", byte->second.word, ", ",
                byte->second.number, ", ", addend, ")");
  }
  if (source.type != Instruction::Type::Apply || source.op != ScalarOp::And ||
      size_of(source.dtype) < 2)
    return std::nullopt;
  const Instruction& mask = kernel.instructions[source.operands[1]];
  if (mask.type != Instruction::Type::Literal || mask.bits > INT16_MAX) return std::nullopt;
  return text("bits_to_f32((u32)", name(source.operands[0]), ", ", mask.bits, ", ", addend, ")");
}

std::string ScalarCode::source_of(int value) {
  const Instruction& step = kernel.instructions[value];
  if (step.op == ScalarOp::Add && sums_terms_[value])
    return *contracted(step.operands[1], name(step.operands[0]));
  if (auto source = widened(step, 0)) return std::move(*source);
  if (const std::optional<int> addend = whole_addend(kernel, step)) {
    if (auto source = widened(kernel.instructions[step.operands[0]], *addend))
      return std::move(*source);
  }
  std::vector<std::string> operands;
  for (const int operand : step.operands) {
    if (operand != absent) operands.push_back(name(operand));
  }
  const DType from = kernel.instructions[step.operands[operands.size() - 1]].dtype;
  return apply(step.op, from, step.dtype, operands);
}

void ScalarCode::declare_values(std::span<const int> values) {
  for (const int value : values) {
    const Instruction& step = kernel.instructions[value];
    if (step.type != Instruction::Type::Apply || provided_.contains(value)) continue;
    const char* type = type_name(step.dtype);
    const std::optional<Byte> byte = byte_of(step);
    out.line(
        "const ", type, " v", value, " = ",
        byte ? text("(", type, ")(", byte->word, " >> ", byte->number, " * 8)") : source_of(value),
        ";");
    rename(value, text("v", value));
    if (byte) bytes_[value] = *byte;
  }
}

std::optional<std::string> ScalarCode::contracted(int value, const std::string& addend) {
  if (!sums_terms_[value]) return std::nullopt;
  const Instruction& step = kernel.instructions[value];
  if (step.op == ScalarOp::Add)
    return contracted(step.operands[1], *contracted(step.operands[0], addend));
  return text("fma(", name(step.operands[0]), ", ", name(step.operands[1]), ", ", addend, ")");
}

}  // namespace strida::detail::codegen
