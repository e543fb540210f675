// Fourier transforms, which strida/fft.py gives their public names; and convolution of signals.
#include "bindings.hpp"

namespace strida::python {
namespace {

fft::Norm norm_of(const char* operation, const std::optional<std::string>& word) {
  return choose<fft::Norm>(operation, word.value_or("backward"), {"backward", "ortho", "forward"});
}

// Each is bound as `_name`, and `name + 1` is what errors call it.

void add_transform(nb::module_& module, const char* name,
                   Expr (*function)(const Expr&, const fft::AlongAxis&)) {
  module.def(
      name,
      [=](const Value& x, std::optional<int64_t> n, int64_t axis,
          const std::optional<std::string>& norm) {
        return result(function(x, {n, axis, norm_of(name + 1, norm)}));
      },
      "x"_a, "n"_a.none(), "axis"_a, "norm"_a.none());
}

void add_transform(nb::module_& module, const char* name,
                   Expr (*function)(const Expr&, const fft::AlongAxes&)) {
  module.def(
      name,
      [=](const Value& x, const std::optional<IntList>& s, const MaybeAxes& axes,
          const std::optional<std::string>& norm) {
        return result(function(x, {s.value_or(Shape{}), axis_set(axes), norm_of(name + 1, norm)}));
      },
      "x"_a, "s"_a.none(), "axes"_a.none(), "norm"_a.none());
}

void add_transform(nb::module_& module, const char* name,
                   Expr (*function)(int64_t, double, const Options&)) {
  module.def(
      name,
      [=](int64_t n, double d, const MaybeDType& dtype, const MaybeDevice& device) {
        return result(function(n, d, options_for(dtype, device, DType::Float64)));
      },
      "n"_a, "d"_a, "dtype"_a.none(), "device"_a.none());
}

void add_transform(nb::module_& module, const char* name,
                   Expr (*function)(const Expr&, const detail::AxisSet&)) {
  module.def(
      name,
      [=](const Value& x, const MaybeAxes& axes) { return result(function(x, axis_set(axes))); },
      "x"_a, "axes"_a.none());
}

void add_convolution(nb::module_& module, const char* name, decltype(convolve)* function,
                     const char* doc) {
  module.def(
      name,
      [=](const Value& x, const Value& y, const std::string& mode, const std::string& method) {
        return result(function(x, y, choose<ConvolveMode>(name, mode, {"full", "same", "valid"}),
                               choose<ConvolveMethod>(name, method, {"auto", "direct", "fft"})));
      },
      "x1"_a, "x2"_a, "mode"_a = "full", nb::kw_only(), "method"_a = "auto", doc);
}

}  // namespace

void bind_fft(nb::module_& module) {
  add_transform(module, "_fft", fft::fft);
  add_transform(module, "_ifft", fft::ifft);
  add_transform(module, "_rfft", fft::rfft);
  add_transform(module, "_irfft", fft::irfft);
  add_transform(module, "_hfft", fft::hfft);
  add_transform(module, "_ihfft", fft::ihfft);
  add_transform(module, "_fftn", fft::fftn);
  add_transform(module, "_ifftn", fft::ifftn);
  add_transform(module, "_rfftn", fft::rfftn);
  add_transform(module, "_irfftn", fft::irfftn);
  add_transform(module, "_fftfreq", fft::fftfreq);
  add_transform(module, "_rfftfreq", fft::rfftfreq);
  add_transform(module, "_fftshift", fft::fftshift);
  add_transform(module, "_ifftshift", fft::ifftshift);
  module.def("_next_fast_len", fft::next_fast_len);
  add_convolution(
      module, "convolve", convolve,
      "The convolution over all the axes, as `scipy.signal.convolve`.\n\n"
      "The mode is 'full', 'same' or 'valid', and the method 'auto', 'direct' or 'fft'.");
  module.def(
      "_lfilter",
      [](const Value& b, const Value& a, const Value& given_x, int64_t axis,
         const std::optional<Value>& state) {
        const Array x = given_x.array();
        if (!state) return results({lfilter(b.beside(x), a.beside(x), x.expr(), axis)});
        const Filtered both = lfilter(b.beside(x), a.beside(x), x.expr(), axis, state->beside(x));
        return results({both.values, both.state});
      },
      "b"_a, "a"_a, "x"_a, "axis"_a, "state"_a.none());
  add_convolution(module, "correlate", correlate, "`convolve` with `x2` reversed and conjugated.");
}

}  // namespace strida::python
