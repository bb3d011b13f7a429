// Stands in for an sm_90 card that does no work, so that only the host's side of inference takes time.
// At exit it prints how many kernels were launched, and a digest of their names and launch shapes, in order.
// inference_speed.py makes every other CUDA call a success that does nothing.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <regex>
#include <string>
#include <unordered_map>

namespace {
constexpr size_t MEMORY = 80ull << 30;
constexpr int SHARED_MEMORY = 227 << 10, MULTIPROCESSORS = 132;

std::unordered_map<const void *, size_t> name_digests;
cudaLaunchConfig_t pending;
struct Record {
    size_t launches, digest;
    ~Record() { fprintf(stderr, "\nidle GPU: %zu launches, digest %016zx\n", launches, digest); }
} record;

cudaError_t launch(const void *kernel, dim3 grid, dim3 block, size_t shared) {
    const size_t facts[] = {name_digests.at(kernel), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared};
    for (size_t fact : facts) record.digest = (record.digest ^ fact) * 0x100000001b3;
    record.launches++;
    return cudaSuccess;
}

template <class T> cudaError_t answer(T *place, T value) {
    *place = value;
    return cudaSuccess;
}
}  // namespace

extern "C" {
void __cudaRegisterFunction(void **, const void *kernel, const char *name) {
    static const std::regex path_hash(std::getenv("IDLE_GPU_FILE_ID"));  // set by inference_speed.py
    name_digests[kernel] = std::hash<std::string>{}(std::regex_replace(name, path_hash, "FILE"));
}
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    return answer(&pending, {grid, block, shared, stream});
}
int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    *grid = pending.gridDim, *block = pending.blockDim, *shared = pending.dynamicSmemBytes;
    return answer(stream, pending.stream);
}
int __cudaGetKernel(const void **handle, const void *kernel) { return answer(handle, kernel); }
int __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **, size_t shared) {
    return launch(kernel, grid, block, shared);
}
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **, size_t shared, cudaStream_t) {
    return launch(kernel, grid, block, shared);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *shape, const void *kernel, void **) {
    return launch(kernel, shape->gridDim, shape->blockDim, shape->dynamicSmemBytes);
}

cudaError_t cudaGetDeviceCount(int *count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int *device) { return answer(device, 0); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *card, int) {
    *card = {"idle GPU"};
    card->major = 9, card->warpSize = 32, card->multiProcessorCount = MULTIPROCESSORS, card->totalGlobalMem = MEMORY;
    card->sharedMemPerBlock = 48 << 10, card->sharedMemPerBlockOptin = SHARED_MEMORY;
    return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int) {
    return answer(value, which == cudaDevAttrMultiProcessorCount ? MULTIPROCESSORS : 0);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *, int, size_t, unsigned) {
    return answer(blocks, 2);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) {
    return answer(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaMemGetInfo(size_t *free, size_t *total) { return *free = MEMORY, answer(total, MEMORY); }
// Nothing writes to "device" memory, so it takes no RAM.
cudaError_t cudaMalloc(void **place, size_t size) { return answer(place, aligned_alloc(4096, size + 4096)); }
cudaError_t cudaMallocHost(void **place, size_t size) { return cudaMalloc(place, size); }
}
