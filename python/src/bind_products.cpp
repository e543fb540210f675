// Matrix products and convolution.
#include <nanobind/stl/variant.h>

#include "bindings.hpp"

namespace strida::python {
namespace {

Precision precision_of(const char* operation, const std::string& word) {
  return choose<Precision>(operation, word, {"full", "tf32"});
}

using Width = std::variant<int64_t, std::pair<int64_t, int64_t>>;
using Padding = std::variant<int64_t, std::vector<Width>>;

detail::ConvPadding padding_of(const Padding& padding) {
  if (const auto* all = std::get_if<int64_t>(&padding)) return *all;
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (const Width& width : std::get<1>(padding)) {
    const auto* both = std::get_if<int64_t>(&width);
    pairs.push_back(both != nullptr ? std::pair(*both, *both) : std::get<1>(width));
  }
  return pairs;
}

void bind_convolution(nb::module_& module) {
  module.def(
      "conv",
      [](const Value& x, const Value& filters, const IntList& stride, const Padding& padding,
         const IntList& dilation, int64_t groups, const std::string& precision) {
        return result(conv(
            x, filters,
            {stride, padding_of(padding), dilation, groups, 0, precision_of("conv", precision)}));
      },
      "x"_a, "filters"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "precision"_a = "full",
      "Slides filters of shape (outputs, channels / groups, taps...) over an `x` of shape\n"
      "(batch, channels, lengths...), with no flip.\n\n"
      "The padding is one integer, or for each axis an integer or `(before, after)`.");
  module.def(
      "conv_transpose",
      [](const Value& x, const Value& filters, const IntList& stride, const Padding& padding,
         const IntList& dilation, int64_t groups, const IntList& output_padding,
         const std::string& precision) {
        return result(conv_transpose(x, filters,
                                     {stride, padding_of(padding), dilation, groups, output_padding,
                                      precision_of("conv_transpose", precision)}));
      },
      "x"_a, "filters"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "output_padding"_a = 0, "precision"_a = "full",
      "The transpose of `conv` with the same filters and options.");
}

void bind_operator(nb::class_<Array>& tensor) {
  tensor.def(
      "__matmul__",
      [](const Array& self, const Operand& other) { return result(matmul(self.expr(), other)); },
      nb::is_operator());
  tensor.def(
      "__rmatmul__",
      [](const Array& self, const Operand& other) { return result(matmul(other, self.expr())); },
      nb::is_operator());
  tensor.def(
      "__imatmul__",
      [](nb::typed<nb::object, Array> self, const Operand& other) {
        nb::cast<Array&>(self).update(
            "@=", [](Expr a, Expr b) { return matmul(a, b); },  // NOLINT(performance-*)
            [&] { return other.operand(); });
        return self;
      },
      nb::is_operator());
}

}  // namespace

void bind_products(nb::module_& module, nb::class_<Array>& tensor) {
  bind_operator(tensor);
  bind_convolution(module);
  module.def(
      "matmul",
      [](const Value& a, const Value& b, const std::string& word, const MaybeDType& dtype) {
        const Precision precision = precision_of("matmul", word);
        return result(dtype ? matmul(a, b, dtype->get(), precision) : matmul(a, b, precision));
      },
      "x1"_a, "x2"_a, nb::kw_only(), "precision"_a = "full", "dtype"_a = nb::none(),
      "The product of the matrices in the last two axes; the other axes broadcast.\n\n"
      "With `precision='tf32'`, cuBLAS may round float32 operands for the tensor cores. A `dtype`\n"
      "is that of the result, and of the sum if it is wider than the operands'.");
  module.def(
      "tensordot",
      [](const Value& a, const Value& b,
         const std::variant<int64_t, std::pair<IntList, IntList>>& axes, const std::string& word) {
        const Precision precision = precision_of("tensordot", word);
        const auto* lists = std::get_if<1>(&axes);
        return result(lists != nullptr ? tensordot(a, b, lists->first, lists->second, precision)
                                       : tensordot(a, b, std::get<0>(axes), precision));
      },
      "x1"_a, "x2"_a, "axes"_a = 2, nb::kw_only(), "precision"_a = "full",
      "Contracts the last `axes` axes of `x1` with the first of `x2`, or two lists pair by pair.");
  module.def(
      "attention",
      [](const Value& q, const Value& k, const Value& v, const std::optional<Value>& mask,
         bool causal, std::optional<double> scale) {
        const Array queries = q.array();
        return result(
            attention(queries.expr(), k, v, {limit_beside(mask, queries), causal, scale}));
      },
      "q"_a, "k"_a, "v"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false,
      "scale"_a = nb::none(),
      "`softmax(q @ k.mT * scale) @ v`, without storing the scores. `k` and `v` may have fewer "
      "heads.\n\n"
      "A mask of bools keeps keys, and one of floats is added. If causal, the last query sees "
      "every key.");
  module.def(
      "kron", [](const Value& a, const Value& b) { return result(kron(a, b)); }, "x1"_a, "x2"_a,
      "The Kronecker product: a block for each element of `x1`, which is `x2` times that.");
  module.def(
      "einsum",
      [](const std::string& subscripts, const nb::args& args, const std::string& precision) {
        std::vector<Expr> factors;
        for (const Array& x : arrays_of("einsum", args)) factors.push_back(x.expr());
        return result(einsum(subscripts, factors, precision_of("einsum", precision)));
      },
      "subscripts"_a, "operands"_a, "precision"_a = "full",
      nb::sig(
          "def einsum(subscripts: str, *operands: TensorLike, precision: str = 'full') -> Tensor"),
      "Einstein summation, as NumPy writes it, in the order with the fewest multiplications.");
}

}  // namespace strida::python
