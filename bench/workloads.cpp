#include "workloads.hpp"

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

using st::DType;
using st::Expr;
using st::IntList;
using st::range;
using st::Shape;
using std::int64_t;
using Shapes = std::vector<Shape>;

const Shape gpu_matrix = {16384, 8192};
const Shape cpu_matrix = {4096, 4096};

Shapes one(const Shape& s) { return {s}; }
Shapes two(const Shape& s) { return {s, s}; }
Shapes matrix_and_two_rows(const Shape& s) { return {s, {s[1]}, {s[1]}}; }

template <class Term>
double total(int64_t count, const Term& term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

Workload gelu(const std::string& name, DType dtype) {
  return {name,
          dtype,
          gpu_matrix,
          cpu_matrix,
          matrix_and_two_rows,
          [](const Inputs& t) {
            const Expr y = t[0] * t[1] + t[2];
            return 0.5 * y * (1 + st::tanh(0.7978845608 * (y + 0.044715 * y * y * y)));
          },
          [](const Reader& in, const Shape&, const IntList& i) {
            const double y = in(0, i) * in(1, {i[1]}) + in(2, {i[1]});
            return 0.5 * y * (1 + std::tanh(0.7978845608 * (y + 0.044715 * y * y * y)));
          }};
}

Workload permutation(const std::string& name, DType dtype, const Shape& gpu, const Shape& cpu,
                     const st::Axes& axes) {
  return {name,
          dtype,
          gpu,
          cpu,
          one,
          [=](const Inputs& t) { return Expr(t[0].permute(axes)); },
          [=](const Reader& in, const Shape&, const IntList& i) {
            IntList source = i;
            for (size_t k = 0; k < i.size(); ++k) source[axes[k]] = i[k];
            return in(0, source);
          }};
}

Workload inflation(const std::string& name, const Shape& gpu, const Shape& cpu,
                   const IntList& steps) {
  return {name,
          DType::Float32,
          gpu,
          cpu,
          one,
          [=](const Inputs& t) { return st::inflate(t[0], steps); },
          [=](const Reader& in, const Shape&, IntList i) {
            for (size_t k = 0; k < i.size(); ++k) {
              if (i[k] % steps[k] != 0) return 0.0;
              i[k] /= steps[k];
            }
            return in(0, i);
          }};
}

/// The sum along one axis of a matrix: all of it, or for a scan, as far as the index.
Workload summation(const std::string& name, const Shape& gpu, const Shape& cpu, int axis,
                   bool scans) {
  return {name,
          DType::Float32,
          gpu,
          cpu,
          one,
          [=](const Inputs& t) {
            return scans ? st::cumulative_sum(t[0], axis) : st::sum(t[0], {axis});
          },
          [=](const Reader& in, const Shape& s, const IntList& i) {
            const int64_t other = i[scans ? 1 - axis : 0];
            return total(scans ? i[axis] + 1 : s[axis], [&](int64_t k) {
              return in(0, axis == 0 ? IntList{k, other} : IntList{other, k});
            });
          }};
}

std::vector<Workload> elementwise_workloads() {
  return {
      {"mul",
       DType::Float32,
       {1 << 27},
       {1 << 25},
       two,
       [](const Inputs& t) { return t[0] * t[1]; },
       [](const Reader& in, const Shape&, const IntList& i) { return in(0, i) * in(1, i); }},
      gelu("gelu", DType::Float32),
      gelu("gelu-f16", DType::Float16),
      {"broadcast-f16",
       DType::Float16,
       {128, 64, 112, 112},
       {32, 64, 112, 112},
       [](const Shape& s) {
         return Shapes{s, {s[1], 1, 1}};
       },
       [](const Inputs& t) { return t[0] + t[1]; },
       [](const Reader& in, const Shape&, const IntList& i) {
         return in(0, i) + in(1, {i[1], 0, 0});
       }},
      {"strided-i32",
       DType::Int32,
       {512, 512, 520},
       {64, 512, 520},
       [](const Shape& s) {
         return Shapes{s, {s[0], 1, s[2] - 8}};
       },
       [](const Inputs& t) { return t[0](st::ellipsis, range(3, -5)) + t[1]; },
       [](const Reader& in, const Shape&, const IntList& i) {
         return in(0, {i[0], i[1], i[2] + 3}) + in(1, {i[0], 0, i[2]});
       },
       [](const Shape& s) { return s[0] * (s[1] + 1) * (s[2] - 8); }},
      {"transpose-add", DType::Float32, gpu_matrix, cpu_matrix,
       [](const Shape& s) {
         return Shapes{s, {s[1], s[0]}};
       },
       [](const Inputs& t) { return t[0] + t[1].transpose(); },
       [](const Reader& in, const Shape&, const IntList& i) {
         return in(0, i) + in(1, {i[1], i[0]});
       }},
      permutation("nchw-nhwc", DType::Float32, {128, 64, 112, 112}, {32, 64, 112, 112},
                  {0, 2, 3, 1}),
      permutation("hwc-chw-u8", DType::UInt8, {64, 1080, 1920, 3}, {12, 1080, 1920, 3},
                  {0, 3, 1, 2}),
      permutation("permute-6d", DType::Float32, {24, 20, 22, 18, 26, 28}, {12, 10, 11, 18, 26, 28},
                  {5, 3, 0, 4, 1, 2}),
      inflation("inflate-2x", {64, 64, 128, 128}, {16, 32, 128, 128}, {1, 1, 2, 2}),
      inflation("inflate-4d", {32, 48, 80, 56}, {32, 48, 40, 56}, {2, 4, 2, 3}),
      {"stencil",
       DType::Float32,
       {8194, 16386},
       {4098, 4098},
       one,
       [](const Inputs& t) {
         const st::Index before = range(0, -2);
         const st::Index inner = range(1, -1);
         const st::Index after = range(2, st::none);
         const st::Tensor& u = t[0];
         return 0.25 * (u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after)) -
                u(inner, inner);
       },
       [](const Reader& in, const Shape&, const IntList& i) {
         const auto u = [&](int down, int right) { return in(0, {i[0] + down, i[1] + right}); };
         return 0.25 * (u(0, 1) + u(2, 1) + u(1, 0) + u(1, 2)) - u(1, 1);
       }},
  };
}

