// A user's program on the stand-in driver. It runs one job, and prints what it saw.
#include <cuda.h>

#include <iostream>
#include <map>
#include <string>
#include <thread>

#include <strida/cuda.hpp>
#include <strida/strida.hpp>

namespace st = strida;

namespace {

void list_devices() {
  std::cout << "best " << st::Device::best() << "\n";
  for (const char* id : {"cuda", "cuda:0", "cuda:1", "cuda:2"}) {
    try {
      std::cout << st::ones({4}, {.device = st::Device(id)}).device() << "\n";
    } catch (const st::DeviceError& error) {
      std::cout << error.what() << "\n";
    }
  }
}

void print_current_device() {
  CUdevice device = 0;  // The CUDA runtime takes the first where there is none.
  cuCtxGetDevice(&device);
  std::cout << device << " ";
}

void use_two_gpus() {
  st::ones({4}, {.device = st::Device("cuda:1")});
  print_current_device();
  CUcontext second = nullptr;
  cuDevicePrimaryCtxRetain(&second, 1);
  cuCtxSetCurrent(second);
  st::ones({4}, {.device = st::Device("cuda:0")});
  print_current_device();
}

void free_during_captures() {
  for (const unsigned flags : {CU_STREAM_NON_BLOCKING, CU_STREAM_DEFAULT}) {
    st::Tensor large = st::ones({4 << 20}, {.device = st::Device("cuda")});
    CUstream stream = nullptr;
    cuStreamCreate(&stream, flags);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    std::thread([&] { large = st::Tensor(); }).join();
    st::release_memory();
    std::cout << (cuStreamEndCapture(stream, nullptr) == CUDA_SUCCESS ? "whole, " : "spoilt, ");
    st::release_memory();
    size_t free = 0;
    size_t total = 0;
    cuMemGetInfo(&free, &total);
    std::cout << total - free << " bytes held\n";
  }
}

void wait_for_another_threads_stream() {
  const st::Device gpu("cuda");
  const st::Tensor shared = st::empty({4}, {.device = gpu, .memory = st::Memory::Shared});
  const st::UseStream use(st::adopt_cuda_stream(CU_STREAM_PER_THREAD, gpu));
  shared.device_span<float, 1>();
  cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, CU_STREAM_PER_THREAD, nullptr, nullptr);
  std::thread([&] { shared.data<float>(); }).join();
  std::cout << (cuStreamQuery(CU_STREAM_PER_THREAD) == CUDA_SUCCESS ? "waited " : "raced ");
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)()> jobs = {{"list", list_devices},
                                                  {"current", use_two_gpus},
                                                  {"capture", free_during_captures},
                                                  {"per-thread", wait_for_another_threads_stream}};
  jobs.at(argv[1])();
} catch (const st::Error& error) {
  std::cout << error.what() << "\n";
  return 1;
}
