#include "backends/codegen/emit/lanes.hpp"

#include <algorithm>

#include "backends/codegen/emit/adjacent.hpp"
#include "backends/codegen/generate.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int word_bytes = 4;

bool is_input(const Instruction& instruction) {
  return instruction.type == Instruction::Type::Load ||
         instruction.type == Instruction::Type::Position;
}

/// How many elements of a thread's vectors lie before the first one's first, in a reversed access.
int backlog(const Kernel& kernel, const Lanes& lanes, const Access& access) {
  const IntList& strides = kernel.offset_of(access).axes;
  const bool reverses_channels =
      is_interleaved(kernel, lanes, access) && strides[lanes.channel_axis] < 0;
  return static_cast<int>(std::max<int64_t>(-strides[lanes.axis], 0)) * (lanes.width - 1) +
         (reverses_channels ? lanes.count - 1 : 0);
}

int words_in(const Kernel& kernel, const Access& first, const Adjacent& vector) {
  return static_cast<int>(vector.size()) * size_of(kernel.dtype_of(first)) / word_bytes;
}

/// Whether it is a position that counts up through each vector from a multiple of 4.
bool counts_in_fours(const Kernel& kernel, const Lanes& lanes, const Instruction& position) {
  if (position.type != Instruction::Type::Position || lanes.width % 4 != 0) return false;
  const IndexExpr& index = kernel.index_exprs[position.item];
  if (index.type != IndexExpr::Type::Linear || !index.sum.terms.empty() ||
      index.sum.axes[lanes.axis] != 1)
    return false;
  const auto is_whole = [](int64_t step) { return step % 4 == 0; };
  IntList steps = index.sum.axes;
  steps[lanes.axis] = index.sum.constant;
  return std::ranges::all_of(steps, is_whole) && is_whole(lanes.head.constant) &&
         std::ranges::all_of(lanes.head.axes, is_whole);
}

/// Whether every vector of an access starts at a multiple of its own size.
bool is_aligned(const Kernel& kernel, const Lanes& lanes, const Access& access, bool interleaved) {
  const AffineExpr& offset = kernel.offset_of(access);
  const int size = size_of(kernel.dtype_of(access));
  const int64_t step = offset.axes[lanes.axis];
  const auto is_whole = [&](int64_t elements, int64_t head, int bytes) {
    const int64_t start = wrapping_add_product(elements, -step, head);
    return wrapping_add_product(bytes, start, size) % (int64_t{lanes.width} * size) == 0;
  };
  for (int axis = 0; axis < std::ssize(offset.axes); ++axis) {
    if (axis == lanes.axis || (interleaved && axis == lanes.channel_axis)) continue;
    if (!is_whole(offset.axes[axis], lanes.head.axes.empty() ? 0 : lanes.head.axes[axis], 0))
      return false;
  }
  return std::ranges::all_of(offset.terms,
                             [&](auto& term) { return is_whole(term.coefficient, 0, 0); }) &&
         is_whole(offset.constant - backlog(kernel, lanes, access), lanes.head.constant,
                  kernel.buffers[access.buffer].misalignment);
}

}  // namespace

bool is_interleaved(const Kernel& kernel, const Lanes& lanes, const Access& access) {
  const AffineExpr& offset = kernel.offset_of(access);
  return lanes.channel_axis != absent && access.mask == absent && offset.terms.empty() &&
         std::abs(offset.axes[lanes.channel_axis]) == 1 &&
         std::abs(offset.axes[lanes.axis]) == lanes.count;
}

Form form_of(const Kernel& kernel, const Analysis& analysis, const Lanes& lanes,
             const Access& access, bool is_store) {
  if (lanes.width == 1 || !contains(analysis.access_axes(access), lanes.axis)) return Form::Single;
  const int size = size_of(kernel.dtype_of(access));
  const int64_t step = kernel.offset_of(access).axes[lanes.axis];
  const bool interleaved = is_interleaved(kernel, lanes, access);
  if (contains(analysis.irregular_axes(access), lanes.axis) ||
      (step != 1 && step != -1 && !interleaved) || lanes.width * size < word_bytes ||
      lanes.width * size > vector_bytes) {
    return Form::Scalar;
  }
  if (is_aligned(kernel, lanes, access, interleaved)) return Form::Aligned;
  if (!is_store) return size < word_bytes ? Form::Shifted : Form::Scalar;
  const bool can_shift =
      lanes.shuffles && step == 1 && size <= word_bytes && lanes.width * size == vector_bytes;
  return can_shift ? Form::Shifted : Form::Scalar;
}

