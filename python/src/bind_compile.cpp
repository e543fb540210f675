// `compile` and the loops. A traced function runs as a fused one does, so what it records and drops
// is never stored.
#include "bindings.hpp"
#include "trees.hpp"

namespace strida::python {
namespace {

using detail::Flat;
using Role = TreeWriter::Role;

/// The static objects of a result.
struct Statics final : detail::Attachment {
  explicit Statics(nb::tuple given_objects) : objects(given_objects.release()) {}
  Statics(const Statics&) = delete;
  Statics& operator=(const Statics&) = delete;
  ~Statics() override {
    with_gil_if_alive([&] { objects.dec_ref(); });
  }

  nb::handle objects;
};

/// One call's arguments: those by position, and then a dict for each of those by name.
class CompiledCall {
 public:
  CompiledCall(nb::handle function, const nb::tuple& args, const nb::dict& kwargs,
               nb::handle numbers)
      : function_(function), numbers_(numbers), positional_count_(args.size()) {
    flush_all();
    statics_ = write(flat, args, kwargs);
    flat.add_word(static_cast<int64_t>(positional_count_));
    flat.add_word(reinterpret_cast<std::intptr_t>(&default_device().backend()));
  }

  /// Runs the function on other leaves.
  void operator()(const Flat& given, Flat& returned) const {
    const nb::gil_scoped_acquire acquire;
    const RecordingScope scope;
    TreeReader reader(given, statics_);
    nb::list args;
    const nb::dict kwargs;
    for (size_t i = 0; i < given.ends.size(); ++i) {
      i < positional_count_ ? args.append(reader.read())
                            : void(kwargs.attr("update")(reader.read()));
    }
    const nb::tuple fixed(args);
    const nb::object result = own(PyObject_Call(function_.ptr(), fixed.ptr(), kwargs.ptr()));
    TreeWriter writer(returned, Role::Result);
    writer.write(result);
    returned.attachment = detail::Ref<const detail::Attachment>(new Statics(writer.statics()));
    Flat after;
    write(after, fixed, kwargs);
    detail::check_not_rebound(given, after);
  }

  Flat flat;

 private:
  nb::tuple write(Flat& to, const nb::tuple& args, const nb::dict& kwargs) const {
    TreeWriter writer(to, Role::Argument, numbers_);
    for (const nb::handle argument : args) {
      writer.write(argument);
      to.end_argument();
    }
    for (const auto [name, value] : kwargs) {
      const nb::dict named;
      named[name] = value;
      writer.write(named);
      to.end_argument();
    }
    return writer.statics();
  }

