#include "support/replayed_program.hpp"

#include <map>

namespace reference {

namespace st = strida;

namespace {

/// A run of plain calls, which finds what the program's inputs are.
class FirstRun final : public Supplier {
 public:
  explicit FirstRun(st::Device device) : device_(device) {}

  st::Tensor upload(size_t memory, const Array& array) override {
    return reference::upload(inputs.emplace(memory, array).first->second, device_);
  }
  st::Tensor view(const View& view, const st::Tensor& whole) override {
    if (inputs.contains(view.memory)) views.push_back(view);
    return whole.as_strided(view.layout);
  }

  std::map<size_t, Array> inputs;
  std::vector<View> views;  ///< Of the inputs.

 private:
  st::Device device_;
};

/// The same program again, on the views that it is given.
class TracedRun final : public Supplier {
 public:
  TracedRun(const FirstRun& first, std::vector<st::Tensor> views)
      : first_(first), views_(std::move(views)) {}

  st::Tensor upload(size_t /*memory*/, const Array& /*array*/) override { return {}; }
  st::Tensor view(const View& view, const st::Tensor& whole) override {
    return first_.inputs.contains(view.memory) ? views_.at(next_++) : whole.as_strided(view.layout);
  }

 private:
  const FirstRun& first_;
  std::vector<st::Tensor> views_;
  size_t next_ = 0;
};

}  // namespace

std::string compile_and_compare(unsigned seed, st::Device device, std::ostream* echo) {
  FirstRun first(device);
  RandomProgram plain(seed, device, {.echo = echo, .supplier = &first});
  plain.run();

  const auto is_captured = [&](size_t view) { return (seed + view) % 7 == 0; };
  std::map<size_t, st::Tensor> memories;
  const auto view_of = [&](size_t i) {
    return memories.at(first.views[i].memory).as_strided(first.views[i].layout);
  };
  const auto function = st::compile([&](const std::vector<st::Tensor>& arguments) {
    std::vector<st::Tensor> views;
    for (size_t i = 0, next = 0; i < first.views.size(); ++i)
      views.push_back(is_captured(i) ? view_of(i) : arguments[next++]);
    TracedRun supplier(first, views);
    RandomProgram program(seed, device, {.supplier = &supplier});
    program.run();
    std::vector<st::Tensor> stored;
    for (size_t n = 0; n < program.memories().size(); ++n) {
      if (!first.inputs.contains(n)) stored.push_back(program.memories()[n].tensor);
    }
    return stored;
  });

  std::vector<st::Tensor> spent;  // Kept, so that each call has other addresses.
  const std::int64_t traces = st::stats().traces;
  // On a GPU the first call has no graph, the next four build one each, and the last changes one.
  for (int call = 0; call < (device.kind() == "cuda" ? 6 : 2); ++call) {
    for (const auto& [n, array] : first.inputs) {
      bool has_capture = false;
      for (size_t i = 0; i < first.views.size(); ++i)
        has_capture |= is_captured(i) && first.views[i].memory == n;
      if (call > 0 && has_capture) {
        memories[n].assign(upload(array, device));
      } else {
        if (call > 0) spent.push_back(memories[n].assign(0));
        memories[n] = upload(array, device);
      }
    }
    std::vector<st::Tensor> arguments;
    for (size_t i = 0; i < first.views.size(); ++i) {
      if (!is_captured(i)) arguments.push_back(view_of(i));
    }
    const std::vector<st::Tensor> stored = function(arguments);
    for (size_t n = 0, next = 0; n < plain.memories().size(); ++n) {
      const std::string found = difference(
          download(memories.contains(n) ? memories[n] : stored[next++]), plain.memories()[n].array);
      if (!found.empty())
        return "in call " + std::to_string(call) + " and memory " + std::to_string(n) + ", " +
               found + "\n" + plain.story();
    }
    spent.insert(spent.end(), stored.begin(), stored.end());
  }
  return st::stats().traces == traces + 1 ? "" : "it was traced again\n" + plain.story();
}

}  // namespace reference
