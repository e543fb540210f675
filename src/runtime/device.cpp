#include <strida/device.hpp>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <ostream>
#include <utility>

#include "core/text.hpp"
#include "runtime/registry.hpp"

namespace strida {

using namespace detail;

namespace {

Backend& find_backend(const char* operation, std::string_view id) {
  const std::string_view kind = id.substr(0, id.find(':'));
  size_t number = 0;
  bool well_formed = true;
  if (kind.size() < id.size()) {
    const char* end = id.data() + id.size();
    const auto parsed = std::from_chars(id.data() + kind.size() + 1, end, number);
    well_formed = parsed.ec == std::errc{} && parsed.ptr == end;
  }
  if (well_formed && kind == "cpu" && number == 0) return cpu_backend();
  const auto* known = std::find(plugin_kinds.begin(), plugin_kinds.end(), kind);
  if (!well_formed || known == plugin_kinds.end()) {
    fail<DeviceError>(operation, "'", id, "' is not a device: say cpu, cuda:N or sycl:N");
  }
  const PluginResult& found = plugin(known - plugin_kinds.begin());
  const auto refuse = [&](const auto&... cause) {
    fail<DeviceError>(operation, id, " is not available: ", cause...);
  };
  if (kind != id && found.left_out.contains(number)) refuse(found.left_out.at(number));
  if (found.devices.empty()) refuse(found.problem);
  const auto named = std::ranges::find_if(found.devices, [&](const Backend* backend) {
    return kind == id || backend->info().id == text(kind, ":", number);
  });
  if (named == found.devices.end())
    refuse("the last ", kind, " device is ", found.devices.back()->info().id);
  return **named;
}

thread_local Backend* default_backend = nullptr;

}  // namespace

Device default_device() { return default_backend != nullptr ? Device(*default_backend) : Device(); }

UseDevice::UseDevice(Device device) : outer_(std::exchange(default_backend, &device.backend())) {}
UseDevice::~UseDevice() { default_backend = outer_; }

Device::operator Options() const { return {.device = *this}; }

Device::Device() : backend_(&cpu_backend()) {}

Device::Device(std::string_view id) : backend_(&find_backend("Device", id)) {}

Device Device::best() {
  const char* chosen = std::getenv("STRIDA_DEVICE");
  if (chosen != nullptr && *chosen != '\0') return Device(find_backend("STRIDA_DEVICE", chosen));
  Backend* gpu = first_gpu();
  return gpu != nullptr ? Device(*gpu) : Device();
}

const std::string& Device::kind() const { return backend_->info().kind; }
const std::string& Device::id() const { return backend_->info().id; }
const std::string& Device::name() const { return backend_->info().name; }
size_t Device::memory_bytes() const { return backend_->info().memory_bytes; }
bool Device::is_gpu() const { return backend_->info().is_gpu; }
void Device::synchronize() const {
  backend_->synchronize();
  backend_->collect();
  backend_->check_fault();
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.id(); }

std::vector<Device> devices() {
  std::vector<Device> all(1);
  for (size_t which = 0; which < plugin_kinds.size(); ++which) {
    for (Backend* backend : plugin(which).devices) all.emplace_back(*backend);
  }
  return all;
}

}  // namespace strida
