// The source of a tile's steps. See tiling.hpp.
#include <algorithm>
#include <utility>

#include "backends/codegen/loops/loop_schedules.hpp"
#include "backends/codegen/loops/patch_code.hpp"
#include "backends/codegen/schedule/schedules.hpp"

namespace strida::detail::codegen {
namespace {

class StencilCode {
 public:
  StencilCode(const KernelLoop& loop, const ByTile& order, const Tiling& tiling)
      : loop_(loop),
        order_(order),
        tiling_(tiling),
        flow_(tiling.flow),
        patches_(out, loop, order, tiling),
        margin_(tiling.shared_margin()) {}

  void write() {
    for (const auto& [dtype, elements] : tiling_.shared_elements(order_))
      out.line("SHARED_ARRAY(", type_name(dtype), ", ", shared_name(dtype), ", ", elements, ");");
    for (size_t stage = 0; stage < order_.stages.size(); ++stage)
      patches_.declare_mask(text("stage", stage), order_.stages[stage].box);
    out.wide_number("first", 0);
    out.wide_number("end", 0);
    flow_.marches ? march() : stay();
  }

  Writer out{false};

 private:
  using Step = Dataflow::Step;

  static std::string shared_name(DType dtype) { return text("edges_", to_string(dtype)); }
  static std::string held(size_t stage, int input, int point) {
    return text("h", stage, "_", input, "_", point);
  }

  void stay() {
    for (size_t field = 0; field < order_.fields.size(); ++field)
      patches_.load(field, flow_.ends[field].first);
    for (size_t stage = 0; stage < order_.stages.size() && tiling_.holds_inputs; ++stage)
      hold_inputs(stage);
    out.block("ROLLED for (i64 i = first; i < end; ++i)", [&] {
      for (const auto steps : flow_.groups()) write_steps(steps);
    });
    for (size_t field = 0; field < order_.fields.size(); ++field) {
      if (order_.fields[field].is_kept) patches_.store(field);
    }
  }

  void march() {
    const int64_t longest_lag = std::ranges::max(flow_.ends, {}, &Dataflow::Ends::lag).lag;
    // Each plane is loaded a round early, since few other threads are there to run meanwhile.
    const auto early = [&](size_t field) { return static_cast<int>(flow_.fields.size() + field); };
    for (size_t field = 0; field < order_.fields.size(); ++field)
      patches_.declare(field, early(field));
    const auto copy = [&](int to, int from) {
      for (int point = 0; point < tiling_.points(); ++point)
        out.line(PatchCode::value(to, point), " = ", PatchCode::value(from, point), ";");
    };
    out.block(
        text("ROLLED for (sx front = g0 - 1; front < middle_high0 + ", longest_lag, "; ++front)"),
        [&] {
          for (const auto& [to, from] : flow_.shifts) copy(to, from);
          for (size_t field = 0; field < order_.fields.size(); ++field) {
            copy(flow_.ends[field].first, early(field));
            at_lag(-1, [&] { patches_.load(field, early(field)); });
          }
          write_steps(flow_.steps);

          for (size_t field = 0; field < order_.fields.size(); ++field) {
            if (order_.fields[field].is_kept)
              at_lag(flow_.ends[field].lag, [&] { patches_.store(field); });
          }
        });
  }

  void at_lag(int64_t lag, const std::function<void()>& write) {
    out.block("", [&] {
      if (flow_.marches) out.line("const sx g0 = front - ", lag, ";");
      write();
    });
  }

  /// Declares a point's coordinates in a stage's kernel.
  void locate_in_stage(Writer& to, size_t stage, int point) const {
    const std::vector<size_t>& axes = order_.stages[stage].axes;
    for (size_t i = 0; i < axes.size(); ++i)
      to.line("const ix a", i, " = (ix)(g", axes[i], " + ", tiling_.position(point)[axes[i]],
              ") - stage", stage, "_low", axes[i], ";");
  }

