#include "peers.hpp"

#include <dlfcn.h>

#include <memory>

#include "sycl_peer.hpp"

namespace bench {
namespace {

/// Loaded on need, so that the benchmark also runs where there is no SYCL runtime.
MakeSyclPeer* sycl_peer_maker() {
  static void* const library = ::dlopen("libstrida_sycl_peer.so", RTLD_NOW);
  return library == nullptr ? nullptr
                            : reinterpret_cast<MakeSyclPeer*>(::dlsym(library, "strida_sycl_peer"));
}

}  // namespace

std::string peer_name(st::Device device) {
  if (device.kind() == "cpu" && !eigen_version().empty()) return "Eigen " + eigen_version();
  return device.kind() == "sycl" && sycl_peer_maker() != nullptr ? "by hand" : "";
}

std::vector<std::function<void()>> peer_contestants(const Workload& workload, const Trial& trial,
                                                    st::Device device, bool check) {
  Inputs on_host;
  Operands operands{{}, {}, trial.output().data<void>()};
  for (const st::Tensor& input : trial.inputs()) {
    operands.inputs.push_back(on_host.emplace_back(input.to(st::Device())).data<void>());
  }
  operands.shape.assign(on_host[0].shape().begin(), on_host[0].shape().end());
  if (device.kind() == "cpu") {
    const std::function<void()> run = eigen_peer(workload.name, operands, st::threads());
    if (check) trial.check("Eigen", run);
    return {run};
  }

  const std::shared_ptr<SyclPeer> peer(
      sycl_peer_maker()(workload.name.c_str(), device.name().c_str(), operands));
  std::vector<std::function<void()>> contestants;
  for (int variant = 0; peer && variant < peer->variants(); ++variant) {
    contestants.emplace_back([=] { peer->run(variant); });
    if (!check) continue;
    trial.check("a hand-written kernel", [&] {
      const st::Tensor result = st::empty(trial.output().shape());
      peer->run(variant);
      peer->take_result(result.data<float>());
      trial.output().copy_from(result);
    });
  }
  return contestants;
}

}  // namespace bench
