// `fori_loop`, `while_loop` and `scan`: each as statements of a trace, and as a plain loop.
#include <strida/loops.hpp>

#include <algorithm>

#include <strida/creation.hpp>
#include <strida/dtype_info.hpp>
#include <strida/indexing.hpp>

#include "api/assign.hpp"
#include "api/compile/function.hpp"
#include "core/text.hpp"
#include "ops/convert.hpp"
#include "ops/parts.hpp"
#include "program/tracer.hpp"

namespace strida::detail {
namespace {

/// The device of the first value that has one; else the one given.
Backend* backend_among(std::span<const Expr> values, Backend* otherwise) {
  const auto found = std::ranges::find_if(
      values, [](const Expr& value) { return value.node().backend != nullptr; });
  return found != values.end() ? found->node().backend : otherwise;
}

Backend* traced_backend() {
  return active_tracer() != nullptr ? active_tracer()->likely_backend() : nullptr;
}

/// The tensors that hold a loop's values from one iteration to the next.
class Carry {
 public:
  /// `backend` is for values that have no device.
  Carry(const char* operation, const Flat& first, Backend* backend)
      : operation_(operation), first_(first), held_(first) {
    const std::vector<Expr> values = values_in(first);
    backend_ = backend_among(values, backend);
    held_.drop_pending();
    std::vector<Assignment> copies;
    for (size_t i = 0; i < values.size(); ++i) {
      held_.tensors[i] = empty_like(values[i], {.device = device_or_default(backend_)});
      copies.emplace_back(held_.tensors[i], values[i]);
    }
    assign(copies);
    for (const Tensor& tensor : held_.tensors)
      versions_.push_back(tensor.view().storage->writes.version());
    if (Tracer* tracer = active_tracer()) start_ = tracer->position();
    // A value that is not a tensor has nowhere to be copied back to.
    is_in_place_.assign(values.size(), true);
    for (const int64_t place : first.pending_places) is_in_place_[place] = false;
  }

  Backend* backend() const { return backend_; }
  const Flat& held() const { return held_; }

  /// Runs a body, and keeps its carry. `also` may write what else it gave, before that changes.
  Iteration advance(LoopBody body, Expr index, Flat x, Callback<const Flat&> also) {
    Iteration iteration = {std::move(index), held_, std::move(x), {}};
    body(iteration);
    also(iteration.y);
    const Flat& next = iteration.carry;
    if (next.tensors.size() != held_.tensors.size() || next.words != held_.words ||
        !std::ranges::equal(next.scalars, held_.scalars, {}, words_of, words_of)) {
      fail<TraceError>(operation_,
                       "the body must return a carry like the one that it is given, in which only "
                       "tensors change: hold a count in a 0-d tensor");
    }
    const std::vector<Expr> values = values_in(next);
    std::vector<Assignment> changes;
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor& held = held_.tensors[i];
      const Ref<const View>& view = values[i].node().view;
      if (view && are_the_same_view(Tensor(view), held)) continue;
      if (values[i].shape() != held.shape() && !values[i].node().is_number())
        fail<ShapeError>(operation_, "tensor ", i, " of the carry has shape ", held.shape(),
                         ", but the body returns ", values[i].shape());
      check_value(operation_, values[i].node(), held.shape(), held.dtype());
      if (!values[i].node().is_number() && values[i].node().twin == nullptr &&
          !can_cast(values[i].dtype(), held.dtype()))
        fail<DTypeError>(operation_, "tensor ", i, " of the carry is ", held.dtype(),
                         ", but the body returns ", values[i].dtype(),
                         ": start from that dtype, or convert with astype");
      is_in_place_[i] = false;
      changes.emplace_back(held, values[i]);
    }
    assign(changes);
    return iteration;
  }

  void advance(LoopBody body, Expr index) {
    advance(body, std::move(index), {}, [](const Flat& /*y*/) {});
  }

  /// The last value. What the body only wrote in place goes back to the tensor that it came from.
  Flat finish() {
    for (size_t i = 0; i < held_.tensors.size(); ++i) {
      if (is_in_place_[i]) check_apart(i);
    }
    for (size_t i = 0; i < held_.tensors.size(); ++i) {
      Tensor& held = held_.tensors[i];
      if (!is_in_place_[i]) continue;
      if (is_written(i)) first_.tensors[i].assign(held);
      held = first_.tensors[i];
    }
    return held_;
  }

