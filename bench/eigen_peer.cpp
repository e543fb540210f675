#include "eigen_peer.hpp"

#ifdef STRIDA_HAS_EIGEN

#define EIGEN_USE_THREADS
#include <memory>
#include <stdexcept>

#include <unsupported/Eigen/CXX11/Tensor>

namespace bench {
namespace {

using Eigen::Index;
using Device = Eigen::ThreadPoolDevice;
template <size_t Rank>
using Dims = Eigen::array<Index, Rank>;
template <class T, size_t Rank>
using Map = Eigen::TensorMap<Eigen::Tensor<T, Rank, Eigen::RowMajor>>;
/// Lengths and axes that are known when compiling let Eigen choose its vectorised paths.
template <Index value>
using Fixed = Eigen::type2index<value>;

template <class T, size_t Rank>
Map<T, Rank> map(const void* data, const Dims<Rank>& dims) {
  return {static_cast<T*>(const_cast<void*>(data)), dims};
}

template <size_t Rank>
Dims<Rank> dims_of(const Operands& x) {
  Dims<Rank> dims;
  std::copy_n(x.shape.begin(), Rank, dims.begin());
  return dims;
}

/// A row, repeated down a matrix; and a column, repeated across one.
template <class T>
auto down(const T& row, const Dims<2>& s) {
  Eigen::IndexList<Fixed<1>, Index> shape;
  Eigen::IndexList<Index, Fixed<1>> repeats;
  shape.set(1, s[1]);
  repeats.set(0, s[0]);
  return row.reshape(shape).broadcast(repeats);
}

template <class T>
auto across(const T& column, const Dims<2>& s) {
  Eigen::IndexList<Index, Fixed<1>> shape;
  Eigen::IndexList<Fixed<1>, Index> repeats;
  shape.set(0, s[0]);
  repeats.set(1, s[1]);
  return column.reshape(shape).broadcast(repeats);
}

template <class T>
void gelu(const Device& d, const Operands& x) {
  const auto s = dims_of<2>(x);
  const auto in = map<T, 2>(x.inputs[0], s);
  const auto w = map<T, 1>(x.inputs[1], {s[1]});
  const auto b = map<T, 1>(x.inputs[2], {s[1]});
  const auto y = in.template cast<float>() * down(w, s).template cast<float>() +
                 down(b, s).template cast<float>();
  map<T, 2>(x.output, s).device(d) =
      (0.5F * y * (1.0F + (0.7978845608F * (y + 0.044715F * y.cube())).tanh())).template cast<T>();
}

template <class T, size_t Rank>
void permute(const Device& d, const Operands& x, const Dims<Rank>& axes) {
  Dims<Rank> out;
  for (size_t i = 0; i < Rank; ++i) out[i] = x.shape[axes[i]];
  map<T, Rank>(x.output, out).device(d) = map<T, Rank>(x.inputs[0], dims_of<Rank>(x)).shuffle(axes);
}

/// Zeros and a strided write, which is several times as fast as Eigen's own `inflate`.
void inflate(const Device& d, const Operands& x, const Dims<4>& steps) {
  Dims<4> shape;
  for (size_t i = 0; i < 4; ++i) shape[i] = (x.shape[i] - 1) * steps[i] + 1;
  auto out = map<float, 4>(x.output, shape);
  out.device(d) = out.constant(0);
  out.stride(steps).device(d) = map<float, 4>(x.inputs[0], dims_of<4>(x));
}

void run_on_matrix(const std::string& name, const Device& d, const Operands& x) {
  const auto s = dims_of<2>(x);
  const auto a = map<float, 2>(x.inputs[0], s);
  auto out = map<float, 2>(x.output, s);
  auto rows = map<float, 1>(x.output, {s[0]});
  const Eigen::IndexList<Fixed<0>> first;
  const Eigen::IndexList<Fixed<1>> last;
  if (name == "transpose-add") {
    out.device(d) = a + map<float, 2>(x.inputs[1], {s[1], s[0]}).shuffle(Dims<2>{1, 0});
  } else if (name == "stencil") {
    const Dims<2> inner = {s[0] - 2, s[1] - 2};
    const auto u = [&](Index i, Index j) { return a.slice(Dims<2>{i, j}, inner); };
    map<float, 2>(x.output, inner).device(d) =
        0.25F * (u(0, 1) + u(2, 1) + u(1, 0) + u(1, 2)) - u(1, 1);
  } else if (name == "sum-all") {
    map<float, 0>(x.output, {}).device(d) = a.sum();
  } else if (name == "sum-first") {
    map<float, 1>(x.output, {s[1]}).device(d) = a.sum(first);
  } else if (name == "sum-short") {
    rows.device(d) = a.sum(last);
  } else if (name == "sq-distance") {
    rows.device(d) = (a - map<float, 2>(x.inputs[1], s)).square().sum(last);
  } else if (name == "softmax") {
    out.device(d) = (a - across(a.maximum(last).eval(), s)).exp();
    out.device(d) = out * across(out.sum(last).inverse().eval(), s);
  } else if (name == "layer-norm") {
    const auto scale = map<float, 1>(x.inputs[1], {s[1]});
    const auto bias = map<float, 1>(x.inputs[2], {s[1]});
    out.device(d) = a - across(a.mean(last).eval(), s);
    out.device(d) =
        out * across((out.square().mean(last) + 1e-5F).rsqrt().eval(), s) * down(scale, s) +
        down(bias, s);
  } else if (name == "argmax-last") {
    map<Index, 1>(x.output, {s[0]}).device(d) = a.argmax(1);
  } else if (name.starts_with("cumsum")) {
    out.device(d) = a.cumsum(name == "cumsum-last" ? 1 : 0);
  } else {
    throw std::invalid_argument("there is no Eigen form of " + name);
  }
}

void run(const std::string& name, const Device& d, const Operands& x) {
  const std::vector<std::int64_t>& s = x.shape;
  if (name == "mul") {
    map<float, 1>(x.output, {s[0]}).device(d) =
        map<float, 1>(x.inputs[0], {s[0]}) * map<float, 1>(x.inputs[1], {s[0]});
  } else if (name.starts_with("gelu")) {
    (name == "gelu" ? gelu<float> : gelu<Eigen::half>)(d, x);
  } else if (name == "broadcast-f16") {
    const Dims<3> shape = {s[0], s[1], s[2] * s[3]};
    map<Eigen::half, 3>(x.output, shape).device(d) =
        map<Eigen::half, 3>(x.inputs[0], shape) +
        map<Eigen::half, 3>(x.inputs[1], {1, s[1], 1}).broadcast(Dims<3>{s[0], 1, shape[2]});
  } else if (name == "strided-i32") {
    const Dims<3> shape = {s[0], s[1], s[2] - 8};
    map<int, 3>(x.output, shape).device(d) =
        map<int, 3>(x.inputs[0], dims_of<3>(x)).slice(Dims<3>{0, 0, 3}, shape) +
        map<int, 3>(x.inputs[1], {s[0], 1, shape[2]}).broadcast(Dims<3>{1, s[1], 1});
  } else if (name == "nchw-nhwc") {
    permute<float, 4>(d, x, {0, 2, 3, 1});
  } else if (name == "hwc-chw-u8") {
    permute<std::uint8_t, 4>(d, x, {0, 3, 1, 2});
  } else if (name == "permute-6d") {
    permute<float, 6>(d, x, {5, 3, 0, 4, 1, 2});
  } else if (name.starts_with("inflate")) {
    inflate(d, x, name == "inflate-2x" ? Dims<4>{1, 1, 2, 2} : Dims<4>{2, 4, 2, 3});
  } else {
    run_on_matrix(name, d, x);
  }
}

}  // namespace

std::string eigen_version() { return STRIDA_HAS_EIGEN; }

std::function<void()> eigen_peer(const std::string& name, const Operands& operands, int threads) {
  // Even on one thread, the pool's device is far faster than the default one on slices.
  const auto pool = std::make_shared<Eigen::ThreadPool>(threads);
  return [=] { run(name, Device(pool.get(), threads), operands); };
}

}  // namespace bench

#else

std::string bench::eigen_version() { return {}; }

std::function<void()> bench::eigen_peer(const std::string& /*name*/, const Operands& /*operands*/,
                                        int /*threads*/) {
  return nullptr;
}

#endif