LaneCode::LaneCode(ScalarCode& code, Lanes lanes, std::function<void()> locate)
    : code_(code),
      out_(code.out),
      kernel_(code.kernel),
      lanes_(std::move(lanes)),
      locate_(std::move(locate)) {}

std::string LaneCode::coordinate(size_t axis) const {
  return static_cast<int>(axis) == lanes_.axis ? "lane" : text("a", axis);
}

void LaneCode::each_vector(const std::function<void()>& body) {
  out_.unrolled("u", lanes_.count, [&] {
    locate_();
    if (lanes_.ragged) {
      out_.line("const bool whole = live && a", lanes_.axis, " < ",
                out_.extent(lanes_.axis, kernel_.extents), " - ", lanes_.width - 1, ";");
    }
    body();
  });
}

void LaneCode::each_lane(const std::function<void()>& body) {
  out_.unrolled("k", lanes_.width, [&] {
    if (lanes_.axis != absent) out_.line("const ix lane = a", lanes_.axis, " + k;");
    out_.line("const bool inside = live",
              lanes_.ragged ? " && lane < " + out_.extent(lanes_.axis, kernel_.extents) : "", ";");
    body();
  });
}

void LaneCode::for_each_lane(const std::function<void()>& body) {
  each_vector([&] { each_lane(body); });
}

Form LaneCode::form(int value) const {
  const Instruction& input = kernel_.instructions[value];
  if (input.type == Instruction::Type::Load)
    return form_of(kernel_, code_.analysis, lanes_, input.access, false);
  return lanes_.width > 1 && contains(code_.analysis.value_axes(value), lanes_.axis) ? Form::Scalar
                                                                                     : Form::Single;
}

int LaneCode::words_in_all(const Access& access) const {
  return lanes_.count * lanes_.width * size_of(kernel_.dtype_of(access)) / word_bytes;
}

std::string LaneCode::lane_in_words(const Access& access) const {
  const auto along = [&](int axis, const char* name, int count) {
    return kernel_.offset_of(access).axes[axis] < 0 ? text("(", count - 1, " - ", name, ")") : name;
  };
  const std::string lane = along(lanes_.axis, "k", lanes_.width);
  if (!is_interleaved(kernel_, lanes_, access)) return text("u * ", lanes_.width, " + ", lane);
  return text(lane, " * ", lanes_.count, " + ", along(lanes_.channel_axis, "u", lanes_.count));
}

void LaneCode::declare_input(int value) {
  const Instruction& input = kernel_.instructions[value];
  const char* type = type_name(input.dtype);
  if (form(value) == Form::Single) {
    out_.line(type, " in", value, "[", lanes_.count, "] = {0};");
    code_.rename(value, text("in", value, "[u]"));
  } else if (form(value) == Form::Scalar) {
    out_.line(type, " in", value, "[", lanes_.count * lanes_.width, "] = {0};");
    code_.rename(value, text("in", value, "[u * ", lanes_.width, " + k]"));
  } else {
    out_.line("u32 in", value, "[", words_in_all(input.access), "] = {0};");
    code_.rename(value, text("in", value), lane_in_words(input.access));
  }
}

void LaneCode::fetch(std::span<const int> values) {
  const std::vector<int> joined = fetch_adjacent(values);
  std::vector<int> inputs;
  for (const int value : values) {
    if (!is_input(kernel_.instructions[value]) || std::ranges::count(joined, value) != 0) continue;
    declare_input(value);
    inputs.push_back(value);
  }
  read_inputs(inputs);
  if (!inputs.empty()) draw_random_words(values);
}

void LaneCode::refetch(std::span<const int> values) {
  for (const int value : values) {
    if (!lanes_.ragged || form(value) == Form::Single || form(value) == Form::Scalar) continue;
    out_.unrolled("i", words_in_all(kernel_.instructions[value].access),
                  [&] { out_.line("in", value, "[i] = 0;"); });
  }
  read_inputs(values);
}

