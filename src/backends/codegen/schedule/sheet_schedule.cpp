// Source for a wide stencil whose inputs go through shared memory, as `Sheets` describes.
#include <algorithm>
#include <array>

#include "backends/codegen/schedule/boxes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "backends/codegen/schedule/sheets.hpp"
#include "ir/cost.hpp"
#include "ir/interior.hpp"

namespace strida::detail::codegen {
namespace {

/// Source for one sheet: its way from memory to shared memory, and from there to a patch.
class SheetCode {
 public:
  SheetCode(ScalarCode& code, const Sheets& all, size_t number)
      : code_(code),
        out_(code.out),
        all_(all),
        sheet_(all.sheets[number]),
        strides_(code.kernel.offset_of(sheet_.access).axes),
        number_(number) {}

  void declare(bool asks_for_room) {
    const char* type = type_name(dtype());
    const size_t rank = strides_.size();
    const int elements = lead() + sheet_.slots * sheet_.size;
    out_.line(asks_for_room ? "SHARED_PART(" : "SHARED_ARRAY(", type, ", ", own("room"), ", ",
              asks_for_room ? sheet_.first_byte : elements, ");");
    // It starts as far into a sector as its rows do in memory.
    out_.line("SHARED ", type, "* const ", own("sheet"), " = ", own("room"), " + ", lead(), ";");
    if (all_.in_flight == 0) {
      out_.line(words() == 0 ? type : "u32", " ", own("next"), "[",
                count_of(parts()[0]) + count_of(parts()[1]), "][", std::max(words(), 1), "];");
    }
    // The compiler would keep one array for all the planes of a long star in memory.
    for (int plane = 0; plane <= sheet_.reach.plane; ++plane) {
      out_.line(type, " ", held(plane), "[", all_.patch.count + sheet_.reach.row, "][",
                all_.patch.width + sheet_.reach.column, "] = {0};");
    }
    int64_t start = sheet_.corner - sheet_.offsets.low - all_.patch.head.constant;
    if (all_.warm_up > 0) start += (sheet_.reach.plane - all_.warm_up) * strides_[-3];
    std::string corner = out_.index(own("start"), start);
    for (size_t axis = 0; axis < rank; ++axis) {
      const bool is_marched = all_.warm_up > 0 && axis + 3 == rank;
      corner += text(" + first", axis, is_marched ? " * depth * " : " * ", stride(axis));
    }
    out_.line("ix ", own("corner"), " = ", corner, ";");
    out_.line("int ", own("slot"), " = 0;");
    for (const auto& [value, tap] : sheet_.taps) {
      code_.rename(value, text(held(tap.plane), "[u + ", tap.row, "][k + ", tap.column, "]"));
    }
  }

  /// Starts to read the next plane, which is so many after the newest.
  void load(int ahead) {
    each_element([&](const std::string& element) {
      const std::string first = memory("across", "down");
      if (all_.in_flight > 0) {
        out_.line("start_copy<", sheet_.width * size_of(dtype()),
                  keeps_sectors() ? ", true" : ", false", ">(",
                  shared_vector((sheet_.slots - ahead) % sheet_.slots), ", &", first, ");");
      } else if (words() == 0) {
        out_.line(element, "[0] = ", first, ";");
      } else {
        out_.line("load_words", words(), "(", element, ", &", first, ");");
      }
    });
    if (all_.warm_up == 0) return;
    out_.line(own("corner"), " += ", stride(strides_.size() - 3), ";");
    if (!all_.prefetches) return;
    const int line = std::min(128 / size_of(dtype()), all_.columns());
    const int lines = all_.columns() / line;
    out_.block(text("if (THREAD < ", lines * all_.rows(), ")"), [&] {
      const std::string first = memory(text("THREAD % ", lines, " * ", line),
                                       text("(THREAD / ", lines, " + ", sheet_.reach.row / 2, ")"));
      out_.line("PREFETCH(&", first, ");");
    });
  }

  void share() {
    each_element([&](const std::string& element) {
      out_.unrolled("j", sheet_.width, [&] {
        out_.line(
            shared_vector(0), "[j] = ",
            words() == 0 ? element + "[0]" : text("get_", type_name(dtype()), "(", element, ", j)"),
            ";");
      });
    });
  }

