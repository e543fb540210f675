// The generated CUDA compiles, which NVRTC can show on a machine with no GPU.
#include <climits>

#include "backends/codegen/generate.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/graph.hpp"
#include "plan/explain.hpp"
#include "support/every_op.hpp"
#include "support/harness.hpp"
#include "support/random_program.hpp"

namespace {

namespace detail = st::detail;

constexpr detail::codegen::Limits hopper = {.compute_units = 132,
                                            .most_threads = 1024,
                                            .shared_bytes = 48 << 10,
                                            .has_warp_shuffles = true,
                                            .has_async_copies = true,
                                            .most_shared_bytes = 227 << 10,
                                            .has_copy_engine = true,
                                            .has_warpgroups = true};

std::vector<detail::codegen::Generated> generate_for_hopper(const Expr& expr) {
  const detail::DeviceInfo device = {
      .kind = "cuda",
      .id = "cuda:0",
      .name = "",
      .argument_bytes = 4096,
      .gains_from_epilogue = [](const auto& call) { return gains_from_own_product(call, hopper); }};
  std::vector<detail::codegen::Generated> all;
  for (const detail::Step& step : detail::plan_for(expr.node(), device).steps)
    all.push_back(std::visit([](const auto& work) { return generate(work, hopper); }, step.work));
  return all;
}

/// Compiles every kernel that an H100 would run for the expression, and gives their schedules.
std::string compile_for_hopper(const Expr& expr) {
  static const detail::cuda::Compiler compiler(90, INT_MAX);
  std::string schedules;
  for (const detail::codegen::Generated& generated : generate_for_hopper(expr)) {
    for (const detail::codegen::Launch& launch : generated.launches) {
      const std::string source =
          std::string(detail::cuda::prelude()).append(detail::codegen::shared_prelude());
      try {
        EXPECT_TRUE(compiler.compile(source + launch.source).starts_with("\177ELF"));
      } catch (const st::DeviceError& error) {
        ADD_FAILURE() << error.what() << "\n" << launch.source;
      }
    }
    schedules += generated.schedule + "\n";
  }
  return schedules;
}

/// A tensor of any size whose memory is never touched.
Tensor phantom(const Shape& shape, DType dtype = DType::Float32) {
  alignas(16) static char byte;
  return st::wrap(static_cast<void*>(&byte), dtype,
                  st::Layout(shape, st::Layout(shape).strides(), 1 << 20));
}

TEST(CudaSource, CompilesForRandomExpressions) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const reference::RandomProgram program(seed, st::Device());
    SCOPED_TRACE(program.story());
    if (program.result().expr.size() > 0) compile_for_hopper(program.result().expr);
  }
}

TEST(CudaSource, CompilesANarrowIntegerThatIsWidenedTwice) {
  for (const DType dtype : {DType::Int8, DType::Int16}) {
    const Expr x = st::astype(phantom({70000}, DType::UInt64), dtype);
    for (const OpCase& op : every_op()) {
      if (!op.takes(dtype) || op.call(x, x).dtype() != dtype) continue;
      const auto wide = [&](int number) {
        return st::astype(st::astype(op.call(x, number), DType::UInt64), DType::Float64);
      };
      compile_for_hopper(st::sum(wide(3) * (wide(5) * 2 + 1)));
    }
  }
}

TEST(CudaSource, CompilesTheTestOfALoop) {
  const std::string source =
      std::string(detail::cuda::prelude()) + detail::cuda::loop_kernel_source();
  EXPECT_TRUE(detail::cuda::Compiler(90, INT_MAX).compile(source).starts_with("\177ELF"));
}

TEST(CudaSource, CompilesForEveryOpOnEveryKindOfDtype) {
  for (const DType dtype : {DType::Bool, DType::Int8, DType::UInt64, DType::Float16, DType::Float64,
                            DType::Complex64}) {
    const Tensor x = phantom({1}, dtype);
    Expr all = st::astype(x, DType::Complex128);
    for (const OpCase& op : every_op()) {
      if (op.takes(dtype)) all = all + op.call(x, x);
    }
    compile_for_hopper(all);
  }
}

TEST(CudaSource, ChoosesTheScheduleThatSuitsTheLayout) {
  const Tensor matrix = phantom({4096, 4096});
  const std::vector<std::pair<Expr, std::string>> cases = {
      {matrix * 2, "flat"},
      {matrix + phantom({4096}), "rows"},
      {matrix + matrix.transpose(), "tiles"},
      {phantom({600, 800, 3}, DType::UInt8).permute({2, 0, 1}), "interleaved channels"},
      {phantom({1 << 20, 4}, DType::UInt8).flip({1}), "interleaved channels"},
      {phantom({1 << 16, 12, 16}) + phantom({16, 12}).transpose(), "rows"},
      {phantom({64, 65, 4096}).permute({0, 2, 1}), "tiles of 64 x 80"},
      {st::max(st::pad(matrix, 3).windows({7, 7}), {-2, -1}), "a launch for the border"},
      {st::sum(phantom({256, 512, 512}).windows({3, 3, 3}), {-3, -2, -1}), "marching sheets"},
      {st::softmax(matrix), "in registers"},
      {st::sum(matrix), "split"},
      {st::argmax(matrix, {0}), "column reduction"},
      {st::cumulative_sum(matrix, 0), "column scan"},
      {st::cumulative_sum(phantom({1 << 24})), "in one pass"},
      {st::sum(phantom({3, int64_t{1} << 32}, DType::UInt8), {1}), "row reduction"},
      {st::take(matrix, phantom({100}, DType::UInt64), 0), "vectors of 4"},
      {st::random::normal(st::random::Key(1), {1 << 20}), "flat"},
      {st::argsort(phantom({3, 1 << 14})), "2 merges"},
      {st::matmul(phantom({99, 99}, DType::Int8), phantom({99, 99}, DType::Int8)), "64 x 64"},
      {st::fft::rfft(phantom({8, 2 * 16 * 15})), "Stockham in 3 stages"},
      {st::linalg::inv(phantom({1 << 20, 6, 6})), "inv, each in a thread's registers"},
      {st::linalg::eigvalsh(phantom({9, 6, 6}, DType::Complex64)), "eigh, each in a thread"},
      {st::linalg::pinv(phantom({99, 70}, DType::Complex128)), "svd, each in a block"},
      {st::special::gammainc(matrix, 2) + st::special::j0(matrix), "flat"},
  };
  for (const auto& [expr, words] : cases) {
    const std::string schedule = compile_for_hopper(expr);
    EXPECT_NE(schedule.find(words), std::string::npos) << schedule;
  }
}