void LaneCode::read_inputs(std::span<const int> inputs) {
  if (inputs.empty()) return;
  std::vector<int> singles;
  std::vector<int> scalars;
  std::vector<int> words;
  std::vector<int> cut_words;
  for (const int value : inputs)
    (form(value) == Form::Single   ? singles
     : form(value) == Form::Scalar ? scalars
     : is_cut_short(value)         ? cut_words
                                   : words)
        .push_back(value);
  each_vector([&] {
    if (!words.empty())
      out_.block(lanes_.ragged ? "if (whole)" : "if (live)", [&] { fetch_words(words); });
    if (!words.empty() && lanes_.ragged)
      out_.block("else if (live)", [&] { each_lane([&] { fetch_scalars(words, false); }); });
    if (!cut_words.empty()) out_.block("if (live)", [&] { fetch_cut_words(cut_words); });
    if (!scalars.empty()) each_lane([&] { fetch_scalars(scalars, false); });
    if (!singles.empty()) fetch_scalars(singles, true);
  });
}

void LaneCode::prefetch(std::span<const int> values) {
  each_vector([&] {
    for (const int value : values) {
      const Instruction& load = kernel_.instructions[value];
      if (load.type != Instruction::Type::Load || load.access.mask != absent ||
          !kernel_.offset_of(load.access).terms.empty())
        continue;
      out_.block(lanes_.ragged ? "if (whole)" : "if (live)", [&] {
        code_.declare_indices({&load.access.offset, 1});
        out_.line("PREFETCH(&", code_.element(load.access), ");");
      });
    }
  });
}

/// One counter of Philox gives the words of four lanes, where it can be known which four.
void LaneCode::draw_random_words(std::span<const int> values) {
  for (const int value : values) {
    const Instruction& draw = kernel_.instructions[value];
    if (draw.type != Instruction::Type::Apply || draw.op != ScalarOp::Philox ||
        kernel_.instructions[draw.operands[1]].type != Instruction::Type::Argument)
      continue;
    int position = draw.operands[0];
    std::string high_bits;
    if (const Instruction& either = kernel_.instructions[position];
        either.type == Instruction::Type::Apply && either.op == ScalarOp::Or) {
      const Instruction& bits = kernel_.instructions[either.operands[1]];
      if (bits.type != Instruction::Type::Literal || bits.bits % 4 != 0) continue;
      position = either.operands[0];
      high_bits = " | " + code_.name(either.operands[1]);
    }
    if (!counts_in_fours(kernel_, lanes_, kernel_.instructions[position]) ||
        std::ranges::count(values, position) == 0)
      continue;
    const int count = lanes_.count * lanes_.width;
    out_.line("u32 in", value, "[", count, "];");
    out_.unrolled("i", count / 4, [&] {
      out_.line("philox_words(in", value, " + 4 * i, in", position, "[4 * i]", high_bits, ", ",
                code_.name(draw.operands[1]), ");");
    });
    code_.provide(value, text("in", value, "[u * ", lanes_.width, " + k]"));
  }
}

/// Gives those that it has read.
std::vector<int> LaneCode::fetch_adjacent(std::span<const int> values) {
  if (!lanes_.joins_adjacent) return {};
  std::vector<int> loads;
  std::vector<Access> accesses;
  std::vector<int> offsets;
  for (const int value : values) {
    if (kernel_.instructions[value].type != Instruction::Type::Load) continue;
    loads.push_back(value);
    accesses.push_back(kernel_.instructions[value].access);
  }
  const std::vector<Adjacent> vectors = find_adjacent(kernel_, accesses);
  if (vectors.empty()) return {};
  std::vector<int> joined;
  for (const Adjacent& vector : vectors) {
    const std::string words = text("in", loads[vector[0]]);
    const Access& first = accesses[vector[0]];
    out_.line("u32 ", words, "[", lanes_.count * words_in(kernel_, first, vector), "] = {0};");
    offsets.push_back(first.offset);
    for (size_t k = 0; k < vector.size(); ++k) {
      joined.push_back(loads[vector[k]]);
      code_.rename(joined.back(), words, text("u * ", vector.size(), " + ", k));
    }
  }
  each_vector([&] {
    out_.block("if (live)", [&] {
      code_.declare_indices(offsets);
      for (const Adjacent& vector : vectors) {
        const Access& first = accesses[vector[0]];
        const int words = words_in(kernel_, first, vector);
        const std::string operands =
            text("(in", loads[vector[0]], " + u * ", words, ", &", code_.element(first));
        out_.line(starts_a_vector(kernel_, first, static_cast<int>(vector.size()))
                      ? text("load_words", words, operands, ");")
                      : text("load_shifted", operands, ", ", words, ");"));
      }
    });
  });
  return joined;
}

