#include "program/program.hpp"

#include <algorithm>

#include "core/scalars.hpp"
#include "core/text.hpp"
#include "runtime/counters.hpp"

namespace strida::detail {
namespace {

bool are_identical(const Scalar& a, const Scalar& b) { return words_of(a) == words_of(b); }

/// Imports may lie anywhere, so their alignment, which is in a key, is passed over.
bool do_the_same_work(const Pattern& a, const Pattern& b) {
  const auto same_layout = [](const Ref<const View>& x, const Ref<const View>& y) {
    return x->dtype == y->dtype && x->shape() == y->shape() &&
           x->layout.strides() == y->layout.strides();
  };
  return a.key == b.key ||
         (print(a) == print(b) && std::ranges::equal(a.targets, b.targets, same_layout));
}

bool hold_the_same(const ProgramBuffer& a, const ProgramBuffer& b) {
  return a.type == b.type && a.argument == b.argument && a.content == b.content &&
         (a.type != ProgramBuffer::Type::Capture || a.storage->origin == b.storage->origin);
}

}  // namespace

std::span<const Location> Program::locations_of(const Statement& statement) const {
  size_t count = statement.type == Statement::Type::Test ? 1 : 0;
  if (statement.pattern != absent)
    count = patterns[statement.pattern].inputs.size() + patterns[statement.pattern].targets.size();
  return std::span(locations).subspan(statement.first_location, count);
}

std::span<const Argument> Program::numbers_of(const Statement& statement) const {
  return std::span(numbers).subspan(
      statement.first_number,
      statement.pattern != absent ? patterns[statement.pattern].number_count : 0);
}

Pattern unplanned_pattern(const GraphKey& key, std::span<const Output> outputs) {
  Pattern pattern = {.inputs = {}, .targets = {}};
  for (const View* input : key.bindings().inputs)
    pattern.inputs.push_back(Ref<const View>::share(input));
  for (const Output& output : outputs) {
    pattern.targets.push_back(Ref<const View>::share(output.target));
    pattern.values.push_back(NodeRef::share(output.value));
  }
  return pattern;
}

Pattern make_pattern(const GraphKey& key, std::span<const Output> outputs, const DeviceInfo& device,
                     PlanOptions options) {
  count(counters.plans_made);
  Pattern pattern = unplanned_pattern(key, outputs);
  pattern.constants = {key.constants().begin(), key.constants().end()};
  pattern.number_count = key.constants().size();
  pattern.key = {key.words().begin(), key.words().end()};
  pattern.plan = make_plan(key, outputs, device, options);
  return pattern;
}

std::array<int64_t, 4> words_of(const Scalar& number) {
  const auto dtype = static_cast<int64_t>(number.dtype());
  if (is_bound(number)) return {~dtype, number.bound().slot, 0, 0};
  return {dtype, static_cast<int64_t>(number.bits()), std::bit_cast<int64_t>(number.real()),
          std::bit_cast<int64_t>(number.imag())};
}

std::vector<Scalar> fill_slots(const Program& program, std::span<const Scalar> arguments) {
  std::vector<Scalar> slots;
  slots.reserve(arguments.size() + program.derivations.size());
  slots.assign(arguments.begin(), arguments.end());
  for (const auto& [rule, operation, a, b, dtype] : program.derivations) {
    slots.push_back(rule(operation, value_of(a, slots), value_of(b, slots)));
    if (slots.back().dtype() == dtype) continue;
    fail<TraceError>(operation, "these Scalars give ", slots.back().dtype(),
                     ", where those of the trace gave ", dtype, ": pass floats");
  }
  return slots;
}

Ref<const View> view_at(const Part& part, const Storage& storage, const std::byte* start) {
  const int64_t size = size_of(part.dtype);
  const int64_t byte = part.layout.size() == 0 ? 0 : start - storage.origin + part.first.offset;
  const int64_t shift = (byte % size + size) % size;
  return Ref<const View>(
      new View(Ref<const Storage>::share(&storage), part.dtype,
               Layout(part.layout.shape(), part.layout.strides(), (byte - shift) / size), shift,
               part.writable));
}

std::string difference(const Program& first, const Program& second) {
  constexpr const char* number =
      "a number has changed. A captured number is not seen by a replay: pass it as an argument, or "
      "as a Scalar";
  constexpr const char* tensor =
      "a tensor is another one. A captured variable that is rebound is not seen by a replay: pass "
      "it as an argument, or write to it in place";
  constexpr const char* work = "the work is other work. Pass what it depends on as an argument";
  const auto same_place = [&](const Location& a, const Location& b) {
    return a == b && hold_the_same(first.buffers[a.buffer], second.buffers[b.buffer]);
  };
  const auto same_rule = [](const Derivation& x, const Derivation& y) {
    return x.rule == y.rule && are_identical(x.a, y.a) && are_identical(x.b, y.b);
  };
  const auto same_bits = [](const Argument& a, const Argument& b) {
    return a.number == b.number && a.bits == b.bits;
  };

  for (size_t i = 0; i < std::max(first.statements.size(), second.statements.size()); ++i) {
    const auto at = [&](const char* cause) { return text("at statement ", i + 1, ", ", cause); };
    if (i >= first.statements.size() || i >= second.statements.size()) return at(work);
    const Statement& a = first.statements[i];
    const Statement& b = second.statements[i];
    if (a.type != b.type || a.count != b.count ||
        first.numbers_of(a).size() != second.numbers_of(b).size())
      return at(work);
    if (!std::ranges::equal(first.numbers_of(a), second.numbers_of(b), same_bits))
      return at(number);
    const std::span<const Location> places = first.locations_of(a);
    if (places.size() != second.locations_of(b).size() ||
        (a.pattern != absent &&
         !do_the_same_work(first.patterns[a.pattern], second.patterns[b.pattern])))
      return at(work);
    const auto other = std::ranges::mismatch(places, second.locations_of(b), same_place).in1;
    if (other != places.end())
      return at(first.buffers[other->buffer].content != 0 ? number : tensor);
  }
  if (!std::ranges::equal(first.derivations, second.derivations, same_rule) ||
      !std::ranges::equal(first.returned.scalars, second.returned.scalars, are_identical) ||
      first.returned.words != second.returned.words)
    return number;
  const auto same_part = [&](const Part& a, const Part& b) {
    return a == b && same_place(a.first, b.first);
  };
  return std::ranges::equal(first.returned_tensors, second.returned_tensors, same_part)
             ? ""
             : text("in what it returns, ", tensor);
}

}  // namespace strida::detail
