// A convolution is a sum over windows of the padded input. Where each window meets few filters that
// is one fused kernel. Otherwise it is a library call, or for what none takes, the windows are
// copied out as the columns of a matrix product.
#include "ops/nn/conv_lowering.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "ir/jam.hpp"
#include "ir/library/product.hpp"
#include "ops/linalg/matmul.hpp"

namespace strida::detail {
namespace {

/// Up to this many terms are written out, each with loads of its own: a kernel takes 32 loads.
constexpr int64_t most_written_terms = 14;
/// The CPU takes more where they are of one tensor, and shares the rows that they read.
constexpr int64_t most_written_terms_on_cpu = 49;
/// The most that copied windows take at a time. On a CPU they should stay in the cache.
constexpr int64_t gpu_workspace_bytes = 64 << 20;
constexpr int64_t cpu_workspace_bytes = 8 << 20;

/// How many products make one element of the result.
int64_t terms_of(const Shape& filters) { return product(filters) / filters[0] / filters[1]; }
bool is_depthwise(const Shape& filters) { return filters[0] > 1 && filters[2] == 1; }

Shape result_shape(const Expr& x, const Expr& filters, const Walks& walks) {
  Shape shape = {x.shape()[0], filters.shape()[0], filters.shape()[1]};
  for (const Walk& walk : walks) shape.push_back(walk.count);
  return shape;
}

Walks walks_in(const ThreeWalks& walks, const Expr& x) {
  return {walks.begin(), walks.begin() + (x.shape().size() - first_spatial)};
}

Walks walks_in(const Attributes& attributes, const Expr& x) {
  return walks_in(unpack<ConvAttributes>(attributes).walks, x);
}

/// Moves the walks, which then stay within the result.
Expr padded_for(const Expr& x, const Shape& filters, Walks& walks) {
  std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
  for (size_t i = 0, axis = first_spatial; i < walks.size(); ++i, ++axis) {
    Walk& walk = walks[i];
    widths[axis] = {std::max<int64_t>(walk.before, 0),
                    std::max<int64_t>(walk.span(filters[axis]) - walk.before - x.shape()[axis], 0)};
    walk.before -= widths[axis].first;
  }
  if (std::ranges::count(widths, std::pair<int64_t, int64_t>()) == std::ssize(widths)) return x;
  if (dense_axis(x.node()) != 2 || filters[1] <= few_filters) return pad(x, widths);
  // If it is stored, then with its channels still last.
  std::rotate(widths.begin() + 2, widths.begin() + 3, widths.end());
  return moveaxis(pad(moveaxis(x, 2, -1), widths), -1, 2);
}

/// Gives (batch, group, channel, taps..., positions...).
Expr windows_of(const Expr& x, const Shape& filters, Walks walks) {
  const Expr padded = padded_for(x, filters, walks);
  AffineMap map(padded.shape());
  for (size_t axis = 0; axis < first_spatial; ++axis) map.add_axis(x.shape()[axis], axis);
  for (size_t i = 0, axis = first_spatial; i < walks.size(); ++i, ++axis) {
    map.starts[axis] = -walks[i].before;
    map.add_axis(filters[axis], axis, filters[axis] > 1 ? walks[i].dilation : 1);
  }
  for (size_t i = 0; i < walks.size(); ++i)
    map.add_axis(walks[i].count, first_spatial + i, walks[i].count > 1 ? walks[i].stride : 1);
  return mapped(padded, map);
}

/// The two factors of each term, with the axes (batch, group, output, channel, taps...,
/// positions...).
std::array<Expr, 2> factors_of(const Expr& windows, const Expr& filters) {
  Shape column = filters.shape();
  column.resize(windows.rank(), 1);
  return {expand_dims(windows, 2), reshape(filters, column)(newaxis)};
}

Expr summed_over_taps(const Expr& terms, const Expr& filters) {
  Axes axes = filled(filters.rank() - 2, 0);
  std::iota(axes.begin(), axes.end(), first_spatial);
  return total(terms, axes);
}

Expr as_written_terms(const Expr& windows, const Expr& filters, const DeviceInfo& device) {
  const auto [inputs, weights] = factors_of(windows, filters);
  const Layout terms(Shape(std::span(filters.shape().data(), filters.rank()).subspan(2)));
  Expr sum;
  for (int64_t i = 0; i < terms.size(); ++i) {
    std::vector<Index> place(first_spatial, all_of_axis);
    for (const int64_t index : terms.indices_of(i)) place.emplace_back(index);
    const Expr term = term_of(inputs(place), weights(place), device);
    sum = i == 0 ? term : sum + term;
  }
  return sum;
}

/// Cuts the batch, and then each axis of positions in turn, until a piece fits the workspace.
Expr by_products(const Expr& windows, const Expr& matrices, size_t spatial, size_t cut,
                 Precision precision, const DeviceInfo& device) {
  const Shape& shape = windows.shape();
  const int64_t most = (device.is_gpu ? gpu_workspace_bytes : cpu_workspace_bytes) /
                       size_of(compute_type(windows.dtype()));
  Shape result = {shape[0], shape[1], matrices.shape()[1]};
  for (size_t axis = first_spatial + spatial; axis < shape.size(); ++axis)
    result.push_back(shape[axis]);
  const Expr columns = reshape(windows, {shape[0], shape[1], matrices.shape()[2], -1});
  // A view, as for filters of one tap, is no copy at all.
  if (windows.size() <= most || cut > spatial ||
      (columns.node().view && is_blas_matrix({columns.dtype(), columns.node().view->layout})))
    return reshape(matmul(matrices, columns, precision), result);

  const auto axis = static_cast<int64_t>(cut == 0 ? 0 : first_spatial + spatial + cut - 1);
  const int64_t longest = std::max<int64_t>(most / (windows.size() / shape[axis]), 1);
  const int64_t step = ceil_div(shape[axis], ceil_div(shape[axis], longest));
  std::vector<Expr> pieces;
  for (int64_t start = 0; start < shape[axis]; start += step)
    pieces.push_back(by_products(slice(windows, axis, range(start, start + step)), matrices,
                                 spatial, cut + 1, precision, device));
  return pieces.size() == 1 ? pieces[0]
                            : concat(pieces, cut == 0 ? 0 : axis - static_cast<int64_t>(spatial));
}

Expr by_reduction(const Expr& x, const Expr& filters, const Walks& walks) {
  const auto [inputs, weights] = factors_of(windows_of(x, filters.shape(), walks), filters);
  return summed_over_taps(inputs * weights, filters);
}

constexpr OpDef window_product_def = {
    .name = "conv",
    .infer =
        [](Inputs inputs, const Attributes& walks) {
          return ValueTypes{
              {inputs[0].dtype(),
               result_shape(inputs[0], inputs[1], walks_in(unpack<ThreeWalks>(walks), inputs[0]))}};
        },
    .decompose =
        [](const Node& node, Inputs inputs) {
          return Values{by_reduction(inputs[0], inputs[1],
                                     walks_in(unpack<ThreeWalks>(node.parameters), inputs[0]))};
        },
    .library = &window_product_op};

Expr by_window_product(const Expr& x, const Expr& filters, Walks walks) {
  // Each thread pads a few windows at a time, unless even those would not stay in its cache.
  constexpr int64_t largest_window = 16384;
  const Shape& shape = filters.shape();
  int64_t window = shape[2];
  for (size_t i = 0; i < walks.size() && window <= largest_window; ++i)
    window *= std::min((shape[first_spatial + i] - 1) * walks[i].dilation, largest_window) + 1;
  const Expr input = window > largest_window ? padded_for(x, shape, walks) : x;
  ThreeWalks three = {};
  std::ranges::copy(walks, three.begin());
  return make_op(window_product_def, {input, filters}, pack(three));
}

bool is_dense_along_positions(const Expr& windows) {
  const Node& node = windows.node();
  if (node.view) return node.view->layout.strides().back() == 1;
  // What it is a view of will be row-major.
  return node.type == Node::Type::Affine &&
         apply(map_of(node), Layout(node.input(0).shape)).strides().back() == 1;
}

/// Filters of one tap are a plain product, and a few filters need rows that fill some lanes.
bool suits_the_cpus_loops(const Expr& windows, const Expr& filters) {
  const Shape& shape = filters.shape();
  const int64_t terms = terms_of(shape);
  const bool has_rows =
      windows.shape().back() >= shortest_filtered_row && is_dense_along_positions(windows);
  return is_floating(windows.dtype()) && terms > most_written_terms && terms > shape[2] &&
         (shape[1] > few_filters || has_rows);
}

Expr by_fastest_way(const Expr& x, const Expr& filters, const Walks& walks, Precision precision,
                    const DeviceInfo& device) {
  const Shape& shape = filters.shape();
  const Expr windows = windows_of(x, shape, walks);
  const int64_t terms = terms_of(shape);
  if (device.is_host && suits_the_cpus_loops(windows, filters))
    return by_window_product(x, filters, walks);
  if (terms > most_written_terms && shape[1] > few_filters && !is_depthwise(shape)) {
    return by_products(windows, reshape(filters, {shape[0], shape[1], terms}),
                       shape.size() - first_spatial, 0, precision, device);
  }
  // Unpadded windows and many filters are as many streams as there are terms.
  const bool shares_rows = device.is_host && !windows.node().view && filters.size() / terms <= 4096;
  if (terms <= (shares_rows ? most_written_terms_on_cpu : most_written_terms))
    return as_written_terms(windows, filters, device);
  const auto [inputs, weights] = factors_of(windows, filters);
  return summed_over_taps(term_of(inputs, weights, device), filters);
}

/// A way to sum each window's products with each filter.
using Correlate = std::function<Expr(const Expr& x, const Expr& filters, const Walks& walks)>;

/// The transpose, for which element `i` and tap `t` go to position `i * stride + t * dilation -
/// before`. Positions that are alike modulo the stride meet the same taps, and so are a plain
/// correlation. The walks before `done` have been turned into those.
Expr spread(const Expr& x, const Expr& filters, Walks walks, size_t done,
            const Correlate& correlate) {
  if (done == walks.size()) return correlate(x, filters, walks);
  const auto axis = static_cast<int64_t>(first_spatial + done);
  const Walk walk = walks[done];
  const int64_t common = std::gcd(walk.stride, walk.dilation);
  walks[done] = {1, walk.dilation / common, 0, ceil_div(walk.count, walk.stride)};
  std::vector<Expr> phases;
  for (int64_t phase = 0; phase < std::min(walk.stride, walk.count); ++phase) {
    const auto reach = [&](int64_t tap) { return tap * walk.dilation - walk.before - phase; };
    int64_t tap = filters.shape()[axis] - 1;
    while (tap >= 0 && reach(tap) % walk.stride != 0) --tap;
    walks[done].before = reach(tap) / walk.stride;
    phases.push_back(tap < 0
                         ? zeros_beside(x, result_shape(x, filters, walks))
                         : spread(x, slice(filters, axis, range(tap, none, -walk.stride / common)),
                                  walks, done + 1, correlate));
  }
  if (walk.stride == 1) return phases[0];
  const Expr woven =
      reshape(stack(phases, axis + 1),
              spliced(phases[0].shape(), axis, {walks[done].count * std::ssize(phases)}));
  return slice(woven, axis, range(0, walk.count));
}

Values convolve_by(const Correlate& correlate, const Node& node, Inputs inputs) {
  const Walks walks = walks_in(node.parameters, inputs[0]);
  const bool is_transposed = unpack<ConvAttributes>(node.parameters).role == ConvRole::Transposed;
  return {spread(inputs[0], inputs[1], walks, is_transposed ? 0 : walks.size(), correlate)};
}

Shape library_conv_shape(Inputs inputs, const ConvolutionOptions& options) {
  Shape shape = {options.head[0]};
  for (int i = 0; i + 2 < inputs[0].rank(); ++i) shape.push_back(options.count[i]);
  return spliced(shape, options.has_channels_last != 0 ? shape.size() : 1, {options.head[1]}, 0);
}

constexpr OpDef library_conv_def = {
    .name = "conv",
    .infer =
        [](Inputs inputs, const Attributes& options) {
          return ValueTypes{{inputs[0].dtype(),
                             library_conv_shape(inputs, unpack<ConvolutionOptions>(options)),
                             true}};
        },
    .library = &convolution_op};

bool suits_a_library(const Node& node, const Shape& filters) {
  const auto attributes = unpack<ConvAttributes>(node.parameters);
  const int64_t terms = terms_of(filters);
  if (!is_floating(node.dtype) || terms <= most_written_terms) return false;
  if (is_depthwise(filters))
    return attributes.role == ConvRole::Forward &&
           (terms > most_stencil_taps || is_half(node.dtype));
  // Without tensor cores, one product is as fast or faster.
  const bool is_one_product =
      !is_half(node.dtype) && static_cast<Precision>(attributes.precision) != Precision::Tf32 &&
      product(node.shape) / filters[1] <= gpu_workspace_bytes / size_of(node.dtype) / terms;
  return filters[1] > few_filters && !is_one_product;
}

/// Nothing if the device's library has no kernel for it, or if another way would do better.
Values by_convolution_library(const Node& node, Inputs inputs, const DeviceInfo& device) {
  if (!suits_a_library(node, inputs[1].shape())) return {};
  const auto attributes = unpack<ConvAttributes>(node.parameters);
  const bool makes_filters = attributes.role == ConvRole::Filters;
  const bool keeps_halves =
      stored_type(inputs[0].node()) == node.dtype && stored_type(inputs[1].node()) == node.dtype;
  const DType dtype = keeps_halves ? node.dtype : compute_type(node.dtype);
  // The operands as those of the forward convolution, with their groups still apart.
  const Expr x = makes_filters ? inputs[0].transpose(0, 2) : inputs[0];
  const Expr other = attributes.role == ConvRole::Forward ? inputs[1]
                     : makes_filters                      ? moveaxis(inputs[1], 2, 0)
                                                          : inputs[1].transpose(1, 2);
  // Tensor cores want the channels last, and Strida's transposes fuse with the work around them.
  const bool goes_last =
      (is_half(dtype) && x.shape()[2] > 1) || dense_axis(x.node()) < first_spatial;
  ConvolutionOptions options = {{1, 1, 1},
                                {1, 1, 1},
                                {},
                                {1, 1, 1},
                                {node.shape[0], node.shape[1] * node.shape[2]},
                                attributes.role,
                                goes_last,
                                static_cast<Precision>(attributes.precision) == Precision::Tf32};
  if (makes_filters) std::swap(options.head[0], options.head[1]);
  const Walks walks = walks_in(node.parameters, inputs[0]);
  const size_t added = walks.size() == 1 ? 1 : 0;
  for (size_t i = 0; i < walks.size(); ++i) {
    options.stride[added + i] = makes_filters ? walks[i].dilation : walks[i].stride;
    options.dilation[added + i] = makes_filters ? walks[i].stride : walks[i].dilation;
    options.before[added + i] = walks[i].before;
    options.count[added + i] = walks[i].count;
  }
  const auto laid_out = [&](const Expr& own, bool are_filters) {
    const Shape& shape = own.shape();
    Shape head =
        are_filters ? Shape{shape[0] * shape[1], shape[2]} : Shape{shape[0], shape[1] * shape[2]};
    head.resize(2 + added, 1);
    const Expr flat = reshape(promote("conv", own, dtype), spliced(shape, 0, head, first_spatial));
    return goes_last ? moveaxis(flat, 1, -1) : flat;
  };
  const Expr operands[] = {laid_out(x, false), laid_out(other, !makes_filters)};
  const LibraryCall call = {&convolution_op,
                            pack(options),
                            {{dtype, operands[0].shape()}, {dtype, operands[1].shape()}},
                            {{dtype, library_conv_shape(operands, options)}}};
  if (!device.takes_layer(call)) return {};
  Expr result = make_op(library_conv_def, operands, call.attributes);
  if (goes_last) result = moveaxis(result, -1, 1);
  if (makes_filters) result = result.transpose(0, 1);
  return {promote("conv", reshape(result, node.shape), node.dtype)};
}

}  // namespace

ValueTypes infer_conv(Inputs inputs, const Attributes& attributes) {
  return {{inputs[0].dtype(), result_shape(inputs[0], inputs[1], walks_in(attributes, inputs[0]))}};
}

Values decompose_conv(const Node& node, Inputs inputs) {
  return convolve_by(by_reduction, node, inputs);
}

Values lower_conv(const Node& node, Inputs inputs, const DeviceInfo& device) {
  if (std::ranges::count(device.library_ops, &convolution_op) != 0) {
    if (Values found = by_convolution_library(node, inputs, device); !found.empty()) return found;
  }
  if (device.is_host && is_half(node.dtype)) {
    const auto widened = [&](size_t i) { return promote("conv", inputs[i], DType::Float32); };
    return {
        promote("conv", make_op(*node.def, {widened(0), widened(1)}, node.parameters), node.dtype)};
  }
  const auto precision = static_cast<Precision>(unpack<ConvAttributes>(node.parameters).precision);
  return convolve_by(
      [&](const Expr& x, const Expr& filters, const Walks& walks) {
        return by_fastest_way(x, filters, walks, precision, device);
      },
      node, inputs);
}

}  // namespace strida::detail