/// Gives those that it has written. Their offsets have been declared.
std::vector<const Store*> LaneCode::store_adjacent(std::span<const Store> stores) {
  if (!lanes_.joins_adjacent) return {};
  std::vector<Access> accesses;
  for (const Store& store : stores) accesses.push_back(store.access);
  std::vector<const Store*> joined;
  for (const Adjacent& vector : find_adjacent(kernel_, accesses)) {
    const Access& first = accesses[vector[0]];
    const int words = words_in(kernel_, first, vector);
    out_.block("if (inside)", [&] {
      out_.line("u32 out[", words, "] = {0};");
      for (size_t k = 0; k < vector.size(); ++k) {
        joined.push_back(&stores[vector[k]]);
        out_.line("put_", type_name(kernel_.dtype_of(first)), "(out, ", k, ", ",
                  code_.name(joined.back()->value), ");");
      }
      out_.line("store_words", words, "(&", code_.element(first), ", out);");
    });
  }
  return joined;
}

std::string LaneCode::may_store(const Access& access) {
  if (lanes_.owned_places == 0) return "inside";
  const int size = size_of(kernel_.dtype_of(access));
  return text("inside & (place - (u32)(index", access.offset, " + ",
              kernel_.buffers[access.buffer].misalignment / size, ") % ", sector_bytes / size,
              " < ", lanes_.owned_places, ")");
}

void LaneCode::fetch_scalars(std::span<const int> values, bool single) {
  std::vector<int> index_exprs;
  for (const int value : values) {
    const Instruction& input = kernel_.instructions[value];
    index_exprs.insert(index_exprs.end(), {input.access.offset, input.access.mask, input.item});
  }
  const char* inside = !single ? "inside" : lanes_.ragged && lanes_.width == 1 ? "whole" : "live";
  code_.declare_indices(index_exprs, single ? absent : lanes_.axis, inside);
  for (const int value : values) {
    const Instruction& input = kernel_.instructions[value];
    const char* type = type_name(input.dtype);
    if (input.type == Instruction::Type::Position) {
      // Without a sign to extend, the compiler sees that the high half is zero.
      const IndexExpr& index = kernel_.index_exprs[input.item];
      const bool may_be_negative = index.type != IndexExpr::Type::Linear || index.range.low < 0;
      out_.line(code_.name(value), " = (", type, may_be_negative ? ")(sx)index" : ")index",
                input.item, ";");
      continue;
    }
    const std::string test =
        text("if (", inside,
             input.access.mask == absent ? "" : text(" && index", input.access.mask), ") ");
    if (form(value) == Form::Single || form(value) == Form::Scalar) {
      out_.line(test, code_.name(value), " = ", code_.element(input.access), ";");
    } else {
      out_.line(test, "put_", type, "(in", value, ", ", lane_in_words(input.access), ", ",
                code_.element(input.access), ");");
    }
  }
}

void LaneCode::fetch_words(std::span<const int> values) {
  std::vector<int> index_exprs;
  for (const int value : values) {
    const Access& access = kernel_.instructions[value].access;
    index_exprs.insert(index_exprs.end(), {access.offset, access.mask});
  }
  code_.declare_indices(index_exprs);
  for (const int value : values)
    move_words(kernel_.instructions[value].access, text("in", value), false);
}

/// In short lines, most warps have a vector that hangs over the end. Its narrow elements are then
/// read by words too, which spares the others a second path. Its idle lanes may hold anything.
bool LaneCode::is_cut_short(int value) const {
  constexpr int64_t longest_line = 64;
  const Access& load = kernel_.instructions[value].access;
  return lanes_.ragged && lanes_.head.constant == 0 && lanes_.head.axes.empty() &&
         kernel_.extents[lanes_.axis] <= longest_line * lanes_.width && load.mask == absent &&
         form(value) == Form::Shifted && kernel_.offset_of(load).axes[lanes_.axis] == 1 &&
         !is_interleaved(kernel_, lanes_, load);
}

void LaneCode::fetch_cut_words(std::span<const int> values) {
  for (const int value : values) {
    const Access& load = kernel_.instructions[value].access;
    const int each = words_in_all(load) / lanes_.count;
    out_.block("", [&] {
      code_.declare_indices({&load.offset, 1});
      out_.line("load_cut(in", value, " + u * ", each, ", &", code_.element(load), ", ", each,
                ", (", out_.extent(lanes_.axis, kernel_.extents), " - a", lanes_.axis, ") * ",
                size_of(kernel_.dtype_of(load)), ");");
    });
  }
}

