// Just enough of CUDA to run the kernels' own source on a CPU. Each thread of a block is a fibre
// that yields at every barrier, shuffle and atomic, so threads interleave as they can on a GPU.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>
using std::isfinite, std::max, std::min;

#define __global__
#define __device__
#define __shared__ static

static struct { int x; } blockIdx, blockDim, threadIdx;
static ucontext_t scheduler, fibres[1024];
static int arrived, generation, running;

static void pause_thread() { swapcontext(&fibres[threadIdx.x], &scheduler); }

static void __syncthreads() {
  const int mine = generation;
  if (++arrived == blockDim.x) arrived = 0, ++generation;
  while (generation == mine) pause_thread();
}

template <class T> T __shfl_xor_sync(unsigned, T value, int lanes) {
  static T offered[1024];
  offered[threadIdx.x] = value;
  __syncthreads();
  value = offered[threadIdx.x ^ lanes];
  __syncthreads();
  return value;
}

static int __float_as_int(float f) { int i; memcpy(&i, &f, 4); return i; }
static float __int_as_float(int i) { float f; memcpy(&f, &i, 4); return f; }

static int __popc(unsigned bits) { return __builtin_popcount(bits); }
static int __ffs(int bits) { return __builtin_ffs(bits); }

#define ATOMIC(name, result) \
  template <class T> T name(T* at, T value) { pause_thread(); T old = *at; *at = result; return old; }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
static int atomicCAS(int* at, int expected, int value) {
  pause_thread();
  return *at == expected ? std::exchange(*at, value) : *at;
}

static std::function<void()> body;
static bool finished[1024];
static void fibre() { body(), finished[threadIdx.x] = true, --running; }

template <class... Types, size_t... I>
void prepare(void (*kernel)(Types...), const uint64_t* values, std::index_sequence<I...>) {
  body = [=] { kernel((Types)values[I]...); };
}

// Gives the size of each parameter, so that the caller can check what it passed.
template <class... Types>
void run(void (*kernel)(Types...), int blocks, int threads, const uint64_t* values, int* sizes) {
  static char stacks[1024][1 << 14];
  static bool made;
  ((*sizes++ = sizeof(Types)), ...);
  prepare(kernel, values, std::index_sequence_for<Types...>());
  blockDim.x = threads;
  for (int t = 0; !made && t < threads; ++t) getcontext(&fibres[t]);
  made = true;
  for (blockIdx.x = blocks - 1; blockIdx.x >= 0; --blockIdx.x) {
    for (int t = 0; t < threads; ++t) {
      fibres[t].uc_stack = {stacks[t], 0, sizeof stacks[t]}, fibres[t].uc_link = &scheduler;
      makecontext(&fibres[t], fibre, 0), finished[t] = false;
    }
    for (running = threads; running;)
      for (threadIdx.x = threads - 1; threadIdx.x >= 0; --threadIdx.x)
        if (!finished[threadIdx.x]) swapcontext(&scheduler, &fibres[threadIdx.x]);
  }
}

#define EXPORT(kernel) \
  extern "C" void run_##kernel(int blocks, int threads, const uint64_t* values, int* sizes) { \
    run(kernel, blocks, threads, values, sizes); \
  }