TEST(CudaSource, HasAnEpilogueOnTheTensorCoresWhereItsTilesFillTheGpu) {
  const auto layer = [](const Shape& x, int64_t outputs, DType dtype = DType::BFloat16) {
    const Tensor weights = phantom({outputs, x[-1]}, dtype).transpose();
    return compile_for_hopper(
        st::tanh(st::matmul(phantom(x, dtype), weights) + phantom({outputs}, dtype)));
  };
  const auto npos = std::string::npos;
  EXPECT_NE(layer({8192, 4096}, 4096).find("128 x 256 on the tensor cores"), npos);
  EXPECT_NE(layer({8, 1024, 512}, 2048, DType::Float16).find("128 x 128 on the tensor"), npos);
  EXPECT_EQ(layer({128, 4096}, 4096).find("tensor cores"), npos);
  EXPECT_EQ(layer({8192, 516}, 2048).find("tensor cores"), npos);
  EXPECT_EQ(layer({8192, 512}, 2048, DType::Float32).find("tensor cores"), npos);
}

TEST(CudaSource, HasAnEpilogueInFloat32AfterFewTerms) {
  const auto has_epilogue = [](int64_t terms, int64_t outputs) {
    const Expr layer = st::tanh(st::matmul(phantom({8192, terms}), phantom({terms, outputs})));
    return compile_for_hopper(layer).find("epilogue") != std::string::npos;
  };
  EXPECT_TRUE(has_epilogue(48, 512));
  EXPECT_FALSE(has_epilogue(128, 512));
  EXPECT_FALSE(has_epilogue(48, 70));
}

TEST(CudaSource, KeepsTheCopyEngineFromTheCornersThatAStarDoesNotRead) {
  constexpr int64_t side = 512;
  constexpr int64_t reach = 8;
  const Tensor x = phantom({side, side, side});
  const auto part = [&](int64_t shift) { return range(reach + shift, side - reach + shift); };
  Expr star = x(part(0), part(0), part(0));
  for (int64_t k = -reach; k <= reach; ++k)
    star = star + x(part(k), part(0), part(0)) + x(part(0), part(k), part(0)) +
           x(part(0), part(0), part(k));
  EXPECT_NE(compile_for_hopper(star).find("copy engine"), std::string::npos);

  const std::vector<detail::codegen::TileMap> maps = generate_for_hopper(star)[0].launches[0].maps;
  ASSERT_EQ(maps.size(), 2);
  EXPECT_EQ(maps[0].lengths, Shape({side, side, side - 2}));
  EXPECT_EQ(maps[1].lengths, Shape({side - 2 * reach, side - 2 * reach, side}));
  EXPECT_EQ(maps[0].offset - maps[1].offset, side * side - reach * side - reach);
}

TEST(CudaSource, ShrinksAPatchWhoseLoadsWouldNotFitInRegisters) {
  const Tensor x = phantom({64, 260, 260}, DType::Float64);
  Expr box = x(range(0, 60), range(0, 256), range(0, 256));
  for_each_index_of({5, 5, 5}, [&](const st::IntList& tap) {
    box = box +
          x(range(tap[0], tap[0] + 60), range(tap[1], tap[1] + 256), range(tap[2], tap[2] + 256));
  });
  const detail::codegen::Generated generated = generate_for_hopper(box)[0];
  EXPECT_NE(generated.schedule.find("for 2 results"), std::string::npos) << generated.schedule;
  EXPECT_NE(generated.launches[0].source.find("GREEDY_KERNEL"), std::string::npos);
}

TEST(CudaSource, AddsAtomicallyWhereTheGpuHasNoFloatingAtomics) {
  const st::Layout line(Shape{100});
  const detail::LibraryCall call = {&detail::scatter_add_op,
                                    pack(detail::ScatteredAxes{}),
                                    {{DType::Int64, line}, {DType::Float64, line}},
                                    {{DType::Float64, line}}};
  // No NVRTC of version 13 has so old an architecture, so its preprocessor is told of one.
  const std::string source =
      std::string(
          "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ 520\n#define atomicAdd refuses_doubles\n")
          .append(detail::cuda::prelude())
          .append(detail::codegen::shared_prelude())
          .append(generate(call, detail::codegen::Limits{}).launches[0].source);
  EXPECT_TRUE(detail::cuda::Compiler(90, INT_MAX).compile(source).starts_with("\177ELF"));
}

}  // namespace
