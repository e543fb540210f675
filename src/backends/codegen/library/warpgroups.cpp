// A product of 16-bit matrices with any epilogue, on the tensor cores. cuBLASLt has only a few.
#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "core/affine_map.hpp"
#include "embedded/copy_engine_text.hpp"
#include "embedded/warpgroups_text.hpp"
#include "ir/library/epilogue.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int tile_rows = 128;
constexpr int step_terms = 64;
constexpr int finished_width = 8;
constexpr size_t most_stack_axes = TileMap::most_axes - 2;

struct WarpgroupTiles {
  /// It depends on shapes alone: any layouts that the call takes suit the copy engine.
  static std::optional<WarpgroupTiles> of(const LibraryCall& call, const Limits& limits) {
    if (!limits.has_warpgroups || call.op != &gemm_epilogue_op || !is_half(call.result().dtype))
      return std::nullopt;
    const WarpgroupTiles narrow(call, limits, false);
    const WarpgroupTiles wide(call, limits, true);
    if (narrow.stack_axes.size() > most_stack_axes || narrow.rows == 1 ||
        narrow.columns % finished_width != 0 || narrow.depth % finished_width != 0 ||
        std::max({narrow.rows, narrow.columns, narrow.depth, narrow.count()}) >= 1 << 30)
      return std::nullopt;
    // A wide tile's epilogue is not hidden, so it must be a small part.
    return wide.steps() >= 32 && wide.microseconds() <= narrow.microseconds() ? wide : narrow;
  }

  WarpgroupTiles(const LibraryCall& call, const Limits& limits, bool wide)
      : is_wide(wide),
        rows(call.result().layout.shape()[-2]),
        columns(call.result().layout.shape()[-1]),
        depth(call.operands[0].layout.shape()[-1]),
        units(limits.compute_units) {
    const Shape& shape = call.result().layout.shape();
    for (size_t axis = shape.size() - 2; axis-- > 0;) {
      if (shape[axis] != 1) stack_axes.push_back(axis);
      matrices *= shape[axis];
    }
  }

  int cluster() const { return is_wide ? 2 : 1; }
  int width() const { return is_wide ? 256 : 128; }
  int64_t down() const { return ceil_div(rows, int64_t{tile_rows} * cluster()); }
  int64_t across() const { return ceil_div(columns, width()); }
  int64_t count() const { return matrices * down() * across(); }  ///< Of a cluster's tiles.
  int64_t steps() const { return ceil_div(depth, step_terms); }
  int64_t clusters() const { return std::min<int64_t>(count(), units / cluster()); }

  /// On an H200. The second-level cache bounds narrow tiles, and their epilogues take five steps.
  double microseconds() const {
    return static_cast<double>(ceil_div(count(), clusters()) * std::max<int64_t>(steps(), 5)) *
           (is_wide ? 0.66 : 0.41);
  }
  /// For cuBLAS, which wastes no part of a tile, and then a launch that reads and writes the
  /// result.
  double microseconds_apart() const {
    const double size = static_cast<double>(matrices * rows * columns) / units;
    return size * (static_cast<double>(depth) * 3.1e-7 + 1.8e-4) + 3;
  }

  bool is_wide;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int units;
  int64_t matrices = 1;
  std::vector<size_t> stack_axes;  ///< Those longer than 1, from the last.
};

class WarpgroupWriter {
 public:
  WarpgroupWriter(const LibraryCall& call, const WarpgroupTiles& tiles)
      : call_(call), tiles_(tiles), epilogue_(call), code_(epilogue_.kernel), out_(code_.out) {}

  Generated write() {
    constexpr int ring_bytes = 192 << 10;
    constexpr int patch_and_barrier_bytes = (32 << 10) + 128;
    constexpr int threads = 3 * 128;
    out_.define("#define WIDE ", tiles_.is_wide ? 1 : 0, "\n#define RING_BYTES ", ring_bytes, "\n");
    const std::string a = define_factor(0);
    const std::string b = define_factor(1);
    define_multiplication();
    out_.define(copy_engine_text, warpgroups_text);
    out_.heading = "CLUSTER_KERNEL";
    write_locate();
    write_epilogue();
    out_.line("multiply_tiles(", a, ", ", b, ", ", out_.index("tiles", tiles_.count()), ", ",
              out_.index("steps", tiles_.steps()), ", locate, finish);");
    const std::string schedule = text("tiles of ", tile_rows, " x ", tiles_.width(),
                                      " on the tensor cores, with the epilogue");
    Launch launch = out_.finish(schedule, tiles_.clusters() * tiles_.cluster(), threads);
    launch.shared_bytes = ring_bytes + patch_and_barrier_bytes;
    return {{std::move(launch)}, {}, schedule};
  }

