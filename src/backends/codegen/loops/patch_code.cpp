#include "backends/codegen/loops/patch_code.hpp"

#include <algorithm>

#include "backends/codegen/schedule/schedules.hpp"

namespace strida::detail::codegen {

PatchCode::PatchCode(Writer& out, const KernelLoop& loop, const ByTile& order, const Tiling& tiling)
    : out_(out), loop_(loop), order_(order), tiling_(tiling) {
  locate();
  for (size_t field = 0; field < order.fields.size(); ++field) {
    declare_mask(text("written", field), order.fields[field].written);
    declare_mask(text("used", field), order.fields[field].used);
  }
  for (int patch = 0; patch < std::ssize(tiling.flow.fields); ++patch)
    declare(tiling.flow.fields[patch], patch);
}

void PatchCode::declare(size_t field, int patch) {
  for (int point = 0; point < tiling_.points(); ++point)
    out_.line(type_name(order_.fields[field].dtype), " ", value(patch, point), " = {0};");
}

void PatchCode::locate() {
  out_.unflatten("(ix)BLOCK", axes_between(0, order_.rank()), tiling_.tiles);
  int64_t inner = tiling_.threads();
  for (size_t axis = 0; axis < order_.rank(); ++axis) {
    inner /= tiling_.patches[axis];
    const std::string stored = number(text("stored", axis), tiling_.stored[axis]);
    out_.line("const sx middle_low", axis, " = ",
              number(text("grid", axis), tiling_.grid.low[axis]), " + (sx)a", axis, " * ", stored,
              ", middle_high", axis, " = middle_low", axis, " + ", stored, ";");
    out_.line("const sx g", axis, " = middle_low", axis, " - ",
              number(text("before", axis), tiling_.before[axis]), " + (sx)(THREAD / ", inner, " % ",
              tiling_.patches[axis], ") * ", tiling_.patch[axis], ";");
  }
  declare_mask("middle");
}

void PatchCode::declare_mask(const std::string& name, const ByTile::Box& box) {
  for (size_t axis = 0; axis < order_.rank(); ++axis) {
    out_.index(text(name, "_low", axis), box.low[axis]);
    out_.index(text(name, "_high", axis), box.high[axis]);
  }
  declare_mask(name);
}

/// From `<name>_low<axis>` and `<name>_high<axis>`.
void PatchCode::declare_mask(const std::string& name) {
  out_.line("u32 ", name, " = ", whole_mask(), ";");
  for (size_t axis = tiling_.flow.marches ? 1 : 0; axis < order_.rank(); ++axis) {
    for (int64_t at = 0; at < tiling_.patch[axis]; ++at) {
      uint64_t slice = 0;
      for (int point = 0; point < tiling_.points(); ++point)
        slice |= uint64_t{tiling_.position(point)[axis] == at} << point;
      out_.line("if (g", axis, " + ", at, " < (sx)", name, "_low", axis, " || g", axis, " + ", at,
                " >= (sx)", name, "_high", axis, ") ", name, " &= ~", slice, "U;");
    }
  }
}

std::string PatchCode::here(const std::string& mask) const {
  if (!tiling_.flow.marches) return mask;
  return text("(g0 >= (sx)", mask, "_low0 && g0 < (sx)", mask, "_high0 ? ", mask, " : 0U)");
}

/// Where a launch reads or writes a field: its home, or some way into a workspace.
std::string PatchCode::moving_pointer(const char* end, size_t field) {
  const ByTile::Field& own = order_.fields[field];
  return text("(", out_.pointer(text(end, field), own.buffer, own.dtype), " + ",
              out_.index(text(end, field, "_skew"), 0), ")");
}

/// What the loop never writes is where it always was, and the rest where the last launch left it.
void PatchCode::load(size_t field, int patch) {
  const ByTile::Field& own = order_.fields[field];
  const std::string home = out_.pointer(text("home", field), own.buffer, own.dtype);
  const std::string from = own.is_scratch ? home : moving_pointer("from", field);
  out_.block("", [&] {
    out_.line("const u32 moved = ", here(text("written", field)),
              ", wanted = ", here(text("used", field)), own.is_scratch ? " & ~moved;" : ";");
    if (!own.is_scratch)
      out_.block(text("if (moved == ", whole_mask(), ")"),
                 [&] { move_patch(field, patch, from, false); });
    out_.block(own.is_scratch ? "if (wanted != 0)" : "else if (wanted != 0)", [&] {
      for (int point = 0; point < tiling_.points(); ++point) {
        out_.line(
            "if (", bit("wanted", point), ") ", value(patch, point), " = ",
            own.is_scratch ? home : text("(", bit("moved", point), " ? ", from, " : ", home, ")"),
            "[", offset_of(field, point), "];");
      }
    });
  });
}

void PatchCode::store(size_t field) {
  const ByTile::Field& own = order_.fields[field];
  const int patch = tiling_.flow.ends[field].last;
  const std::string to = own.is_scratch ? text("home", field) : moving_pointer("to", field);
  out_.block(
      own.is_scratch ? text("if (end == ", out_.wide_number("count", loop_.count), ")") : "", [&] {
        out_.line("const u32 mine = ", here("middle"), " & ", here(text("written", field)), ";");
        out_.block(text("if (mine == ", whole_mask(), ")"),
                   [&] { move_patch(field, patch, to, true); });
        out_.block("else if (mine != 0)", [&] {
          for (int point = 0; point < tiling_.points(); ++point)
            out_.line("if (", bit("mine", point), ") ", to, "[", offset_of(field, point),
                      "] = ", value(patch, point), ";");
        });
      });
}

/// The offset of a point from the first that the loop writes of a field.
std::string PatchCode::offset_of(size_t field, int point) {
  const IntList at = tiling_.position(point);
  const ByTile::Field& own = order_.fields[field];
  std::string sum;
  for (size_t axis = 0; axis < order_.rank(); ++axis) {
    sum += text(axis == 0 ? "" : " + ", "((ix)(g", axis, " + ", at[axis], ") - ",
                out_.index(text("written", field, "_low", axis), own.written.low[axis]), ")");
    if (own.strides[axis] != 1)
      sum += " * " + out_.index(text("field", field, "_stride", axis), own.strides[axis]);
  }
  return "(sx)(" + sum + ")";
}

/// Loads or stores all of a patch: as vectors, if its rows turn out to be aligned.
void PatchCode::move_patch(size_t field, int patch, const std::string& memory, bool stores) {
  const ByTile::Field& own = order_.fields[field];
  const int size = size_of(own.dtype);
  const auto one_by_one = [&] {
    for (int point = 0; point < tiling_.points(); ++point) {
      const std::string element = text(memory, "[", offset_of(field, point), "]");
      out_.line(stores ? element : value(patch, point), " = ",
                stores ? value(patch, point) : element, ";");
    }
  };
  const int lanes = static_cast<int>(std::min<int64_t>(tiling_.patch.back(), vector_bytes / size));
  const int words = lanes * size / 4;
  const auto is_whole = [&](int64_t stride) { return stride % lanes == 0; };
  if (lanes < 2 || words < 2 || own.strides.back() != 1 ||
      !std::all_of(own.strides.begin(), own.strides.end() - 1, is_whole))
    return one_by_one();
  out_.block(text("if ((u64)(", memory, " + ", offset_of(field, 0), ") % ", 4 * words, " == 0)"),
             [&] {
               for (int first = 0; first < tiling_.points(); first += lanes) {
                 out_.block("", [&] {
                   const std::string address = text(memory, " + ", offset_of(field, first));
                   out_.line("u32 words[", words, "] = {0};");
                   if (!stores) out_.line("load_words", words, "(words, ", address, ");");
                   for (int k = 0; k < lanes; ++k) {
                     stores ? out_.line("put_", type_name(own.dtype), "(words, ", k, ", ",
                                        value(patch, first + k), ");")
                            : out_.line(value(patch, first + k), " = get_", type_name(own.dtype),
                                        "(words, ", k, ");");
                   }
                   if (stores) out_.line("store_words", words, "(", address, ", words);");
                 });
               }
             });
  out_.block("else", one_by_one);
}

}  // namespace strida::detail::codegen