  nb::handle function_;
  nb::handle numbers_;
  size_t positional_count_;
  nb::object statics_;
};

struct Traces {
  detail::Ref<detail::Function> function;
};

nb::object call_compiled(const Traces& traces, nb::handle function, const nb::tuple& args,
                         const nb::dict& kwargs, const nb::dict& numbers, nb::handle owner) {
  if (is_tracing() || detail::is_compiling_off())
    return own(PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()));
  CompiledCall call(function, args, kwargs, numbers);
  const auto warn = [&](std::optional<size_t> position) {
    const nb::gil_scoped_acquire acquire;
    std::optional<std::string> name;
    if (position) name = nb::cast<std::string>(owner.attr("_name_of")(*position, args, kwargs));
    if (PyErr_WarnEx(PyExc_RuntimeWarning, detail::retracing_message(name).c_str(), 2) != 0)
      throw nb::python_error();
  };
  const Flat returned =
      without_gil([&] { return detail::call(*traces.function, call.flat, call, warn); });
  return TreeReader(returned, static_cast<const Statics&>(*returned.attachment).objects).read();
}

/// A loop's body. Whatever it leaves alive is computed inside the loop, and so cannot be used after
/// it.
template <class Step>
auto loop_body(Step step) {
  return [step](detail::Iteration& iteration) {
    const nb::gil_scoped_acquire acquire;
    const RecordingScope scope;
    step(iteration);
    flush();
  };
}

/// A body that returns None keeps its carry.
template <class... First>
void advance_carry(detail::Iteration& iteration, ValueTree& tree, nb::handle body,
                   const First&... first) {
  const nb::object carry = tree.read(iteration.carry);
  const nb::object next = body(first..., carry);
  iteration.carry = tree.write(next.is_none() ? carry : next);
}

nb::object fori_loop_of(const Value& begin, const Value& end, nb::handle body,
                        const nb::tuple& carry) {
  ValueTree tree;
  const Flat first = tree.start(carry.empty() ? nb::none() : nb::object(carry[0]));
  const auto step = loop_body([&](detail::Iteration& iteration) {
    const nb::object index = nb::cast(Array::deferred(iteration.index));
    carry.empty() ? void(body(index)) : advance_carry(iteration, tree, body, index);
  });
  const Expr from = begin.operand();
  const Expr to = end.operand();
  return tree.read(without_gil([&] { return detail::run_fori_loop(from, to, step, first); }));
}

nb::object while_loop_of(nb::handle test, nb::handle body, nb::handle carry) {
  ValueTree tree;
  const Flat first = tree.start(carry);
  const auto ask = loop_body([&](detail::Iteration& iteration) {
    const nb::object truth = test(tree.read(iteration.carry));
    if (!Number::accepts(truth))
      detail::fail<DTypeError>("while_loop", "the test gives a '", name_of_type(truth),
                               "', not a tensor");
    iteration.y.add(Value{truth}.operand());
  });
  const auto step =
      loop_body([&](detail::Iteration& iteration) { advance_carry(iteration, tree, body); });
  return tree.read(without_gil([&] { return detail::run_while_loop(ask, step, first); }));
}

nb::tuple scan_of(nb::handle body, nb::handle carry, nb::handle xs) {
  ValueTree carry_tree;
  ValueTree x_tree;
  ValueTree y_tree;
  const Flat first = carry_tree.start(carry);
  const Flat all = x_tree.start(xs);
  const auto step = loop_body([&](detail::Iteration& iteration) {
    const nb::object both = body(carry_tree.read(iteration.carry), x_tree.read(iteration.x));
    if (!PyTuple_Check(both.ptr()) || nb::len(both) != 2)
      detail::fail<DTypeError>("scan",
                               "the body must return a pair: the next carry, and a result or None");
    iteration.carry = carry_tree.write(both[0]);
    iteration.y = y_tree.write(both[1]);
  });
  const detail::Iteration last = without_gil([&] { return detail::run_scan(step, first, all); });
  return nb::make_tuple(carry_tree.read(last.carry), y_tree.read(last.y));
}

}  // namespace

/// For `strida._compile`, which has the public signatures.
void bind_compile(nb::module_& module) {
  nb::class_<Traces>(module, "_Traces")
      .def("__init__",
           [](Traces* self, bool check) {
             new (self) Traces{detail::make_function({.check = check})};
           })
      .def("call", &call_compiled,
           nb::sig("def call(self, function: object, args: object, kwargs: object, numbers: "
                   "object, owner: object, /) -> typing.Any"))
      .def(
          "explain",
          [](const Traces& self, nb::handle function, const nb::tuple& args, const nb::dict& kwargs,
             const nb::dict& numbers) {
            CompiledCall call(function, args, kwargs, numbers);
            return without_gil(
                [&] { return detail::explain_call(*self.function, call.flat, call); });
          },
          nb::sig("def explain(self, function: object, args: object, kwargs: object, numbers: "
                  "object, /) -> str"));
  module.def("_fori_loop", &fori_loop_of,
             nb::sig("def _fori_loop(begin: object, end: object, body: object, carry: object, /) "
                     "-> typing.Any"));
  module.def(
      "_while_loop", &while_loop_of, nb::arg(), nb::arg(), nb::arg().none(),
      nb::sig("def _while_loop(test: object, body: object, carry: object, /) -> typing.Any"));
  module.def("_scan", &scan_of, nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::sig("def _scan(body: object, carry: object, xs: object, /) -> typing.Any"));
}

}  // namespace strida::python