 private:
  bool is_written(size_t i) const {
    return held_.tensors[i].view().storage->writes.version() != versions_[i];
  }

  /// Throws if the body could tell the copy from the tensor itself.
  void check_apart(size_t i) const {
    const View& own = first_.tensors[i].view();
    bool is_seen =
        active_tracer() != nullptr && active_tracer()->touches(start_, own, is_written(i));
    for (size_t other = 0; other < is_in_place_.size() && is_written(i); ++other) {
      if (other == i || !is_in_place_[other]) continue;
      is_seen |= may_overlap(own.footprint(), first_.tensors[other].view().footprint());
    }
    if (!is_seen) return;
    fail<TraceError>(operation_, "the loop works on a copy of tensor ", i,
                     " of its carry, but its body also reaches those elements in another way, and "
                     "writes them: leave the tensor out of the carry, and capture it");
  }

  size_t start_ = 0;  ///< Of the loop's statements.
  const char* operation_;
  const Flat& first_;
  Flat held_;
  Backend* backend_;
  std::vector<uint64_t> versions_;
  std::vector<bool> is_in_place_;
};

Expr on_device(const Expr& value, Backend* backend) {
  return Expr(make_affine(value.node(), broadcast_map("loop", {}, {}), backend));
}

/// Runs `step(i)` from `begin` up to `end`. `loop` is null unless that is traced.
using CountedStep = Callback<const Expr&, Tracer::Loop*>;

void trace_counted(Tracer& tracer, const Expr& begin, const Expr& end, std::optional<int64_t> count,
                   Backend* backend, CountedStep step) {
  // The body may be the first to show the device, so the counter's own statements are made after
  // it.
  const Tensor somewhere = empty({}, {.dtype = DType::Int64, .device = device_or_default(backend)});
  const Expr position =
      primitive(ScalarOp::Add, DType::Int64, Expr(somewhere), literal(DType::Int64, 0));
  Tensor counter;
  size_t start = 0;
  {
    Tracer::Loop loop(tracer, count);
    start = loop.start();
    step(backend != nullptr ? position : Expr(without_device(position.node())), &loop);
    if (tracer.position() == start + 1) return;
    if (count && !tracer.is_used(somewhere.view())) return loop.close();
    counter = Tensor(tracer.moved_to(*tracer.likely_backend(), somewhere.view()));
    counter += 1;
    if (count) {
      loop.count_in(counter.view(), static_cast<int64_t>(begin.node().number.bits()));
    } else {
      const size_t test = tracer.position();
      loop.test(eval(counter < end).view());
      tracer.hoist(test, start + 1);
    }
    loop.close();
  }
  const size_t first = tracer.position();
  counter.assign(begin);
  tracer.hoist(first, start);
}

void run_counted(const char* operation, Expr begin, Expr end, Backend* backend, CountedStep step) {
  for (Expr* bound : {&begin, &end}) {
    if (bound->rank() != 0 || !is_integer(bound->dtype()))
      fail<DTypeError>(operation, "a bound must be an integer, not ", bound->dtype(), " of shape ",
                       bound->shape());
  }
  const auto is_plain = [](const Expr& bound) {
    return bound.node().is_number() && !is_bound(bound.node().number);
  };
  Tracer* tracer = active_tracer();
  if (tracer == nullptr) {
    for (auto i = begin.item<int64_t>(), last = end.item<int64_t>(); i < last; ++i)
      step(on_device(astype(i, DType::Int64), backend), nullptr);
    return;
  }
  std::optional<int64_t> count;
  if (is_plain(begin) && is_plain(end))
    count = static_cast<int64_t>(
        std::clamp<Int128>(exact(end.node().number) - exact(begin.node().number), 0, INT64_MAX));
  // The body may write to a tensor that is a bound.
  for (Expr* bound : {&begin, &end}) {
    if (bound->node().backend != nullptr) *bound = eval(*bound, {.dtype = DType::Int64});
  }
  trace_counted(*tracer, begin, end, count, backend, step);
}

bool needs_own_trace() { return active_trace == nullptr && !is_compiling_off(); }

Expr truth_of(LoopBody test, const Carry& carry) {
  Iteration iteration = {{}, carry.held(), {}, {}};
  test(iteration);
  const Expr value = values_in(iteration.y).at(0);
  if (value.size() != 1)
    fail<ShapeError>("while_loop", "the test gives shape ", value.shape(),
                     ", not one element: reduce it with any or all");
  return cast("while_loop", value, DType::Bool);
}

int64_t scanned_length(std::span<const Expr> xs) {
  if (xs.empty()) fail<ShapeError>("scan", "there is no tensor to go along: use fori_loop");
  for (const Expr& x : xs) {
    if (x.rank() == 0 || xs[0].rank() == 0 || x.shape()[0] != xs[0].shape()[0])
      fail<ShapeError>("scan", "shapes ", xs[0].shape(), " and ", x.shape(),
                       " have no first axis in common");
  }
  return xs[0].shape()[0];
}

}  // namespace

