// A SYCL device as one of Strida's, and the plug-in's entry point.
#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <sycl/platform.hpp>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/queue.hpp>
#include <sycl/usm.hpp>

#include <strida/detail/launch.hpp>

#include "backends/codegen/compiling_backend.hpp"
#include "backends/sycl/compiler.hpp"
#include "backends/sycl/listing.hpp"
#include "backends/sycl/queue.hpp"
#include "build_id.hpp"
#include "core/text.hpp"

namespace strida::detail::sycl_backend {
namespace {

namespace facts = sycl::info::device;

/// What `STRIDA_SYCL` asks for.
struct Settings {
  Settings() {
    const char* value = std::getenv("STRIDA_SYCL");
    for (std::string_view rest = value == nullptr ? "" : value; !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(word.size() + 1, rest.size()));
      bool* flag = word == "source"         ? &source
                   : word == "no-fp64"      ? &no_float64
                   : word == "no-fp16"      ? &no_float16
                   : word == "as-gpu"       ? &as_gpu
                   : word == "small-groups" ? &small_groups
                                            : nullptr;
      if (flag == nullptr)
        fail<DeviceError>("STRIDA_SYCL", "'", word,
                          "' is not one of source, as-gpu, small-groups, no-fp64 and no-fp16");
      *flag = true;
    }
  }

  bool source = false;
  bool as_gpu = false;
  bool small_groups = false;
  bool no_float64 = false;
  bool no_float16 = false;
};

bool threads_are_lanes(const sycl::device& device, const Settings& settings) {
  return device.is_cpu() && !settings.as_gpu;
}

DeviceInfo info_of(const sycl::device& device, size_t number, const Settings& settings) {
  const std::vector<sycl::device> all = sycl::device::get_devices();
  std::string name = device.get_info<facts::name>();
  name.erase(name.find_last_not_of(' ') + 1);
  return {
      .kind = "sycl",
      .id = text("sycl:", number),
      .name = name,
      .memory_bytes = device.get_info<facts::global_mem_size>(),
      .largest_block = device.get_info<facts::max_mem_alloc_size>(),
      .is_gpu = device.is_gpu(),
      .argument_bytes = device.get_info<facts::max_parameter_size>(),
      .threads_are_lanes =
          threads_are_lanes(device, settings) &&
          std::ranges::count(device.get_info<facts::sub_group_sizes>(), line_lanes) != 0,
      .shares_in_use = device.has(sycl::aspect::usm_atomic_shared_allocations),
      .native_number = static_cast<int>(std::find(all.begin(), all.end(), device) - all.begin())};
}

codegen::Limits limits_of(const sycl::device& device, const Settings& settings) {
  const size_t threads = std::min(device.get_info<facts::max_work_group_size>(),
                                  device.get_info<facts::max_work_item_sizes<1>>()[0]);
  const std::vector<size_t> sub_groups = device.get_info<facts::sub_group_sizes>();
  return {
      .compute_units = static_cast<int>(device.get_info<facts::max_compute_units>()),
      .most_threads = static_cast<int>(std::bit_floor(std::min<size_t>(threads, 1024))),
      .shared_bytes =
          static_cast<int>(std::min<uint64_t>(device.get_info<facts::local_mem_size>(), 1 << 20)),
      .lockstep =
          sub_groups.empty() ? 1 : static_cast<int>(std::bit_floor(std::ranges::max(sub_groups))),
      .has_float64 = device.has(sycl::aspect::fp64) && !settings.no_float64,
      .is_cpu = threads_are_lanes(device, settings)};
}

class SyclBackend final : public codegen::CompilingBackend {
 public:
  SyclBackend(const sycl::device& device, size_t number, const Settings& settings)
      : CompilingBackend(info_of(device, number, settings), limits_of(device, settings)),
        device_(device),
        settings_(settings) {}

