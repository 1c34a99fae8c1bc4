// What the other files share. Each of them is given the constants of its twin in cpu/.

// A kernel has a thread for each item, or a whole block if it is marked BY_BLOCK.
#define ITEM const int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= count) return
#define BY_BLOCK
#define SHARE_OUT(j, count) for (int j = threadIdx.x; j < (count); j += BLOCK)
#define INFINITE __int_as_float(0x7F800000)
#define NOT_A_NUMBER __int_as_float(0x7FC00000)

__device__ void lower_to(float* target, float value) {
  // Floats sort as their bits do, backwards when negative.
  const int bits = __float_as_int(value);
  if (bits >= 0) atomicMin((int*)target, bits);
  else atomicMax((unsigned*)target, (unsigned)bits);
}

// Every thread of the block calls it, and each is left with the sums over all of them.
template <class T, int COUNT>
__device__ void sum_over_block(T (&values)[COUNT]) {
  __shared__ T warps[COUNT][BLOCK / 32];
  for (int k = 0; k < COUNT; ++k) {
    for (int lanes = 16; lanes; lanes /= 2) values[k] += __shfl_xor_sync(0xFFFFFFFF, values[k], lanes);
    if (threadIdx.x % 32 == 0) warps[k][threadIdx.x / 32] = values[k];
  }
  __syncthreads();
  for (int k = 0; k < COUNT; ++k) {
    values[k] = 0;
    for (int warp = 0; warp < BLOCK / 32; ++warp) values[k] += warps[k][warp];
  }
  __syncthreads();
}
