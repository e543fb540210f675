// The rows for what is more than arithmetic and layout: products, sorts, gathers and convolutions.
#include <algorithm>
#include <memory>

#include "workloads.hpp"

namespace bench {
namespace {

using st::DType;
using st::IntList;
using st::Shape;
using std::int64_t;
using Shapes = std::vector<Shape>;

/// The shape is (stack, rows, depth, columns).
Workload product(const std::string& name, const Shape& gpu, const Shape& cpu) {
  return {name,
          DType::Float32,
          gpu,
          cpu,
          [](const Shape& s) {
            return Shapes{{s[0], s[1], s[2]}, {s[0], s[2], s[3]}};
          },
          [](const Inputs& t) { return st::matmul(t[0], t[1]); },
          [](const Reader& in, const Shape& s, const IntList& i) {
            double sum = 0;
            for (int64_t k = 0; k < s[2]; ++k)
              sum += in(0, {i[0], i[1], k}) * in(1, {i[0], k, i[2]});
            return sum;
          }};
}

enum class Sorted { Values, Indices, Largest };

Workload sorting(const std::string& name, const Shape& gpu, const Shape& cpu, Sorted what) {
  // The checks ask for many elements of a long row, which is sorted once.
  using Row = std::vector<std::pair<float, int>>;
  const auto last = std::make_shared<std::pair<IntList, Row>>();
  return {name,
          DType::Float32,
          gpu,
          cpu,
          [](const Shape& s) { return Shapes{s}; },
          [=](const Inputs& t) {
            return what == Sorted::Values    ? st::sort(t[0])
                   : what == Sorted::Indices ? st::argsort(t[0])
                                             : st::top_k(t[0], 16).values;
          },
          [=](const Reader& in, const Shape& s, const IntList& i) {
            auto& [which, row] = *last;
            if (which != IntList{s[0], s[1], i[0]}) {
              which = {s[0], s[1], i[0]};
              row.resize(s[1]);
              for (int k = 0; k < s[1]; ++k) row[k] = {static_cast<float>(in(0, {i[0], k})), k};
              std::ranges::sort(row);
            }
            const auto [value, index] = row[what == Sorted::Largest ? s[1] - 1 - i[1] : i[1]];
            return what == Sorted::Indices ? static_cast<double>(index) : value;
          }};
}

/// As many rows as the table has, at random.
Workload taking(const std::string& name, const Shape& gpu, const Shape& cpu) {
  Workload workload = {name,
                       DType::Float32,
                       gpu,
                       cpu,
                       [](const Shape& s) {
                         return Shapes{s, {s[0]}};
                       },
                       [](const Inputs& t) { return st::take(t[0], t[1], 0); },
                       [](const Reader& in, const Shape&, IntList i) {
                         i[0] = static_cast<int64_t>(in(1, {i[0]}));
                         return in(0, i);
                       }};
  workload.has_indices = true;
  return workload;
}

/// With 3 x 3 filters, a padding of 1, and as many outputs as channels.
Workload convolution(const std::string& name, bool depthwise) {
  const Shape shape = {32, 64, 56, 56};
  return {name,
          DType::Float32,
          shape,
          shape,
          [=](const Shape& s) {
            return Shapes{s, {s[1], depthwise ? 1 : s[1], 3, 3}};
          },
          [=](const Inputs& t) {
            return st::conv(t[0], t[1], {.padding = 1, .groups = depthwise ? t[0].shape()[1] : 1});
          },
          [=](const Reader& in, const Shape& s, const IntList& i) {
            double sum = 0;
            for (int64_t term = 0; term < 9 * (depthwise ? 1 : s[1]); ++term) {
              const int64_t y = i[2] + term / 3 % 3 - 1;
              const int64_t x = i[3] + term % 3 - 1;
              if (y < 0 || y >= s[2] || x < 0 || x >= s[3]) continue;
              sum += in(0, {i[0], depthwise ? i[1] : term / 9, y, x}) *
                     in(1, {i[1], term / 9, term / 3 % 3, term % 3});
            }
            return sum;
          }};
}

}  // namespace

std::vector<Workload> operation_workloads() {
  return {product("matmul", {1, 4096, 4096, 4096}, {1, 2048, 2048, 2048}),
          product("matmul-stack", {2048, 128, 64, 128}, {256, 128, 64, 128}),
          sorting("sort", {1, 1 << 25}, {1, 1 << 21}, Sorted::Values),
          sorting("sort-rows", {32768, 1024}, {2048, 1024}, Sorted::Values),
          sorting("sort-long-rows", {512, 65536}, {32, 65536}, Sorted::Values),
          sorting("argsort", {1, 1 << 25}, {1, 1 << 21}, Sorted::Indices),
          sorting("top-k", {2048, 32768}, {256, 32768}, Sorted::Largest),
          taking("take-rows", {1 << 20, 128}, {1 << 17, 128}),
          taking("take-elements", {1 << 24}, {1 << 22}),
          convolution("conv-depthwise", true),
          convolution("conv-dense", false)};
}

}  // namespace bench
