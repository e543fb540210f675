#include "peers.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "bare_blas.hpp"
#include "functors.hpp"
#include "sycl_peer.hpp"

namespace bench {

void* find_device_function(st::Device device, const char* name) {
  // Loaded on need, so that the benchmark also runs where that device's runtime is missing.
  const std::string path = beside_this_program("../lib/libstrida_bench_" + device.kind() + ".so");
  void* library = ::dlopen(path.c_str(), RTLD_NOW);
  return library == nullptr ? nullptr : ::dlsym(library, name);
}

Peers::Peers(const Settings& settings, st::Device device) : settings_(settings), device_(device) {
  if (settings.alone) return;
  if (device.kind() == "sycl") {
    if (find_device_function(device, "strida_sycl_peer") != nullptr) versions_["by hand"] = "";
    return;
  }
  if (device == st::Device() && !eigen_version().empty()) versions_["Eigen"] = eigen_version();
  const char* python = std::getenv("STRIDA_PYTHON");
  try {
    // Freed memory is kept and is in huge pages, so a peer that allocates takes no page faults.
    python_ = std::make_unique<Process>(std::vector<std::string>{
        "MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=17179869184", "THP_MEM_ALLOC_ENABLE=1",
        python != nullptr && *python != '\0' ? python : "python3",
        beside_this_program("peers/serve.py")});
    versions_.update(ask({{"do", "open"}, {"device", device.id()}, {"threads", st::threads()}}));
  } catch (const std::runtime_error& error) {
    python_.reset();
    std::printf("The peers in Python are left out: %s\n", error.what());
  }
}

Json Peers::ask(const Json& request) {
  python_->resume();
  python_->write_line(request.dump());
  Json reply = Json::parse(python_->read_line());
  python_->pause();
  if (reply.contains("error")) throw std::runtime_error(reply["error"]);
  return reply;
}

Contestant Peers::in_python(const std::string& name, int variant) {
  return {name, [this, variant](int batch) {
            return ask({{"do", "time"}, {"variant", variant}, {"batch", batch}}).get<double>();
          }};
}

void Peers::add_compiled(const Trial& trial, std::vector<Contestant>& contestants) const {
  const std::string& name = trial.workload().name;
  const auto add = [&](const std::string& who, const std::function<void()>& run,
                       const std::function<void()>& fetch) {
    contestants.push_back(in_process(who, device_, run));
    if (settings_.quick) return;
    trial.check(who, [&] {
      run();
      if (fetch) fetch();
    });
  };
  auto* functors =
      reinterpret_cast<FindFunctor*>(find_device_function(device_, "strida_find_functor"));
  if (const RunFunctor run = functors != nullptr ? functors(name.c_str()) : nullptr) {
    add(
        functor_name, [run, &trial] { run(trial.inputs().data(), trial.output()); }, nullptr);
  }
  if (!versions_.contains("Eigen") && !versions_.contains("by hand")) return;

  Inputs on_host;
  Operands operands{{}, {}, device_ == st::Device() ? trial.output().data<void>() : nullptr};
  for (const st::Tensor& input : trial.inputs()) {
    // A copy of its own, since a large cache would still hold what Strida has just read.
    on_host.push_back(st::empty(input.layout(), {.dtype = input.dtype(), .device = st::Device()}));
    on_host.back().copy_from(input);
    operands.inputs.push_back(on_host.back().data<void>());
  }
  operands.shape.assign(on_host[0].shape().begin(), on_host[0].shape().end());
  if (versions_.contains("Eigen"))
    return add(
        "Eigen", [run = eigen_peer(name, operands, st::threads()), on_host] { run(); }, nullptr);

  auto* make = reinterpret_cast<MakeSyclPeer*>(find_device_function(device_, "strida_sycl_peer"));
  const std::shared_ptr<SyclPeer> peer(make(name.c_str(), device_.name().c_str(), operands));
  for (int variant = 0; peer && variant < peer->variants(); ++variant) {
    add(
        "by hand", [=] { peer->run(variant); },
        [&] {
          const st::Tensor result = st::empty(trial.output().shape());
          peer->take_result(result.data<float>());
          trial.output().copy_from(result);
        });
  }
}

std::vector<Contestant> Peers::contestants(const Trial& trial) {
  std::vector<Contestant> contestants;
  add_compiled(trial, contestants);
  add_python(trial, false, contestants);
  return contestants;
}

std::vector<Contestant> Peers::operation_contestants(const Trial& trial) {
  std::vector<Contestant> contestants;
  if (trial.workload().name.starts_with("matmul") && !settings_.alone) {
    if (const std::function<void()> run = bare_blas(trial)) {
      if (!settings_.quick) trial.check(blas_name, run);
      contestants.push_back(in_process(blas_name, device_, run));
    }
  }
  add_python(trial, true, contestants);
  return contestants;
}

void Peers::add_python(const Trial& trial, bool is_operation,
                       std::vector<Contestant>& contestants) {
  if (!python_) return;
  Json shapes = Json::array();
  for (const st::Tensor& input : trial.inputs())
    shapes.push_back(std::vector(input.shape().begin(), input.shape().end()));
  const Json names = ask({{"do", "prepare"},
                          {"workload", trial.workload().name},
                          {"dtype", st::to_string(trial.workload().dtype)},
                          {"shapes", shapes},
                          {"is_operation", is_operation}});
  for (int variant = 0; variant < std::ssize(names); ++variant) {
    contestants.push_back(in_python(names[variant], variant));
    if (settings_.quick) continue;
    trial.check_sample(
        names[variant],
        ask({{"do", "sample"}, {"variant", variant}, {"positions", trial.sample()}}));
  }
}

std::optional<Contestant> Peers::small_call() {
  if (!python_ || ask({{"do", "prepare_small_call"}}).empty()) return std::nullopt;
  return in_python("libtorch", 0);
}

}  // namespace bench
