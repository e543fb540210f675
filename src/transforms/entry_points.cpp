// The public transforms: each checks its arguments, records the function, and plays the tape.
#include <strida/gradients.hpp>

#include <algorithm>

#include "api/assign.hpp"
#include "core/text.hpp"
#include "ops/parts.hpp"
#include "transforms/pullback.hpp"

namespace strida::detail {
namespace {

using transforms::copies_of;
using transforms::Entries;
using transforms::Entry;
using transforms::Linearized;
using transforms::Tape;
using transforms::Tensors;
using transforms::ViewRef;
using transforms::Views;

/// Does some work in the open trace, or else in one of its own, which it then runs.
Tensors in_a_trace(const std::function<Tensors()>& work) {
  if (active_trace != nullptr) return work();
  return trace_and_run([&](Flat& returned) { returned.tensors = work(); }).tensors;
}

Tensors tensors_of(const Views& views) { return {views.begin(), views.end()}; }

Flat with_tensors(Flat form, std::span<const Tensor> tensors) {
  form.tensors.assign(tensors.begin(), tensors.end());
  form.drop_pending();
  return form;
}

Tape tape_of(const char* operation, const Flat& arguments, Body body) {
  return {operation, arguments.tensors, [&](const Tensors& stand_ins, Flat& returned) {
            body(with_tensors(arguments, stand_ins), returned);
          }};
}

/// A value with no device, as a number has, goes where the others are.
void evaluate_together(Flat& arguments) {
  const Values values = values_in(arguments);
  const auto placed = std::ranges::find_if(
      values, [](const Expr& value) { return value.node().backend != nullptr; });
  for (Expr& pending : arguments.pending) {
    if (placed != values.end() && pending.node().backend == nullptr)
      pending = eval(pending, {.device = placed->device()});
  }
  arguments.evaluate();
}

void evaluate_differentiable(const char* operation, Flat& arguments) {
  evaluate_together(arguments);
  if (arguments.tensors.empty() || !arguments.scalars.empty())
    fail<DTypeError>(operation, "a derivative is by tensors: put a number in a 0-d tensor");
  for (const Tensor& tensor : arguments.tensors) {
    if (!is_inexact(tensor.dtype()))
      fail<DTypeError>(operation, "a derivative is by floating or complex tensors, not ",
                       tensor.dtype(), ": convert it with astype");
  }
}

/// The values of `given`, each in the dtype of its counterpart, whose shape it must have.
Values fitted_to(const char* operation, const char* what, const Flat& given, const Tensors& all) {
  Values values = values_in(given);
  if (values.size() != all.size())
    fail<ShapeError>(operation, "expected ", all.size(), " tensors as ", what, ", not ",
                     values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const Tensor& like = all[i];
    if (values[i].shape() != like.shape())
      fail<ShapeError>(operation, "tensor ", i, " of the ", what, " has shape ", values[i].shape(),
                       ", not ", like.shape());
    if (is_inexact(like.dtype()))
      check_value(operation, values[i].node(), like.shape(), like.dtype());
    check_device(operation, like.view(), values[i].node());
    values[i] = cast(operation, values[i], like.dtype());
  }
  return values;
}

bool has_entry(const Entries& entries, Entry::Type type) {
  return std::ranges::any_of(entries, [&](const Entry& entry) {
    return entry.type == type || (!entry.rule && has_entry(entry.body, type));
  });
}

/// `f` of each element of a basis for tensors like this one, along a first axis.
Tensor over_a_basis(const View& like, const std::function<Tensor(const Tensor&)>& f) {
  const int64_t size = like.layout.size();
  const Tensor basis =
      eval(eye(size, size, 0, {.dtype = like.dtype, .device = Device(like.backend())}));
  const Tape tape("jacobian", {Tensor(ViewRef::share(&like))},
                  [&](const Tensors& one, Flat& returned) { returned.add(f(one[0])); });
  return play_batched(tape, {basis.reshape(spliced(like.shape(), 0, {size}, 0))})[0];
}

bool is_recording() { return active_tracer() != nullptr && active_tracer()->is_recording(); }

}  // namespace

Flat run_grad(Flat& arguments, Body body) {
  constexpr const char* operation = "grad";
  evaluate_differentiable(operation, arguments);
  Flat form;
  const Tensors all = in_a_trace([&] {
    Tape tape = tape_of(operation, arguments, body);
    if (tape.results.empty()) fail<ShapeError>(operation, "the function returns no tensor");
    const ViewRef loss = tape.results[0];
    if (!loss->shape().empty())
      fail<ShapeError>(operation, "the function must give one number, not shape ", loss->shape(),
                       ": sum it, or use vjp or jacobian");
    if (!is_floating(loss->dtype))
      fail<DTypeError>(operation, "the function must give a real float, not ", loss->dtype);
    form = tape.returned;
    Linearized linearized(std::move(tape), 1);
    Tensors found = linearized.forward(arguments.tensors, true);
    linearized.keep(found);
    for (const Tensor& gradient : linearized.backward({cast(operation, 1, loss->dtype)}))
      found.push_back(gradient);
    return found;
  });
  const size_t results = form.tensors.size();
  arguments = with_tensors(arguments, std::span(all).subspan(results));
  return with_tensors(form, std::span(all).first(results));
}

Flat run_jvp(Flat arguments, Flat& tangents, Body body) {
  evaluate_differentiable("jvp", arguments);
  const Values given = fitted_to("jvp", "tangents", tangents, arguments.tensors);
  Flat form;
  const Tensors all = in_a_trace([&] {
    const Views copies = copies_of(given, arguments.tensors[0].view().backend());
    const Tape tape = tape_of("jvp", arguments, body);
    form = tape.returned;
    return play_with_tangents(tape, arguments.tensors, tensors_of(copies));
  });
  tangents = with_tensors(form, std::span(all).last(all.size() / 2));
  return with_tensors(form, std::span(all).first(all.size() / 2));
}

Flat run_vjp(Flat arguments, Body body, Ref<const Attachment>& pullback) {
  evaluate_differentiable("vjp", arguments);
  Linearized* linearized = nullptr;
  Tensors all = in_a_trace([&] {
    Tape tape = tape_of("vjp", arguments, body);
    const size_t results = tape.results.size();
    linearized = new Linearized(std::move(tape), results);
    pullback = Ref<const Attachment>(linearized);
    return linearized->forward(arguments.tensors, false);
  });
  linearized->keep(all);
  linearized->arguments = with_tensors(arguments, {});
  return with_tensors(linearized->tape().returned, all);
}

Flat run_pullback(const Attachment& pullback, const Flat& cotangents) {
  const auto& linearized = static_cast<const Linearized&>(pullback);
  const Values given =
      fitted_to("vjp", "cotangents", cotangents, tensors_of(linearized.tape().results));
  return with_tensors(linearized.arguments, in_a_trace([&] { return linearized.backward(given); }));
}

// Forward mode gives a column at a time and reverse mode a row, so it takes whichever are fewer.
Tensor run_jacobian(Flat argument, Body body) {
  evaluate_differentiable("jacobian", argument);
  return in_a_trace([&]() -> Tensors {
    Tape tape = tape_of("jacobian", argument, body);
    if (tape.arguments.size() != 1 || tape.results.size() != 1)
      fail<ShapeError>("jacobian", "it is of one tensor by one tensor: use vmap with jvp or vjp");
    const ViewRef x = tape.arguments[0];
    const ViewRef y = tape.results[0];
    if (!is_floating(x->dtype) || !is_floating(y->dtype))
      fail<DTypeError>("jacobian", "it is of real floats by real floats, not of ", y->dtype, " by ",
                       x->dtype);
    const Shape shape = spliced(x->shape(), 0, y->shape(), 0);
    if (!has_entry(tape.entries, Entry::Type::Custom) &&
        (x->layout.size() <= y->layout.size() || has_entry(tape.entries, Entry::Type::While))) {
      const Tensor columns = over_a_basis(*x, [&](const Tensor& tangent) {
        return play_with_tangents(tape, argument.tensors, {tangent})[1];
      });
      return {eval(reshape(moveaxis(columns, 0, -1), shape))};
    }
    Linearized linearized(std::move(tape), 1);
    Tensors all = linearized.forward(argument.tensors, true);
    linearized.keep(all);
    return {over_a_basis(*y, [&](const Tensor& cotangent) {
              return linearized.backward({cotangent})[0];
            }).reshape(shape)};
  })[0];
}

MappedAxes::MappedAxes(std::initializer_list<Bound> each) {
  for (const Bound& axis : each) axes.push_back(axis.value.value_or(unmapped));
}

Flat run_vmap(Flat arguments, const MappedAxes& in_axes, int64_t out_axis, Body body) {
  const IntList& axes = in_axes.axes;
  evaluate_together(arguments);
  if (axes.size() != 1 && axes.size() != arguments.ends.size())
    fail<ShapeError>("vmap", "in_axes has ", axes.size(), " items for ", arguments.ends.size(),
                     " arguments");
  std::vector<size_t> positions;
  Tensors mapped_over;
  Tensors slices;
  for (size_t i = 0, argument = 0; i < arguments.tensors.size(); ++i) {
    while (arguments.ends[argument].tensor <= i) ++argument;
    const int64_t axis = axes[axes.size() == 1 ? 0 : argument];
    if (axis == MappedAxes::unmapped) continue;
    const Tensor& tensor = arguments.tensors[i];
    const auto own = static_cast<int64_t>(normalize_axis("vmap", axis, tensor.shape().size()));
    const Tensor& all = mapped_over.emplace_back(moveaxis(tensor, own, 0).node().view);
    if (all.shape()[0] != mapped_over[0].shape()[0])
      fail<ShapeError>("vmap", "the mapped axes have lengths ", mapped_over[0].shape()[0], " and ",
                       all.shape()[0]);
    positions.push_back(i);
  }
  if (positions.empty())
    fail<ShapeError>("vmap", "no tensor among the arguments has an axis to map over");

  Flat form;
  Tensors all = in_a_trace([&] {
    for (const Tensor& tensor : mapped_over)
      slices.emplace_back(transforms::fresh(tensor.view().backend(), tensor.dtype(),
                                            spliced(tensor.shape(), 0, {})));
    const Tape tape("vmap", slices, [&](const Tensors& stand_ins, Flat& returned) {
      Flat given = arguments;
      for (size_t i = 0; i < positions.size(); ++i) given.tensors[positions[i]] = stand_ins[i];
      body(given, returned);
    });
    form = tape.returned;
    for (const ViewRef& result : tape.results)
      normalize_axis("vmap", out_axis, result->shape().size() + 1);
    return play_batched(tape, mapped_over);
  });
  for (Tensor& result : all) result = Tensor(moveaxis(result, 0, out_axis).node().view);
  return with_tensors(form, all);
}

Flat run_checkpoint(Body body) {
  if (!is_recording()) return run_body({}, body);
  Flat returned;
  transforms::add_region(
      {.type = Entry::Type::Checkpoint,
       .body = transforms::record("checkpoint", [&] { returned = run_body({}, body); })});
  return returned;
}

Flat run_custom_vjp(Flat arguments, Body forward, Body backward) {
  constexpr const char* operation = "custom_vjp";
  evaluate_together(arguments);
  const auto is_floats = [](const Tensor& tensor) { return is_inexact(tensor.dtype()); };
  if (!is_recording() || std::ranges::none_of(arguments.tensors, is_floats))
    return run_body(arguments, forward);

  Backend& backend = std::ranges::find_if(arguments.tensors, is_floats)->view().backend();
  Entry region = {Entry::Type::Custom};
  for (Tensor& tensor : arguments.tensors) {
    if (is_floats(tensor))
      tensor = Tensor(region.reads.emplace_back(copies_of({tensor}, backend)[0]));
  }
  Flat returned;
  transforms::Rule rule;
  region.body = transforms::record(operation, [&] {
    forward(arguments, returned);
    rule.results = copies_of(values_in(returned), backend);
  });
  for (const ViewRef& result : rule.results)
    rule.cotangents.push_back(transforms::fresh(backend, result->dtype, result->shape()));
  rule.backward = transforms::record(operation, [&] {
    Flat gradients;
    backward(with_tensors(returned, tensors_of(rule.cotangents)), gradients);
    rule.gradients =
        copies_of(fitted_to(operation, "gradients", gradients, tensors_of(region.reads)), backend);
  });
  returned = with_tensors(returned, tensors_of(rule.results));
  region.rule = std::make_shared<const transforms::Rule>(std::move(rule));
  transforms::add_region(std::move(region));
  return returned;
}

}  // namespace strida::detail