  /// Reads what the present point is the first to need. Read any sooner, a wide stencil's values
  /// would not fit in registers.
  void read() {
    for (int point = 0; point < all_.points(); ++point) {
      out_.block(text("if (u * ", all_.patch.width, " + k == ", point, ")"), [&] {
        for (const auto& [place, need] : sheet_.needs) {
          if (need.first_point != point) continue;
          out_.line(held(need.last_plane, place), " = ", "(", own("sheet"), " + ",
                    slot_of(sheet_.reach.plane - need.last_plane), " * ", sheet_.size, " + row * ",
                    sheet_.pitch, " + column)[", place.first * sheet_.pitch + place.second, "];");
        }
      });
    }
  }

  void advance() {
    for (const auto& [place, need] : sheet_.needs) {
      for (int plane = need.first_plane; plane < need.last_plane; ++plane)
        out_.line(held(plane, place), " = ", held(plane + 1, place), ";");
    }
    out_.line(own("slot"), " = ", slot_of(sheet_.slots - 1), ";");
  }

 private:
  std::string own(const char* name) const { return text(name, number_); }
  std::string stride(size_t axis) {
    if (axis + 1 == strides_.size()) return "1";
    return out_.index(text(own("sheet"), "_a", axis), strides_[axis]);
  }
  /// An element of the next plane. One that no point needs may lie outside the tensor, and any
  /// other then stands for it.
  std::string memory(const std::string& across, const std::string& down) {
    const Interval offsets = sheet_.offsets;
    const std::string span = out_.index(own("span"), offsets.high + 1 - sheet_.width - offsets.low);
    out_.line("const ix at = ", own("corner"), " + ", across, " + ", down, " * ",
              stride(strides_.size() - 2), ";");
    return text(code_.buffer(sheet_.access), "[(sx)(", out_.index(own("low"), offsets.low),
                " + (at < ", span, " ? at : ", span, "))]");
  }
  std::string shared_vector(int age) const {
    return text("(", own("sheet"), " + ", slot_of(age), " * ", sheet_.size, " + down * ",
                sheet_.pitch, " + across)");
  }
  std::string held(int plane) const { return text(own("held"), "_", plane); }
  std::string held(int plane, std::pair<int, int> place) const {
    return text(held(plane), "[", place.first, "][", place.second, "]");
  }
  /// Where the plane is that came so many before the newest.
  std::string slot_of(int age) const {
    if (age == 0) return own("slot");
    return text("(", own("slot"), " + (", own("slot"), " < ", age, " ? ", sheet_.slots - age, " : ",
                -age, "))");
  }

  int lead() const { return sheet_.lead.value_or(0); }
  /// A copy that bypasses the first-level cache fetches a sector twice, unless its two vectors
  /// fill one in shared memory too.
  bool keeps_sectors() const {
    return sheet_.lead && sheet_.pitch * size_of(dtype()) % sector_bytes == 0;
  }
  DType dtype() const { return code_.kernel.dtype_of(sheet_.access); }
  /// In a vector that fills the sheet, or 0 if that goes by elements.
  int words() const { return sheet_.width == 1 ? 0 : sheet_.width * size_of(dtype()) / 4; }

  /// Some vectors from each of some rows.
  struct Part {
    int first_row;
    int rows;
    int vectors;
    bool is_edge;
  };

  /// As many columns as the tile has, from the start of a sector, and then the rest of each row
  /// that needs them.
  std::array<Part, 2> parts() const {
    int first = sheet_.reach.row;
    int last = 0;
    for (const auto& [value, tap] : sheet_.taps) {
      if (tap.column == lead()) continue;
      first = std::min(first, tap.row);
      last = std::max(last, tap.row);
    }
    return {{{0, all_.rows() + sheet_.reach.row, all_.columns() / sheet_.width, false},
             {first, all_.rows() + last - first,
              static_cast<int>(ceil_div(sheet_.reach.column, sheet_.width)), true}}};
  }
  /// For each thread.
  int count_of(const Part& part) const {
    return static_cast<int>(ceil_div(int64_t{part.rows} * part.vectors, all_.threads));
  }