  void* allocate(size_t bytes, Memory memory) override {
    const auto kind = memory == Memory::Device   ? sycl::usm::alloc::device
                      : memory == Memory::Shared ? sycl::usm::alloc::shared
                                                 : sycl::usm::alloc::host;
    return in_session("allocate", [&](Session& session) {
      return sycl::aligned_alloc(256, bytes, device_, session.context, kind);
    });
  }

  void deallocate(void* address, size_t /*bytes*/, Memory /*memory*/) noexcept override {
    try {
      synchronize();
      in_session("free", [&](Session& session) { sycl::free(address, session.context); });
    } catch (const DeviceError&) {
      // The process is ending or has forked, or the device has failed and its next use will say so.
    }
  }

  std::unique_ptr<NativeQueue> make_queue(bool /*is_default*/) override {
    // Errors of queued work surface here, inside `wait_and_throw`.
    const auto rethrow = [](const sycl::exception_list& errors) {
      if (errors.size() > 0) std::rethrow_exception(*errors.begin());
    };
    return in_session("make a queue", [&](Session& session) {
      return std::make_unique<SyclQueue>(
          *this, sycl::queue(session.context, device_, rethrow, sycl::property::queue::in_order{}));
    });
  }

  bool owns_queue(void* handle) override {
    const auto& queue = *static_cast<const sycl::queue*>(handle);
    if (queue.get_device() != device_) return false;
    if (in_session("adopt",
                   [&](Session& session) { return queue.get_context() == session.context; })) {
      return true;
    }
    fail<DeviceError>("adopt", "the queue has a context of its own, whose memory ", info().id,
                      " cannot use: make it from the device alone");
  }

  std::unique_ptr<NativeQueue> adopt_queue(void* handle) override {
    const auto& queue = *static_cast<const sycl::queue*>(handle);
    if (queue == *static_cast<const sycl::queue*>(default_queue().native().handle()))
      return nullptr;
    return std::make_unique<SyclQueue>(*this, queue);
  }

  void launch(NativeQueue& target, void* function, const codegen::Launch& launch,
              void** values) override {
    static_cast<SyclQueue&>(target).submit("launch", [&](sycl::queue& queue) {
      queue.submit([&](sycl::handler& handler) {
        for (int i = 0; i < std::ssize(launch.parameters); ++i) {
          const codegen::Parameter& parameter = launch.parameters[i];
          const uint64_t bits = *static_cast<const uint64_t*>(values[i]);
          if (parameter.type == codegen::Parameter::Type::Buffer ||
              parameter.type == codegen::Parameter::Type::Fault) {
            handler.set_arg(i, std::bit_cast<void*>(bits));
          } else if (parameter.bytes == 8) {
            handler.set_arg(i, uint64_t{bits});
          } else if (parameter.bytes == 4) {
            handler.set_arg(i, static_cast<std::uint32_t>(bits));
          } else if (parameter.bytes == 2) {
            handler.set_arg(i, static_cast<std::uint16_t>(bits));
          } else {
            handler.set_arg(i, static_cast<std::uint8_t>(bits));
          }
        }
        const auto threads = static_cast<size_t>(launch.threads);
        handler.parallel_for(sycl::nd_range<1>(launch.blocks * threads, threads),
                             *static_cast<sycl::kernel*>(function));
      });
    });
  }

 private:
  /// What using the device takes, beyond listing it. Like each kernel, it is never destroyed: the
  /// runtime crashes on that once the process has begun to exit.
  struct Session {
    sycl::context context;
    std::unique_ptr<Compiler> compiler;
  };

  void start() {
    // The context that a user's own queue has, unless it asks for another.
    const sycl::context context = device_.get_platform().khr_get_default_context();
    const bool has_opencl = device_.get_backend() == sycl::backend::opencl && !settings_.source;
    session_ = new Session{
        context, (has_opencl ? make_opencl_compiler : make_source_compiler)(context, device_)};
    // Registered after the runtime's own handlers, so queued work ends before they pull it down.
    ::on_exit(
        [](int /*status*/, void* self) {
          note_exit();
          try {
            static_cast<SyclBackend*>(self)->synchronize();
          } catch (const DeviceError&) {
            // Nobody is left to read the results.
          }
        },
        this);
  }

