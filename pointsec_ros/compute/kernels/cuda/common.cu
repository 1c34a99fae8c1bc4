// What the other files share. Each of them is given the constants of its twin in cpu/.

#define ITEM const int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= count) return
#define INFINITE __int_as_float(0x7F800000)
#define NOT_A_NUMBER __int_as_float(0x7FC00000)

__device__ void lower_to(float* target, float value) {
  // Floats sort as their bits do, backwards when negative.
  const int bits = __float_as_int(value);
  if (bits >= 0) atomicMin((int*)target, bits);
  else atomicMax((unsigned*)target, (unsigned)bits);
}

__device__ void raise_to(float* target, float value) {
  const int bits = __float_as_int(value);
  if (bits >= 0) atomicMax((int*)target, bits);
  else atomicMin((unsigned*)target, (unsigned)bits);
}