  /// A thread's share of a sheet.
  void each_element(const std::function<void(const std::string&)>& body) {
    int done = 0;
    for (const Part& part : parts()) {
      if (part.vectors == 0) continue;
      out_.unrolled("i", count_of(part), [&] {
        const bool repeats = all_.threads % part.vectors == 0;
        const std::string number = text("(THREAD + i * ", all_.threads, ")");
        out_.line("const int place = ", repeats ? "THREAD" : number, " % ", part.vectors, " * ",
                  sheet_.width, ", down = ", part.first_row, " + ",
                  repeats ? text("i * ", all_.threads / part.vectors, " + THREAD") : number, " / ",
                  part.vectors, ";");
        out_.line(
            "const int across = place + ",
            part.is_edge ? text("(place < ", lead(), " ? 0 : ", all_.columns(), ")") : text(lead()),
            ";");
        out_.block(text("if (i < ", part.rows * part.vectors / all_.threads, " || down < ",
                        part.first_row + part.rows, ")"),
                   [&] { body(text(own("next"), "[", done, " + i]")); });
      });
      done += count_of(part);
    }
  }

  ScalarCode& code_;
  Writer& out_;
  const Sheets& all_;
  const Sheet& sheet_;
  const IntList& strides_;
  size_t number_;
};

class SheetWriter {
 public:
  SheetWriter(const Kernel& kernel, const Sheets& all)
      : kernel_(kernel),
        all_(all),
        code_(kernel),
        out_(code_.out),
        last_(kernel.rank() - 1),
        marches_(all.warm_up > 0),
        outer_axes_(last_ - (marches_ ? 2 : 1)),
        patch_(code_, all.patch, [this] { locate_vector(); }) {
    code_.share_indices();
  }

  Launch write(const std::string& schedule, const Limits& limits) {
    const bool asks_for_room = all_.shared_bytes > limits.shared_bytes;
    locate_box(out_, all_.counts, all_.box);
    for (size_t axis = 0; axis < outer_axes_; ++axis)
      out_.line("const ix a", axis, " = first", axis, ";");
    const int across = all_.columns() / all_.patch.width;
    out_.line("const int column = THREAD % ", across, " * ", all_.patch.width, ";");
    out_.line("int row = THREAD / ", across, " * ", all_.patch.count * all_.rounds, ";");
    for (size_t i = 0; i < all_.sheets.size(); ++i)
      sheets_.emplace_back(code_, all_, i).declare(asks_for_room);
    for (int ahead = 0; ahead < planes_ahead(); ++ahead) load(ahead, "");
    compute_uniform_values();
    if (marches_) {
      march();
    } else {
      patch_.fetch(varying_);
      receive();
      out_.line("BARRIER();");
      out_.block(text("ROLLED for (int round = 0; round < ", all_.rounds,
                      "; ++round, row += ", all_.patch.count, ")"),
                 [&] { store_patch(); });
    }
    Launch launch = out_.finish(schedule, product(all_.counts), all_.threads);
    if (asks_for_room) launch.shared_bytes = all_.shared_bytes;
    return launch;
  }

 private:
  void locate_vector() {
    out_.line("const ix a", last_ - 1, " = first", last_ - 1, " + row + u;");
    out_.line("const ix a", last_, " = first", last_, " + column - ",
              out_.index("head", all_.patch.head.constant), ";");
    // A ragged vector may start before the row.
    const char* sign = all_.patch.ragged ? "(sx)" : "";
    out_.line("const bool live = ", marches_ ? "plane < planes && " : "", "a", last_ - 1, " < ",
              out_.extent(last_ - 1, kernel_.extents), " && ", sign, "a", last_, " < ", sign,
              out_.extent(last_, kernel_.extents), ";");
  }

  /// Those that are the same all over a block, such as a filter's weights.
  void compute_uniform_values() {
    std::vector<int> uniform;
    for (const int value : all_values(kernel_)) {
      if (all_.has_tap(value)) continue;
      (code_.analysis.value_axes(value) >> outer_axes_ == 0 ? uniform : varying_).push_back(value);
    }
    LaneCode(code_, {}, [&] { out_.line("const bool live = true;"); }).fetch(uniform);
    for (const int value : uniform) {
      const Instruction::Type type = kernel_.instructions[value].type;
      if (type == Instruction::Type::Load || type == Instruction::Type::Position)
        code_.rename(value, text("in", value, "[0]"));
    }
    code_.declare_values(uniform);
  }

