// What Strida races against on each kind of device.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "trial.hpp"

namespace bench {

/// A column heading; empty where the device has no peer.
std::string peer_name(st::Device device);

/// The peer's ways to run a workload; none if it has no form of it. With `check`, each is run first
/// and its result checked.
std::vector<std::function<void()>> peer_contestants(const Workload& workload, const Trial& trial,
                                                    st::Device device, bool check);

}  // namespace bench