 private:
  /// Gives the name of its map.
  std::string define_factor(int buffer) {
    const Layout& own = call_.operands[buffer].layout;
    Shape shape = call_.result().layout.shape();
    std::copy(own.shape().end() - 2, own.shape().end(), shape.end() - 2);
    const Layout layout = apply(broadcast_map("matmul", own.shape(), shape), own);
    TileMap map = {.element_bytes = 2, .rows = 64, .columns = 64, .is_swizzled = true};
    const auto add_axis = [&](int64_t length, int64_t stride) {
      const bool varies = length != 1 && stride != 0;
      map.lengths.push_back(varies ? length : 1);
      map.strides.push_back(varies ? stride : 0);
    };
    const int dense = layout.strides()[-1] == 1 ? -1 : -2;
    for (const int axis : {dense, -3 - dense})
      add_axis(layout.shape()[axis], layout.strides()[axis]);
    int varying = 0;
    for (const size_t axis : tiles_.stack_axes) {
      add_axis(layout.shape()[axis], layout.strides()[axis]);
      if (map.lengths.back() != 1) varying |= 1 << (map.lengths.size() - 3);
    }
    const char* name = buffer == 0 ? "A" : "B";
    out_.define("#define ", name, "_IS_DENSE_IN_DEPTH ", (dense == -1) == (buffer == 0) ? 1 : 0,
                "\n#define ", name, "_AXES ", varying, "\n");
    return out_.tile_map(text("map", buffer), buffer, map);
  }

  /// Adds sixteen terms to each of a strip's sums. The instruction names each register.
  void define_multiplication() {
    const int count = tiles_.width() / 2;
    std::string registers;
    std::string operands;
    for (int i = 0; i < count; ++i) {
      registers += text(i == 0 ? "%" : ", %", i);
      operands += text(i == 0 ? "" : ", ", "\"+f\"(sums[", i, "])");
    }
    const char* type = type_name(call_.result().dtype);
    out_.define("DEVICE void multiply_strip(f32* sums, u64 a, u64 b) {\n",
                "  asm volatile(\"wgmma.mma_async.sync.aligned.m64n", tiles_.width(), "k16.f32.",
                type, ".", type, " {", registers, "}, %", count, ", %", count + 1, ", 1, 1, 1, %",
                count + 2, ", %", count + 3, ";\"\n      : ", operands,
                R"(
      : "l"(a), "l"(b), "n"(1 - A_IS_DENSE_IN_DEPTH), "n"(1 - B_IS_DENSE_IN_DEPTH));
}
)");
  }

  void write_lambda(const char* name, const char* parameters, const std::function<void()>& body) {
    out_.block(text("const auto ", name, " = [=](", parameters, ")"), body);
    out_.line(";");
  }

  /// Tiles go down a band of rows and then across it, so that those in progress share their factors
  /// in the cache.
  void write_locate() {
    constexpr int band_rows = 2048;
    const int band = band_rows / (tile_rows * tiles_.cluster());
    const Shape& shape = call_.result().layout.shape();
    const std::string down = out_.index("down", tiles_.down());
    const std::string across = out_.index("across", tiles_.across());
    write_lambda("locate", "u32 number", [&] {
      out_.line("Tile tile = {};");
      out_.line("u32 matrix = number / (u32)(", down, " * ", across, ");");
      out_.line("number -= matrix * ", down, " * ", across, ";");
      out_.line("const u32 above = number / (u32)(", band, " * ", across, ") * ", band,
                ", height = min((u32)", down, " - above, ", band, "u);");
      out_.line("number -= above * ", across, ";");
      out_.line("tile.top = ((above + number % height) * cluster + BLOCK % cluster) * ", tile_rows,
                ", tile.left = number / height * ", tiles_.width(), ";");
      for (size_t i = 0; i < tiles_.stack_axes.size(); ++i) {
        const std::string length = out_.index(text("stack", i), shape[tiles_.stack_axes[i]]);
        out_.line("tile.stack[", i, "] = matrix % (u32)", length, ", matrix /= (u32)", length, ";");
      }
      out_.line("return tile;");
    });
  }

  void write_epilogue() {
    const Kernel& kernel = epilogue_.kernel;
    const size_t last = kernel.rank() - 1;
    LaneCode lanes(
        code_, {.axis = static_cast<int>(last), .width = finished_width, .count = 4}, [&] {
          out_.line("const ix a", last - 1, " = row + 4 * u, a", last, " = column;");
          out_.line("const bool live = a", last - 1, " < ", out_.extent(last - 1, kernel.extents),
                    " && a", last, " < ", out_.extent(last, kernel.extents), ";");
        });
    std::vector<int> values = all_values(kernel);
    std::erase(values, epilogue_.sum);
    std::erase(values, kernel.instructions[epilogue_.sum].operands[0]);
    code_.provide(epilogue_.sum, "sums[u][k]");
    write_lambda("finish", "const Tile& tile, u32 row, u32 column, Patch& patch", [&] {
      for (size_t i = 0; i < tiles_.stack_axes.size(); ++i)
        out_.line("const ix a", last - 2 - i, " = tile.stack[", i, "];");
      lanes.fetch(values);
      out_.line("__align__(16) f32 sums[4][", finished_width, "];");
      out_.line("patch.get(sums);");
      lanes.store([&] { code_.declare_values(values); });
    });
  }

  const LibraryCall& call_;
  const WarpgroupTiles& tiles_;
  Epilogue epilogue_;
  ScalarCode code_;
  Writer& out_;
};

}  // namespace

bool gains_from_warpgroups(const LibraryCall& call, const Limits& limits) {
  const std::optional<WarpgroupTiles> tiles = WarpgroupTiles::of(call, limits);
  return tiles && tiles->microseconds() < tiles->microseconds_apart();
}

std::optional<Generated> generate_warpgroups(const LibraryCall& call, const Limits& limits) {
  const std::optional<WarpgroupTiles> tiles = WarpgroupTiles::of(call, limits);
  return tiles ? std::optional(WarpgroupWriter(call, *tiles).write()) : std::nullopt;
}

}  // namespace strida::detail::codegen