  void hold_inputs(size_t stage) {
    const std::vector<int> inputs = OtherInputs(loop_, order_, stage).fixed;
    write_member(out, loop_, stage, [&](ScalarCode& code) {
      for (int point = 0; point < tiling_.points() && !inputs.empty(); ++point) {
        for (const int input : inputs) {
          code.rename(input, held(stage, input, point));
          code.out.line(type_name(code.kernel.instructions[input].dtype), " ", code.name(input),
                        " = {0};");
        }
        code.out.block("", [&] {
          locate_in_stage(code.out, stage, point);
          fetch_inputs(code, inputs, PatchCode::bit(text("stage", stage), point));
        });
      }
    });
  }

  std::string shared_element(int patch, int row, int64_t threads_away) const {
    return text(shared_name(order_.fields[flow_.fields[patch]].dtype), "[THREAD + ",
                margin_ + int64_t{row} * tiling_.threads() + threads_away, "]");
  }

  void write_steps(std::span<const Step> steps) {
    rows_ = tiling_.shared_by(order_, steps);
    if (!rows_.empty()) out.line("BARRIER();");
    for (const auto& [what, row] : rows_)
      out.line(shared_element(what.first, row, 0), " = ", PatchCode::value(what.first, what.second),
               ";");
    if (!rows_.empty()) out.line("BARRIER();");
    for (const Step& step : steps)
      at_lag(step.lag, [&] {
        write_member(out, loop_, step.stage, [&](ScalarCode& code) { write_step(code, step); });
      });
  }

  void write_step(ScalarCode& code, const Step& step) const {
    // A launch may have fewer iterations than are written out.
    if (flow_.marches) code.out.line("const i64 i = first + ", step.iteration, ";");
    code.out.line("const u32 inside = ", flow_.marches ? "i >= end ? 0U : " : "",
                  patches_.here(text("stage", step.stage)), ";");
    const bool is_boundary = code.kernel.rank() < order_.rank();
    const auto write_some = [&] {
      code.out.block(flow_.marches && !is_boundary ? "" : "if (inside != 0)",
                     [&] { write_patch(code, step, false); });
    };
    // A marching tile's steps are quicker with no branch between them, since they then overlap.
    if (flow_.marches) {
      for (size_t i = 0; i < step.made.size(); ++i) {
        for (int point = 0; point < tiling_.points(); ++point)
          code.out.line(PatchCode::value(step.made[i], point), " = ",
                        PatchCode::value(step.replaced[i], point), ";");
      }
    }
    if (flow_.marches || is_boundary || tiling_.points() < 8) return write_some();
    // Most threads are wholly inside, and on a large patch their tests would be much of the work.
    code.out.block(text("if (inside == ", patches_.whole_mask(), ")"),
                   [&] { write_patch(code, step, true); });
    code.out.block("else", write_some);
  }

  void write_patch(ScalarCode& code, const Step& step, bool is_whole) const {
    const ByTile::Stage& stage = order_.stages[step.stage];
    const OtherInputs inputs(loop_, order_, step.stage);
    std::vector<int> others = inputs.moving;
    if (!tiling_.holds_inputs)
      others.insert(others.end(), inputs.fixed.begin(), inputs.fixed.end());
    declare_inputs(code, inputs.uniform);
    for (int point = 0; point < tiling_.points(); ++point) {
      for (const int patch : step.made)
        code.out.line(type_name(order_.fields[flow_.fields[patch]].dtype), " new_",
                      PatchCode::value(patch, point), ";");
      code.out.block("", [&] {
        if (!others.empty()) locate_in_stage(code.out, step.stage, point);
        for (const int input : inputs.fixed) code.rename(input, held(step.stage, input, point));
        declare_inputs(code, others, is_whole ? "true" : PatchCode::bit("inside", point));
        for (size_t i = 0; i < step.reads.size(); ++i) {
          const int patch = step.reads[i].patch;
          const auto [from, threads_away] = tiling_.source(point, step.reads[i].offset);
          code.rename(stage.reads[i].load,
                      threads_away == 0
                          ? PatchCode::value(patch, from)
                          : shared_element(patch, rows_.at({patch, from}), threads_away));
        }
        code.declare_values(all_values(code.kernel));
        for (size_t i = 0; i < step.made.size(); ++i)
          code.out.line("new_", PatchCode::value(step.made[i], point), " = ",
                        code.name(code.kernel.stores[i].value), ";");
      });
    }
    for (int point = 0; point < tiling_.points(); ++point) {
      for (const int patch : step.made) {
        const std::string value = PatchCode::value(patch, point);
        code.out.line(is_whole ? "" : text("if (", PatchCode::bit("inside", point), ") "), value,
                      " = new_", value, ";");
      }
    }
  }