Flat run_fori_loop(const Expr& begin, const Expr& end, LoopBody body, const Flat& first) {
  if (needs_own_trace())
    return trace_and_run([&](Flat& last) { last = run_fori_loop(begin, end, body, first); });
  Carry carry("fori_loop", first, backend_among(std::array{begin, end}, traced_backend()));
  run_counted("fori_loop", begin, end, carry.backend(),
              [&](const Expr& i, Tracer::Loop* /*loop*/) { carry.advance(body, i); });
  return carry.finish();
}

Flat run_while_loop(LoopBody test, LoopBody body, const Flat& first) {
  if (needs_own_trace())
    return trace_and_run([&](Flat& last) { last = run_while_loop(test, body, first); });
  Carry carry("while_loop", first, traced_backend());
  if (Tracer* tracer = active_tracer()) {
    Tracer::Loop loop(*tracer, std::nullopt);
    const Expr truth = truth_of(test, carry);
    Backend* backend = backend_among({&truth, 1}, carry.backend());
    loop.test(eval(truth, {.device = device_or_default(backend)}).view());
    carry.advance(body, {});
    loop.close();
  } else {
    while (truth_of(test, carry)) carry.advance(body, {});
  }
  return carry.finish();
}

Iteration run_scan(LoopBody body, const Flat& first, const Flat& given_xs) {
  if (needs_own_trace()) {
    const Flat both = trace_and_run([&](Flat& joined) {
      const Iteration last = run_scan(body, first, given_xs);
      joined = last.carry;
      append(joined, last.y);
    });
    return {{}, part_of(both, {}, end_of(first)), {}, part_of(both, end_of(first), end_of(both))};
  }
  const int64_t length = scanned_length(values_in(given_xs));
  Carry carry("scan", first, backend_among(values_in(given_xs), traced_backend()));
  const Options there = {.device = device_or_default(carry.backend())};
  Flat xs = given_xs;
  for (size_t i = 0; i < xs.pending.size(); ++i)
    xs.tensors[xs.pending_places[i]] = asarray(xs.pending[i], there);
  xs.drop_pending();

  std::optional<Flat> ys;
  const auto step = [&](const Expr& i, Tracer::Loop* loop) {
    Flat x = xs;
    for (size_t k = 0; k < xs.tensors.size(); ++k) {
      const Tensor& all = xs.tensors[k];
      const Shape one = std::span(all.shape().data(), all.shape().size()).subspan(1);
      x.defer(k, length > 0 ? take(all, i, 0)
                            : Expr(zeros(one, {.dtype = all.dtype(), .device = all.device()})));
    }
    carry.advance(body, i, std::move(x), [&](const Flat& y) {
      const std::vector<Expr> values = values_in(y);
      if (!ys) {
        ys = y;
        ys->pending.clear();
        for (size_t k = 0; k < values.size(); ++k) {
          ys->tensors[k] = empty(spliced(values[k].shape(), 0, {length}, 0),
                                 {.dtype = values[k].dtype(), .device = there.device});
          if (loop != nullptr) loop->keep(ys->tensors[k].view());
        }
      }
      for (size_t k = 0; k < values.size() && length > 0; ++k) put(ys->tensors[k], i, values[k], 0);
    });
  };
  if (length == 0 && active_trace == nullptr)
    fail<ShapeError>("scan",
                     "with STRIDA_NO_COMPILE the body of an empty scan never runs, so its results "
                     "have no shape");
  run_counted("scan", 0, length, carry.backend(), step);
  return {{}, carry.finish(), {}, std::move(*ys)};
}

}  // namespace strida::detail
