// New tensors, conversions and random numbers. The defaults are NumPy's: float64 and int64.
#include <algorithm>

#include "bindings.hpp"
#include "conversions.hpp"

namespace strida::python {
namespace {

using Self = nb::typed<nb::object, Array>;

/// The object itself if no copy was made, so that `asarray(x) is x`.
Self converted_object(const char* operation, const nb::object& object, const Options& options,
                      std::optional<bool> copy) {
  const Array* array = as_array(object);
  if (array == nullptr) return nb::cast(to_array(object, options, copy));
  const bool is_same = options.dtype.value_or(array->dtype()) == array->dtype() &&
                       options.device.value_or(array->device()) == array->device();
  return is_same && copy != true ? object : nb::cast(converted(operation, *array, options, copy));
}

template <class Function>
void def_with_options(nb::module_& module, const char* name, const char* doc, Function function,
                      const auto&... arguments) {
  module.def(name, function, arguments..., nb::kw_only(), "dtype"_a = nb::none(),
             "device"_a = nb::none(), doc);
}

void add_filled(nb::module_& module, const std::string& name, const char* content,
                Tensor (*make)(const Shape&, const Options&)) {
  def_with_options(
      module, name.c_str(), detail::text("A new tensor ", content, ", by default float64.").c_str(),
      [make](const IntList& shape, const MaybeDType& dtype, const MaybeDevice& device) {
        const Options options = options_for(dtype, device, DType::Float64);
        return Array(without_gil([&] { return make(shape, options); }));
      },
      "shape"_a);
  def_with_options(
      module, (name + "_like").c_str(),
      detail::text("A new tensor ", content, ", with the shape, dtype and device of `x`.").c_str(),
      [make](const Value& x, const MaybeDType& dtype, const MaybeDevice& device) {
        const Array like = x.array();
        const Tensor outline = like.outline();
        const Options options = options_for(dtype, device, like.dtype(), like.device());
        return Array(without_gil([&] { return make(outline.shape(), options); }));
      },
      "x"_a);
}

void bind_filled(nb::module_& module) {
  add_filled(module, "empty", "whose elements are unspecified", empty);
  add_filled(module, "zeros", "of zeros", zeros);
  add_filled(module, "ones", "of ones", ones);
  def_with_options(
      module, "full", "A new tensor of one value, by default of the value's own dtype.",
      [](const IntList& shape, const Number& value, const MaybeDType& dtype,
         const MaybeDevice& device) {
        const Scalar number = value.scalar(given(dtype));
        const Options options = options_for(dtype, device, default_dtype(number));
        return Array(without_gil([&] { return full(shape, number, options); }));
      },
      "shape"_a, "fill_value"_a);
  def_with_options(
      module, "full_like", "A new tensor of one value, with the shape, dtype and device of `x`.",
      [](const Value& x, const Number& value, const MaybeDType& dtype, const MaybeDevice& device) {
        const Array like = x.array();
        const Tensor outline = like.outline();
        const Options options = options_for(dtype, device, like.dtype(), like.device());
        const Scalar number = value.scalar(options.dtype);
        return Array(without_gil([&] { return full(outline.shape(), number, options); }));
      },
      "x"_a, "fill_value"_a);
}

void bind_generators(nb::module_& module) {
  def_with_options(
      module, "arange", "`start, start + step, ...` up to but not including `stop`.",
      [](const Number& first, const std::optional<Number>& second, const Number& third,
         const MaybeDType& dtype, const MaybeDevice& device) {
        const Scalar start = second ? first.scalar(given(dtype)) : 0;
        const Scalar stop = second.value_or(first).scalar(given(dtype));
        const Scalar step = third.scalar(given(dtype));
        const DType usual = std::max(
            {DType::Int64, default_dtype(start), default_dtype(stop), default_dtype(step)});
        return result(arange(start, stop, step, options_for(dtype, device, usual)));
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1);
  module.def(
      "linspace",
      [](const Number& first, const Number& last, int64_t count, const MaybeDType& dtype,
         const MaybeDevice& device, bool endpoint) {
        const Scalar start = first.scalar(DType::Float64);
        const Scalar stop = last.scalar(DType::Float64);
        const DType usual = std::max({DType::Float64, default_dtype(start), default_dtype(stop)});
        return result(linspace(start, stop, count, endpoint, options_for(dtype, device, usual)));
      },
      "start"_a, "stop"_a, "num"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
      "endpoint"_a = true, "`num` evenly spaced values from `start` to `stop`.");
  module.def(
      "eye",
      [](int64_t rows, std::optional<int64_t> columns, const Diagonal& k, const MaybeDType& dtype,
         const MaybeDevice& device) {
        return result(
            eye(rows, columns.value_or(rows), k.get(), options_for(dtype, device, DType::Float64)));
      },
      "n_rows"_a, "n_cols"_a = nb::none(), nb::kw_only(), "k"_a = 0, "dtype"_a = nb::none(),
      "device"_a = nb::none(), "Ones on a diagonal. A positive `k` lies above the main one.");
}

void bind_conversions(nb::module_& module) {
  module.def(
      "asarray",
      [](const nb::object& object, const MaybeDType& dtype, const MaybeDevice& device,
         std::optional<bool> copy) {
        return converted_object("asarray", object, {.dtype = given(dtype), .device = given(device)},
                                copy);
      },
      "obj"_a.none(), "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "copy"_a = nb::none(),
      nb::sig("def asarray(obj: Nested, dtype: DTypeLike | None = None, *, "
              "device: Device | str | None = None, copy: bool | None = None) -> Tensor"),
      "A tensor from numbers, nested sequences, or any array with the buffer protocol, DLPack,\n"
      "`__array__` or `__array_interface__`.\n\n"
      "It shares an array's memory where it can. `copy=True` always copies, and `copy=False`\n"
      "raises ValueError rather than copy.");
  module.def(
      "astype",
      [](const Value& x, const DTypeLike& dtype, bool copy, const MaybeDevice& device) {
        return converted_object("astype", x.object, {.dtype = dtype.get(), .device = given(device)},
                                copy ? std::optional(true) : std::nullopt);
      },
      "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
      "`x` in another dtype. Floats become integers by truncating and saturating, NaN giving 0.");
  module.def(
      "from_dlpack",
      [](const nb::object& object, const MaybeDevice& device, std::optional<bool> copy) {
        const Options options = {.device = given(device)};
        std::optional<Imported> imported;
        if (as_array(object) == nullptr) imported = from_dlpack(object, options.device, copy);
        const Array source = imported ? imported->tensor : *as_array(object);
        if (copy == false && options.device.value_or(source.device()) != source.device()) {
          raise(PyExc_BufferError,
                detail::text("from_dlpack: going from ", source.device().id(), " to ",
                             options.device->id(), " needs a copy, but copy is False"));
        }
        const bool is_copy = imported && imported->is_copy;
        Array array = converted("from_dlpack", source, options, is_copy ? std::nullopt : copy);
        array.tensor();  // Now, while the memory holds what it does.
        return array;
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A tensor over the memory of another library's array. Strida's work follows that library's.");
}

/// For `strida.random`, which has the public signatures.
void bind_random(nb::module_& module) {
  using random::Key;
  module.def(
      "_child_key",
      [](const Number& key, const Number& number) {
        return seed_of(Key(key.scalar()).child(number.scalar()));
      },
      nb::sig("def _child_key(key: int | Scalar, number: int | Scalar, /) -> int"));
  const auto add_floats = [&](const char* name,
                              Expr (*make)(Key, const Shape&, double, double, const Options&)) {
    def_with_options(
        module, name, "",
        [make](const Number& key, const IntList& shape, double a, double b, const MaybeDType& dtype,
               const MaybeDevice& device) {
          return result(
              make(Key(key.scalar()), shape, a, b, options_for(dtype, device, DType::Float64)));
        },
        "key"_a, "shape"_a, "a"_a, "b"_a);
  };
  add_floats("_uniform", random::uniform);
  add_floats("_normal", random::normal);
  def_with_options(
      module, "_integers", "",
      [](const Number& key, const IntList& shape, const Number& low, const Number& high,
         const MaybeDType& dtype, const MaybeDevice& device) {
        return result(random::integers(Key(key.scalar()), shape, low.scalar(), high.scalar(),
                                       options_for(dtype, device, DType::Int64)));
      },
      "key"_a, "shape"_a, "low"_a, "high"_a);
  module.def(
      "_permutation",
      [](const Number& key, int64_t count, const MaybeDevice& device) {
        return result(
            random::permutation(Key(key.scalar()), count, options_for({}, device, DType::Int64)));
      },
      "key"_a, "count"_a, "device"_a.none());
  module.def(
      "_choice",
      [](const Number& key, int64_t count, const IntList& shape, bool replace,
         const std::optional<Array>& weights, const MaybeDevice& device) {
        return result(random::choice(Key(key.scalar()), count, shape,
                                     {.replace = replace,
                                      .weights = weights ? detail::Limit(weights->expr()) : none,
                                      .device = given(device).value_or(default_device())}));
      },
      "key"_a, "count"_a, "shape"_a, "replace"_a, "weights"_a.none(), "device"_a.none());
}

}  // namespace

void bind_creation(nb::module_& module) {
  bind_filled(module);
  bind_generators(module);
  bind_conversions(module);
  bind_random(module);
}

}  // namespace strida::python
