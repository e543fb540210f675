#include <strida/convolution.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "ops/derivatives/tangents.hpp"
#include "ops/nn/conv_lowering.hpp"

namespace strida {

using namespace detail;

namespace {

/// Each transpose is a convolution too. That for the filters sums over the batch, with the larger
/// of the two images as its input and the smaller as its filters.
Tangents transposed_conv(const Node& node, Inputs inputs, InputSet linear, const Expr& cotangent) {
  auto attributes = unpack<ConvAttributes>(node.parameters);
  const bool is_transposed = attributes.role == ConvRole::Transposed;
  const bool is_for_input = contains(linear, 0);
  const Shape& wanted = inputs[is_for_input ? 0 : 1].shape();
  for (size_t axis = first_spatial; axis < wanted.size(); ++axis) {
    Walk& walk = attributes.walks[axis - first_spatial];
    walk.count = wanted[axis];
    if (!is_for_input) std::swap(walk.stride, walk.dilation);
  }
  const Expr g = rounded(cotangent);
  if (is_for_input) {
    attributes.role = is_transposed ? ConvRole::Forward : ConvRole::Transposed;
    return {make_op(*node.def, {g, conj(inputs[1]).transpose(1, 2)}, pack(attributes))};
  }
  attributes.role = ConvRole::Filters;
  const Expr x = conj(inputs[0]);
  const Expr taps = make_op(
      *node.def, {(is_transposed ? g : x).transpose(0, 2), moveaxis(is_transposed ? x : g, 0, 2)},
      pack(attributes));
  return {std::nullopt, moveaxis(taps, 0, is_transposed ? 1 : 2)};
}

/// The new axis joins the batch, or where the filters differ along it, the groups.
Values batch_conv(const Node& node, Inputs inputs, InputSet batched) {
  const int64_t count = inputs[0].shape()[0];
  const auto joined = [](const Expr& x, size_t axis) {
    return reshape(x, spliced(x.shape(), axis, {-1}, 2));
  };
  if (!contains(batched, 1)) {
    const Expr all = make_op(*node.def, {joined(inputs[0], 0), inputs[1](0)}, node.parameters);
    return {reshape(all, spliced(node.shape, 0, {count}, 0))};
  }
  const Expr all = make_op(*node.def, {joined(inputs[0].transpose(0, 1), 1), joined(inputs[1], 0)},
                           node.parameters);
  return {reshape(all, spliced(node.shape, 1, {count}, 0)).transpose(0, 1)};
}

constexpr OpDef conv_def = {.name = "conv",
                            .infer = infer_conv,
                            .decompose = decompose_conv,
                            .lower = lower_conv,
                            .jvp = multilinear_jvp,
                            .transpose = transposed_conv,
                            .batch = batch_conv,
                            .is_routine = true};

/// An option's value for each spatial axis.
IntList for_each_axis(const char* operation, const char* name, const IntList& given, size_t spatial,
                      int64_t least) {
  if (given.size() != 1 && given.size() != spatial)
    fail<ShapeError>(operation, "the ", name, " ", given, " does not match ", spatial,
                     " spatial axes");
  if (std::ranges::min(given) < least)
    fail<ShapeError>(operation, "the ", name, " ", given, " must be at least ", least);
  return given.size() == spatial ? given : filled(spatial, given[0]);
}

Walks walks_of(const char* operation, const Shape& x, const Shape& filters,
               const ConvOptions& options, bool transposed) {
  const size_t spatial = filters.size() - 2;
  const IntList strides = for_each_axis(operation, "stride", options.stride.axes(), spatial, 1);
  const IntList dilations =
      for_each_axis(operation, "dilation", options.dilation.axes(), spatial, 1);
  const IntList before =
      for_each_axis(operation, "padding", options.padding.widths.before, spatial, 0);
  const IntList after =
      for_each_axis(operation, "padding", options.padding.widths.after, spatial, 0);
  const IntList extra =
      for_each_axis(operation, "output padding", options.output_padding.axes(), spatial, 0);
  if (!transposed && std::ranges::max(extra) != 0)
    fail<ShapeError>(operation, "only conv_transpose has an output padding");
  Walks walks;
  for (size_t i = 0; i < spatial; ++i) {
    const int64_t length = x[x.size() - spatial + i];
    if (filters[2 + i] == 0)
      fail<ShapeError>(operation, "filters of shape ", filters, " have no taps");
    const int64_t span = checked_length(operation, 1, filters[2 + i] - 1, dilations[i]);
    const int64_t padding =
        checked_length(operation, checked_length(operation, 0, before[i]), after[i]);
    int64_t count = (length + padding - span) / strides[i] + 1;
    if (transposed) {
      count = length == 0 ? 0
                          : checked_length(operation, checked_length(operation, span, extra[i]),
                                           length - 1, strides[i]) -
                                padding;
      if (count < 0)
        fail<ShapeError>(operation, "the padding takes more than all of spatial axis ", i);
    } else if (length + padding < span) {
      fail<ShapeError>(operation, "the filters span ", span, " elements, but spatial axis ", i,
                       " of shape ", x, " has ", length + padding, " with its padding");
    }
    walks.push_back({strides[i], dilations[i], before[i], count});
  }
  return walks;
}

Expr convolve(const char* operation, const Expr& x, const Expr& filters, const ConvOptions& options,
              bool transposed) {
  const Shape& shape = filters.shape();
  const bool has_batch = x.rank() == filters.rank();
  if (shape.size() < 3 || shape.size() > 5 || (!has_batch && x.rank() + 1 != filters.rank())) {
    fail<ShapeError>(operation, "shape ", x.shape(), " and filters of shape ", shape,
                     " do not have 1 to 3 spatial axes alike, after the channels");
  }
  const int64_t groups = options.groups;
  const int64_t channels = x.shape()[has_batch ? 1 : 0];
  if (groups < 1 || shape[0] % groups != 0 || channels % groups != 0 ||
      (transposed ? shape[0] != channels : shape[1] != channels / groups)) {
    fail<ShapeError>(operation, "filters of shape ", shape, " do not fit ", channels,
                     " channels in ", groups, groups == 1 ? " group" : " groups");
  }
  const Walks walks = walks_of(operation, x.shape(), shape, options, transposed);
  auto [inputs, weights] = promoted(operation, x, filters);
  if (!has_batch) inputs = inputs(newaxis);
  inputs = reshape(inputs, spliced(inputs.shape(), 1, {groups, channels / groups}));
  weights = reshape(weights, spliced(shape, 0, {groups, shape[0] / groups}));
  if (transposed) weights = moveaxis(weights, 1, 2);

  Shape result = has_batch ? Shape{x.shape()[0]} : Shape{};
  result.push_back(groups * weights.shape()[1]);
  for (const Walk& walk : walks) result.push_back(walk.count);
  if (checked_size(operation, result) == 0 || x.size() == 0)
    return zeros_beside(operation, x, filters, result, inputs.dtype());
  ConvAttributes attributes = {{},
                               transposed ? ConvRole::Transposed : ConvRole::Forward,
                               static_cast<int>(options.precision)};
  std::ranges::copy(walks, attributes.walks.begin());
  return reshape(make_op(conv_def, {inputs, weights}, pack(attributes)), result);
}

}  // namespace

Expr functions::conv(const Expr& x, const Expr& filters, const ConvOptions& options) {
  return convolve("conv", x, filters, options, false);
}

Expr functions::conv_transpose(const Expr& x, const Expr& filters, const ConvOptions& options) {
  return convolve("conv_transpose", x, filters, options, true);
}

}  // namespace strida
