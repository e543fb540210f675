// Source for a wide stencil whose inputs go through shared memory, as `Sheets` describes.
#include <algorithm>

#include "backends/codegen/schedule/boxes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "backends/codegen/schedule/sheet_code.hpp"
#include "embedded/copy_engine_text.hpp"
#include "ir/cost.hpp"
#include "ir/interior.hpp"

namespace strida::detail::codegen {
namespace {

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
    const bool asks_for_room = all_.shared_bytes > limits.shared_bytes || all_.uses_copy_engine();
    locate_box(out_, all_.counts, all_.box);
    for (size_t axis = 0; axis < outer_axes_; ++axis)
      out_.line("const ix a", axis, " = first", axis, ";");
    const int across = all_.columns() / all_.patch.width;
    out_.line("const int column = THREAD % ", across, " * ", all_.patch.width, ";");
    out_.line("int row = THREAD / ", across, " * ", all_.patch.count * all_.rounds, ";");
    for (size_t i = 0; i < all_.sheets.size(); ++i)
      sheets_.emplace_back(code_, all_, i).declare(asks_for_room);
    if (all_.uses_copy_engine()) {
      out_.define(copy_engine_text);
      out_.line("SHARED_ARRAY(u64, arrived, ", Sheets::unroll, ");");
      out_.line("if (THREAD == 0) start_barriers(arrived, ", Sheets::unroll, ", 1);");
      out_.line("const bool is_first_warp = __shfl_sync(~0u, THREAD, 0) == 0;");
      out_.line("BARRIER();");
    }
    for (int ahead = 0; ahead < planes_ahead(); ++ahead) load(ahead, "0", "true");
    compute_uniform_values();
    if (marches_) {
      march();
    } else {
      patch_.fetch(varying_);
      receive();
      if (!all_.uses_copy_engine()) out_.line("BARRIER();");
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

  /// Each step of an iteration has a barrier, at which the copy engine's planes arrive.
  void load(int ahead, const char* step, const std::string& condition) {
    if (all_.uses_copy_engine()) {
      return out_.block(text("if (is_first_warp && ", condition, " && is_elected())"), [&] {
        const std::string barrier =
            text("arrived[(", step, " + ", ahead, ") % ", Sheets::unroll, "]");
        int bytes = 0;
        for (const SheetCode& sheet : sheets_) bytes += sheet.requested_bytes();
        out_.line("expect_bytes(", barrier, ", ", bytes, ");");
        for (SheetCode& sheet : sheets_) sheet.request(ahead, barrier);
      });
    }
    out_.block(text("if (", condition, ")"), [&] {
      for (SheetCode& sheet : sheets_) sheet.load(ahead);
    });
    if (all_.in_flight > 0) out_.line("CLOSE_COPIES();");
  }

  /// After this, the thread's part of the newest plane is in shared memory.
  void receive() {
    if (all_.uses_copy_engine())
      return out_.line(marches_ ? "await(arrived[v], lap);" : "await(arrived[0], 0);");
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
              ", steps = (planes + ", all_.warm_up + Sheets::unroll - 1, ") / ", Sheets::unroll,
              " * ", Sheets::unroll, ";");
    out_.block(text("ROLLED for (ix step = 0, lap = 0; step < steps; lap ^= 1, step += ",
                    Sheets::unroll, ")"),
               [&] {
                 out_.unrolled("v", Sheets::unroll, [&] {
                   out_.line("const ix plane = step + v - ", all_.warm_up, ", a", outer_axes_,
                             " = ", first, " + plane;");
                   receive();
                   patch_.fetch(varying_);
                   // A copy may start only once no thread reads the plane that it replaces.
                   if (all_.in_flight > 0) out_.line("BARRIER();");
                   load(planes_ahead(), "v", text("step + v + ", planes_ahead(), " < steps"));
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
           " points a thread", sheets.rounds > 1 ? text(", in ", sheets.rounds, " rounds") : "",
           sheets.uses_copy_engine() ? ", from the copy engine" : "")};
  result.launches.push_back(SheetWriter(interior->kernel, sheets).write(result.schedule, limits));
  if (interior->region.extents != kernel.extents) {
    result.launches.push_back(
        write_regions(kernel, border_around(interior->region, kernel.extents), limits));
    result.schedule += ", and a launch for the border";
  }
  return result;
}

}  // namespace strida::detail::codegen