  const KernelLoop& loop_;
  const ByTile& order_;
  const Tiling& tiling_;
  const Dataflow& flow_;
  PatchCode patches_;
  int64_t margin_;
  Tiling::SharedRows rows_;  ///< Of the present exchange.
};

/// How many elements into its workspace a field starts, so that the grid's rows are aligned there.
int64_t skew_of(const ByTile::Field& field, const ByTile::Box& grid) {
  constexpr int64_t line_bytes = 128;
  int64_t offset = 0;
  for (size_t axis = 0; axis < field.strides.size(); ++axis)
    offset += (field.written.low[axis] - grid.low[axis]) * field.strides[axis];
  return floor_mod(offset, line_bytes / size_of(field.dtype));
}

size_t workspace_bytes(const ByTile::Field& field, int64_t skew) {
  int64_t last = skew;
  for (size_t axis = 0; axis < field.strides.size(); ++axis)
    last += (field.written.high[axis] - field.written.low[axis] - 1) * field.strides[axis];
  return (last + 1) * size_of(field.dtype);
}

}  // namespace

Generated generate_loop(const KernelLoop& loop, const ByTile& order, const Limits& limits) {
  const std::optional<Tiling> tiling = choose_tiling(loop, order, limits, true);
  if (!tiling)
    fail<DeviceError>(
        "launch",
        "the device allows a stencil too few threads in a block: set STRIDA_PASSES_OFF=tile");
  StencilCode code(loop, order, *tiling);
  code.write();
  Generated generated;
  generated.schedule = text(tiling->flow.marches ? "marching tiles of " : "tiles of ",
                            tiling->patches, " threads, each with a patch of ", tiling->patch);
  Launch launch = code.out.finish(generated.schedule, product(tiling->tiles), tiling->threads());
  generated.schedule += text(", for ", ceil_div(loop.count, tiling->launches),
                             " iterations in each of ", tiling->launches, " launches");

  const auto parameter = [&](const std::string& name) -> uint64_t& {
    return launch.parameters[code.out.position_of(name)].value;
  };
  std::vector<std::pair<uint64_t*, uint64_t*>> swapped;
  for (size_t i = 0; i < order.fields.size() && tiling->overlaps; ++i) {
    if (order.fields[i].is_scratch) continue;
    swapped.emplace_back(&parameter(text("from", i)), &parameter(text("to", i)));
    *swapped.back().second = loop.steps.size() + generated.workspace_bytes.size();
    const int64_t skew = skew_of(order.fields[i], tiling->grid);
    swapped.emplace_back(&parameter(text("from", i, "_skew")), &parameter(text("to", i, "_skew")));
    *swapped.back().second = skew;
    generated.workspace_bytes.push_back(workspace_bytes(order.fields[i], skew));
  }
  uint64_t& first = parameter("first");
  uint64_t& end = parameter("end");
  for (int64_t i = 1; i <= tiling->launches; ++i) {
    first = std::exchange(end, static_cast<uint64_t>(Int128{loop.count} * i / tiling->launches));
    generated.launches.push_back(launch);
    launch.source.clear();
    for (const auto& [from, to] : swapped) std::swap(*from, *to);
  }
  return generated;
}

}  // namespace strida::detail::codegen