  template <class Action>
  auto in_session(const char* operation, const Action& action)
      -> decltype(action(std::declval<Session&>())) {
    return guarded(operation, *this, [&] {
      std::call_once(started_, &SyclBackend::start, this);
      return action(*session_);
    });
  }

  std::string toolchain() override {
    return in_session("compile a kernel", [&](Session& session) {
      return text(session.compiler->name(), " for ", info().name, ", driver ",
                  device_.get_info<facts::driver_version>());
    });
  }

  std::string prelude() override {
    return in_session("compile a kernel", [&](Session& session) {
      return text("#define HAS_FLOAT64 ", limits().has_float64, "\n#define HAS_FLOAT16 ",
                  device_.has(sycl::aspect::fp16) && !settings_.no_float16, "\n",
                  session.compiler->prelude());
    });
  }

  std::string compile(const std::string& source) override {
    return in_session("compile a kernel",
                      [&](Session& session) { return session.compiler->compile(source); });
  }

  void* load(const std::string& binary) override {
    return in_session("load a kernel", [&](Session& session) {
      return new sycl::kernel(session.compiler->load(binary));
    });
  }

  int most_threads(void* function) override {
    constexpr size_t small_group = 64;
    const size_t threads = guarded("load a kernel", *this, [&] {
      return static_cast<sycl::kernel*>(function)
          ->get_info<sycl::info::kernel_device_specific::work_group_size>(device_);
    });
    return static_cast<int>(
        std::min<size_t>(threads, settings_.small_groups ? small_group : INT32_MAX));
  }

  sycl::device device_;
  Settings settings_;
  std::once_flag started_;
  Session* session_ = nullptr;
};

Listed listing_of(const sycl::device& device) {
  const sycl::backend driver = device.get_backend();
  const bool takes_spirv =
      driver == sycl::backend::opencl || driver == sycl::backend::ext_oneapi_level_zero;
  Listed listed = {device.is_gpu(),
                   takes_spirv && device.has(sycl::aspect::usm_device_allocations),
                   static_cast<int>(driver),
                   {}};
  if (device.is_gpu() && device.has(sycl::aspect::ext_intel_device_info_uuid))
    listed.uuid = device.get_info<sycl::ext::intel::info::device::uuid>();
  return listed;
}

void find_devices(PluginResult& result) {
  const Settings settings;
  const std::vector<sycl::device> all = sycl::device::get_devices();
  std::vector<Listed> listed(all.size());
  std::ranges::transform(all, listed.begin(), listing_of);
  for (const size_t i : choose_devices(listed))
    result.devices.push_back(new SyclBackend(all[i], result.devices.size(), settings));
  if (!result.devices.empty()) return;
  result.problem =
      "the SYCL runtime finds no OpenCL or Level Zero device with unified shared memory";
  // The first loader in a process serves it all, and Open MPI's hwloc brings in the system's.
  if (Dl_info loader{}; ::dladdr(reinterpret_cast<void*>(&clGetPlatformIDs), &loader) != 0) {
    result.problem +=
        text(". If the OpenCL loader ", loader.dli_fname,
             " is not that runtime's, set OCL_ICD_VENDORS to the folder of its drivers");
  }
}

}  // namespace
}  // namespace strida::detail::sycl_backend

extern "C" bool strida_plugin_open(const char* build_id, strida::detail::PluginResult* result) {
  if (std::strcmp(build_id, strida::detail::build_id) != 0) return false;
  try {
    strida::detail::sycl_backend::find_devices(*result);
  } catch (const std::exception& error) {
    result->problem = error.what();
  }
  return true;
}