std::vector<Workload> reduction_workloads() {
  return {
      {"sum-all", DType::Float32, gpu_matrix, cpu_matrix, one,
       [](const Inputs& t) { return st::sum(t[0]); },
       [](const Reader& in, const Shape& s, const IntList&) {
         return total(s[0], [&](int64_t r) {
           return total(s[1], [&](int64_t c) { return in(0, {r, c}); });
         });
       }},
      summation("sum-first", gpu_matrix, cpu_matrix, 0, false),
      summation("sum-short", {1 << 24, 7}, {1 << 22, 7}, 1, false),
      {"sq-distance", DType::Float32, gpu_matrix, cpu_matrix, two,
       [](const Inputs& t) { return st::sum(st::square(t[0] - t[1]), {1}); },
       [](const Reader& in, const Shape& s, const IntList& i) {
         return total(s[1], [&](int64_t k) {
           return std::pow(in(0, {i[0], k}) - in(1, {i[0], k}), 2);
         });
       }},
      {"softmax",
       DType::Float32,
       {32768, 4096},
       cpu_matrix,
       one,
       [](const Inputs& t) {
         const Expr e = st::exp(t[0] - st::max(t[0], {-1}, st::keepdims));
         return e / st::sum(e, {-1}, st::keepdims);
       },
       [](const Reader& in, const Shape& s, const IntList& i) {
         return std::exp(in(0, i)) / total(s[1], [&](int64_t k) {
                  return std::exp(in(0, {i[0], k}));
                });
       }},
      {"layer-norm",
       DType::Float32,
       {131072, 1024},
       {16384, 1024},
       matrix_and_two_rows,
       [](const Inputs& t) {
         const Expr centred = t[0] - st::mean(t[0], {-1}, st::keepdims);
         return centred / st::sqrt(st::mean(centred * centred, {-1}, st::keepdims) + 1e-5) * t[1] +
                t[2];
       },
       [](const Reader& in, const Shape& s, const IntList& i) {
         const auto count = static_cast<double>(s[1]);
         const double mean = total(s[1], [&](int64_t k) { return in(0, {i[0], k}); }) / count;
         const double variance = total(s[1],
                                       [&](int64_t k) {
                                         return std::pow(in(0, {i[0], k}) - mean, 2);
                                       }) /
                                 count;
         return (in(0, i) - mean) / std::sqrt(variance + 1e-5) * in(1, {i[1]}) + in(2, {i[1]});
       }},
      {"argmax-last", DType::Float32, gpu_matrix, cpu_matrix, one,
       [](const Inputs& t) { return st::argmax(t[0], {1}); },
       [](const Reader& in, const Shape& s, const IntList& i) {
         int64_t best = 0;
         for (int64_t k = 1; k < s[1]; ++k)
           best = in(0, {i[0], k}) > in(0, {i[0], best}) ? k : best;
         return static_cast<double>(best);
       }},
      summation("cumsum-last", gpu_matrix, cpu_matrix, 1, true),
      summation("cumsum-first", gpu_matrix, cpu_matrix, 0, true),
  };
}

}  // namespace

std::vector<Workload> memory_workloads() {
  std::vector<Workload> all = elementwise_workloads();
  std::ranges::move(reduction_workloads(), std::back_inserter(all));
  return all;
}

}  // namespace bench
