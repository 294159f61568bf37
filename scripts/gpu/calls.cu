// Times the calls that the stand-in sees, and prints the pool's own figures. Run it alone, and under gpumem run:
// nvcc -O2 -g --default-stream per-thread -o calls calls.cu
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <thread>

__global__ void nothing() {}

template <typename Work> double microseconds(Work work) {
  const int rounds = 20000;
  double best = 1e9;
  for (int tries = 0; tries < 5; tries++) {
    auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < rounds; i++) work();
    cudaDeviceSynchronize();
    std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - began;
    best = std::min(best, took.count() / rounds);
  }
  return best;
}

void round_trip() {
  char *block;
  cudaMallocAsync(&block, 1 << 20, 0);
  cudaFreeAsync(block, 0);
}

int main() {
  cudaMemPool_t pool;
  uint64_t all = UINT64_MAX, used, reserved;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all);
  printf("allocate and free %.2f us\n", microseconds(round_trip));
  printf("launch %.2f us\n", microseconds([] { nothing<<<1, 1>>>(); }));
  std::thread threads[4];
  for (auto &thread : threads) thread = std::thread([] { microseconds(round_trip); });
  for (auto &thread : threads) thread.join();
  char *kept;
  cudaMallocAsync(&kept, 100 << 20, 0);
  cudaDeviceSynchronize();
  cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used);
  cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved);
  printf("used %lu, reserved %lu\n", used, reserved);
  return cudaGetLastError();
}
