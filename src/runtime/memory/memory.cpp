// The users' control of the pools.
#include <strida/device.hpp>

#include "runtime/memory/idle.hpp"
#include "runtime/registry.hpp"

namespace strida {

using namespace detail;

namespace {

constexpr Memory every_memory[] = {Memory::Device, Memory::Shared, Memory::Pinned};

}  // namespace

void release_memory(Device device) {
  Backend& backend = device.backend();
  backend.collect();
  IdleMemory::release(backend);
  for (const Memory memory : every_memory) backend.pool(memory).release();
  backend.release_spare_memory();
}

void release_memory() {
  for (Backend* backend : known_backends()) release_memory(Device(*backend));
}

void set_pool_limit(Device device, std::optional<size_t> bytes) {
  for (const Memory memory : every_memory) device.backend().pool(memory).set_limit(bytes);
}

size_t pooled_bytes(Device device) {
  size_t bytes = 0;
  for (const Memory memory : every_memory) bytes += device.backend().pool(memory).cached_bytes();
  return bytes;
}

}  // namespace strida
