// Gradients and `vmap`. `strida._transforms` has the public signatures, and gives each of these a
// function of one tree.
#include "bindings.hpp"
#include "masks.hpp"
#include "trees.hpp"

namespace strida::python {
namespace {

using detail::Flat;

/// A Python function from one tree to another, as a `Body`. What it leaves alive is computed inside
/// the transform, and so cannot be used after it.
struct TreeFunction {
  void operator()(const Flat& given, Flat& returned) const {
    const nb::gil_scoped_acquire acquire;
    const RecordingScope scope;
    Mask::note_loop();
    returned = result.write(function(argument.read(given)));
    flush();
  }

  nb::handle function;
  ValueTree& argument;
  ValueTree& result;
};

/// A tree like one that has been written before, as a tangent is like its value.
Flat counterpart(const char* operation, const char* what, ValueTree& tree, const Flat& like,
                 nb::handle object) {
  Flat flat = tree.start(object);
  if (flat.words != like.words)
    detail::fail<DTypeError>(operation, "the ", what,
                             " must be nested as the values are, in the same containers");
  return flat;
}

nb::tuple value_and_grad_of(nb::handle function, nb::handle x) {
  ValueTree argument;
  ValueTree result;
  Flat gradients = argument.start(x);
  const Flat value = without_gil([&] {
    return detail::run_grad(gradients, TreeFunction{function, argument, result});
  });
  return nb::make_tuple(result.read(value), argument.read(gradients));
}

nb::tuple jvp_of(nb::handle function, nb::handle x, nb::handle tangent) {
  ValueTree argument;
  ValueTree result;
  const Flat given = argument.start(x);
  Flat tangents = counterpart("jvp", "tangents", argument, given, tangent);
  const Flat value = without_gil([&] {
    return detail::run_jvp(given, tangents, TreeFunction{function, argument, result});
  });
  return nb::make_tuple(result.read(value), result.read(tangents));
}

class TreePullback {
 public:
  nb::object forward(nb::handle function, nb::handle x) {
    const Flat given = argument_.start(x);
    const Flat value = without_gil([&] {
      return detail::run_vjp(given, TreeFunction{function, argument_, result_}, state_);
    });
    form_.words = value.words;
    return result_.read(value);
  }

  nb::object backward(nb::handle cotangent) {
    const Flat given = counterpart("vjp", "cotangents", result_, form_, cotangent);
    return argument_.read(without_gil([&] { return detail::run_pullback(*state_, given); }));
  }

 private:
  ValueTree argument_;
  ValueTree result_;
  Flat form_;
  detail::Ref<const detail::Attachment> state_;
};

nb::tuple vjp_of(nb::handle function, nb::handle x) {
  TreePullback pullback;
  const nb::object value = pullback.forward(function, x);
  return nb::make_tuple(value, std::move(pullback));
}

nb::object jacobian_of(nb::handle function, nb::handle x) {
  ValueTree argument;
  ValueTree result;
  const Flat flat = argument.start(x);
  const Tensor all = without_gil([&] {
    return detail::run_jacobian(flat, TreeFunction{function, argument, result});
  });
  return argument.read_one(all);
}

/// `trees` has a tree for each of the axes.
nb::object vmap_of(nb::handle function, const nb::tuple& trees, const nb::tuple& axes,
                   int64_t out_axis) {
  ValueTree argument;
  ValueTree result;
  Flat given = argument.start(trees);
  detail::MappedAxes each = 0;
  each.axes.clear();
  for (size_t i = 0, tensors = 0; i < trees.size(); ++i) {
    tensors += ValueTree().write(trees[i]).tensors.size();
    given.ends.push_back({tensors, 0, 0});
    each.axes.push_back(nb::cast<int64_t>(axes[i]));
  }
  return result.read(without_gil([&] {
    return detail::run_vmap(given, each, out_axis, TreeFunction{function, argument, result});
  }));
}

nb::object checkpoint_of(nb::handle function) {
  ValueTree argument;
  ValueTree result;
  const Flat nothing = argument.start(nb::none());
  const TreeFunction body = {function, argument, result};
  return result.read(without_gil([&] {
    return detail::run_checkpoint(
        [&](const Flat& /*none*/, Flat& returned) { body(nothing, returned); });
  }));
}

nb::object custom_vjp_of(nb::handle forward, nb::handle backward, nb::handle x) {
  ValueTree argument;
  ValueTree result;
  ValueTree gradient;
  const Flat given = argument.start(x);
  return result.read(without_gil([&] {
    return detail::run_custom_vjp(given, TreeFunction{forward, argument, result},
                                  TreeFunction{backward, result, gradient});
  }));
}

}  // namespace

void bind_transforms(nb::module_& module) {
  nb::class_<TreePullback>(module, "_Pullback")
      .def("__call__", &TreePullback::backward, nb::arg().none(),
           nb::sig("def __call__(self, cotangent: object, /) -> typing.Any"));
  module.def(
      "_value_and_grad", &value_and_grad_of, nb::arg(), nb::arg().none(),
      nb::sig(
          "def _value_and_grad(function: object, x: object, /) -> tuple[typing.Any, typing.Any]"));
  module.def("_jvp", &jvp_of,
             nb::sig("def _jvp(function: object, x: object, tangent: object, /) -> "
                     "tuple[typing.Any, typing.Any]"));
  module.def("_vjp", &vjp_of,
             nb::sig("def _vjp(function: object, x: object, /) -> tuple[typing.Any, _Pullback]"));
  module.def("_jacobian", &jacobian_of,
             nb::sig("def _jacobian(function: object, x: object, /) -> Tensor"));
  module.def("_vmap", &vmap_of,
             nb::sig("def _vmap(function: object, trees: object, axes: object, out_axis: int, /) "
                     "-> typing.Any"));
  module.def("_checkpoint", &checkpoint_of,
             nb::sig("def _checkpoint(function: object, /) -> typing.Any"));
  module.def(
      "_custom_vjp", &custom_vjp_of,
      nb::sig("def _custom_vjp(forward: object, backward: object, x: object, /) -> typing.Any"));
  module.def(
      "_stop_gradient",
      [](nb::handle x) {
        ValueTree tree;
        const Flat given = tree.write(x);
        Flat stopped = given;
        stopped.drop_pending();
        for (const Expr& value : detail::values_in(given))
          stopped.defer(stopped.pending.size(), stop_gradient(value));
        return tree.read(stopped);
      },
      nb::sig("def _stop_gradient(x: object, /) -> typing.Any"));
}

}  // namespace strida::python
