// Convolution as neural networks have it: a correlation, with no flip of the filters.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <strida/contraction.hpp>
#include <strida/expr.hpp>
#include <strida/shape.hpp>

namespace strida {
namespace detail {

/// An argument that gives each axis one width for both its ends, or `{before, after}`.
struct ConvPadding {
  struct Pair {
    template <Integer T>
    Pair(T both) : before(both), after(both) {}
    Pair(AnyInteger first, AnyInteger second) : before(first), after(second) {}
    AnyInteger before;
    AnyInteger after;
  };

  ConvPadding() = default;
  template <Integer T>
  ConvPadding(T all) : ConvPadding({Pair(all)}) {}
  ConvPadding(std::initializer_list<Pair> pairs) {
    for (const Pair& pair : pairs) widths.add({pair.before, pair.after});
  }
  template <class Container>
  requires requires(const Container& list) { std::begin(list); }
  ConvPadding(const Container& list) {
    if constexpr (IntegerContainer<Container>) {
      for (const auto both : list) widths.add({both, both});
    } else {
      widths = PadWidths(list);
    }
  }

  PadWidths widths = std::initializer_list<PadWidths::Pair>{};
};

}  // namespace detail

/// The lists have one entry for each spatial axis, or one for all:
/// `{.stride = 2, .padding = {1, {0, 1}}}`.
struct ConvOptions {
  detail::AxisSet stride = 1;
  detail::ConvPadding padding = 0;  ///< Of zeros. `conv_transpose` takes as much off its result.
  detail::AxisSet dilation = 1;
  /// The channels fall into this many groups, and a filter sees only those of its own.
  std::int64_t groups = 1;
  /// Only for `conv_transpose`: more elements at the end of each axis.
  detail::AxisSet output_padding = 0;
  Precision precision = Precision::Full;
};

namespace functions {

/// Slides filters of shape (outputs, channels / groups, taps...) over an `x` of shape (batch,
/// channels, lengths...), with 1 to 3 spatial axes, and gives (batch, outputs, positions...). The
/// batch axis may be left out. Throws `ShapeError` for shapes or options that do not fit.
Expr conv(const Expr& x, const Expr& filters, const ConvOptions& options = {});

/// The transpose of `conv` with the same filters and options, so that their first axis is now the
/// channels of `x`. An axis of length n becomes `(n - 1) * stride + (taps - 1) * dilation + 1`,
/// less its padding, plus its output padding.
Expr conv_transpose(const Expr& x, const Expr& filters, const ConvOptions& options = {});

}  // namespace functions
}  // namespace strida