/// Moves a whole vector, or all of an interleaved access's vectors at the first or the last of
/// them.
void LaneCode::move_words(const Access& access, const std::string& words, bool is_store) {
  const bool interleaved = is_interleaved(kernel_, lanes_, access);
  const int each = words_in_all(access) / lanes_.count;
  std::string test = access.mask == absent ? "" : text("if (index", access.mask, ") ");
  std::string address = "&" + code_.element(access);
  if (interleaved) test = text("if (u == ", is_store ? lanes_.count - 1 : 0, ") ");
  if (interleaved && is_store)
    address += kernel_.offset_of(access).axes[lanes_.channel_axis] > 0 ? " - u" : " + u";
  if (const int behind = backlog(kernel_, lanes_, access); behind > 0)
    address += text(" - ", behind);

  if (form_of(kernel_, code_.analysis, lanes_, access, is_store) == Form::Shifted) {
    out_.line(test, "load_shifted(", interleaved ? words : text(words, " + u * ", each), ", ",
              address, ", ", interleaved ? words_in_all(access) : each, ");");
    return;
  }
  for (int piece = 0; piece < (interleaved ? lanes_.count : 1); ++piece) {
    const std::string registers =
        interleaved ? text(words, " + ", piece * each) : text(words, " + u * ", each);
    const std::string memory = piece == 0 ? address : text(address, " + ", piece * lanes_.width);
    out_.line(test,
              is_store ? text("store_words", each, "(", memory, ", ", registers)
                       : text("load_words", each, "(", registers, ", ", memory),
              ");");
  }
}

void LaneCode::store(std::span<const Store> stores, const std::function<void()>& body) {
  std::vector<int> offsets;
  std::vector<const Store*> packed;
  const auto form_of_store = [&](const Store* store) {
    return form_of(kernel_, code_.analysis, lanes_, store->access, true);
  };
  const auto words_of = [&](const Store* store) {
    return text("out", store - kernel_.stores.data());
  };
  for (const Store& store : stores) {
    offsets.push_back(store.access.offset);
    if (form_of_store(&store) != Form::Aligned && form_of_store(&store) != Form::Shifted) continue;
    packed.push_back(&store);
    out_.line("u32 ", words_of(&store), "[", words_in_all(store.access), "] = {0};");
  }
  const auto put = [&](const Store* store) {
    out_.line("put_", type_name(kernel_.dtype_of(store->access)), "(", words_of(store), ", ",
              lane_in_words(store->access), ", ", code_.name(store->value), ");");
  };
  each_vector([&] {
    each_lane([&] {
      body();
      if (packed.size() < offsets.size()) code_.declare_indices(offsets, lanes_.axis);
      const std::vector<const Store*> joined = store_adjacent(stores);
      for (const Store& store : stores) {
        if (std::ranges::count(packed, &store) != 0) {
          put(&store);
        } else if (std::ranges::count(joined, &store) == 0) {
          out_.line("if (", may_store(store.access), ") ", code_.element(store.access), " = ",
                    code_.name(store.value), ";");
        }
      }
    });
    if (packed.empty()) return;
    code_.declare_indices(offsets);
    const char* whole = lanes_.ragged ? "whole" : "live";
    for (const Store* store : packed) {
      if (form_of_store(store) == Form::Aligned) {
        out_.block(text("if (", whole, ")"),
                   [&] { move_words(store->access, words_of(store), true); });
      } else {
        out_.line("store_shifted((u", 8 * size_of(kernel_.dtype_of(store->access)), "*)&",
                  code_.element(store->access), ", ", words_of(store), " + u * 4, ", whole, ");");
      }
    }
    if (!lanes_.ragged) return;
    out_.block("if (live && !whole)", [&] {
      each_lane([&] {
        code_.declare_indices(offsets, lanes_.axis);
        for (const Store* store : packed) {
          out_.line("if (inside) ", code_.element(store->access), " = get_",
                    type_name(kernel_.dtype_of(store->access)), "(", words_of(store), ", ",
                    lane_in_words(store->access), ");");
        }
      });
    });
  });
}

}  // namespace strida::detail::codegen