  int planes_ahead() const { return std::max(all_.in_flight, 1); }

  void load(int ahead, const std::string& condition) {
    out_.block(condition, [&] {
      for (SheetCode& sheet : sheets_) sheet.load(ahead);
    });
    if (all_.in_flight > 0) out_.line("CLOSE_COPIES();");
  }

  /// After this, the thread's part of the newest plane is in shared memory.
  void receive() {
    if (all_.in_flight > 0) return out_.line("AWAIT_COPIES(", all_.in_flight - 1, ");");
    for (SheetCode& sheet : sheets_) sheet.share();
  }

  void store_patch() {
    patch_.store([&] {
      for (SheetCode& sheet : sheets_) sheet.read();
      code_.declare_values(varying_);
    });
  }

  void march() {
    const std::string depth = out_.index("depth", all_.depth);
    const std::string first = text("first", outer_axes_, " * ", depth);
    const std::string left = text(out_.extent(outer_axes_, kernel_.extents), " - ", first);
    out_.line("const ix planes = ", left, " < ", depth, " ? ", left, " : ", depth,
              ", steps = planes + ", all_.warm_up, ";");
    out_.block(text("ROLLED for (ix step = 0; step < steps; step += ", Sheets::unroll, ")"), [&] {
      out_.unrolled("v", Sheets::unroll, [&] {
        out_.line("const ix plane = step + v - ", all_.warm_up, ", a", outer_axes_, " = ", first,
                  " + plane;");
        receive();
        patch_.fetch(varying_);
        // A copy may start only once no thread reads the plane that it replaces.
        if (all_.in_flight > 0) out_.line("BARRIER();");
        load(planes_ahead(), text("if (step + v + ", planes_ahead(), " < steps)"));
        if (all_.in_flight == 0) out_.line("BARRIER();");
        store_patch();
        for (SheetCode& sheet : sheets_) sheet.advance();
      });
    });
  }

  const Kernel& kernel_;
  const Sheets& all_;
  ScalarCode code_;
  Writer& out_;
  size_t last_;
  bool marches_;
  size_t outer_axes_;  ///< Along these a block has one point.
  LaneCode patch_;
  std::vector<SheetCode> sheets_;
  std::vector<int> varying_;  ///< The instructions that are neither taps nor uniform.
};

/// The part of a kernel that has plain strides, and its sheets.
struct Interior {
  static std::optional<Interior> of(const Kernel& whole, const Limits& limits) {
    const std::optional<Region> region = interior_of(whole);
    if (!region) return std::nullopt;
    // The launch for a border takes about 3 us on an H200, which only so many loads make up for.
    if (region->extents != whole.extents &&
        product(whole.extents) < (int64_t{limits.compute_units} << 20) / cost_of(whole).loads)
      return std::nullopt;
    Kernel kernel = restricted(whole, *region);
    std::optional<Sheets> sheets = Sheets::of(kernel, limits);
    if (!sheets) return std::nullopt;
    return Interior{*region, std::move(kernel), std::move(*sheets)};
  }

  Region region;
  Kernel kernel;
  Sheets sheets;
};

}  // namespace

bool marches_in_sheets(const Kernel& kernel, const Limits& limits) {
  const std::optional<Interior> interior = Interior::of(kernel, limits);
  return interior && interior->sheets.warm_up > 0;
}

std::optional<Generated> generate_sheets(const Kernel& kernel, const Limits& limits) {
  const std::optional<Interior> interior = Interior::of(kernel, limits);
  if (!interior) return std::nullopt;
  const Sheets& sheets = interior->sheets;
  Generated result = {
      {},
      {},
      text(sheets.warm_up > 0 ? "marching " : "", "sheets of ", sheets.rows(), " x ",
           sheets.columns(), ", with ", sheets.patch.count, " x ", sheets.patch.width,
           " points a thread", sheets.rounds > 1 ? text(", in ", sheets.rounds, " rounds") : "")};
  result.launches.push_back(SheetWriter(interior->kernel, sheets).write(result.schedule, limits));
  if (interior->region.extents != kernel.extents) {
    result.launches.push_back(
        write_regions(kernel, border_around(interior->region, kernel.extents), limits));
    result.schedule += ", and a launch for the border";
  }
  return result;
}

}  // namespace strida::detail::codegen
