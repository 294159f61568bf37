// Device code for the probes. It uses compiler built-ins alone, so clang builds it with no CUDA toolkit.
// After a change, run: go generate ./internal/probe/cuda

#define KERNEL extern "C" __attribute__((global))
#define DEVICE static __attribute__((device)) inline

typedef unsigned long long u64;

DEVICE u64 first_word() {
  return (u64)__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
}

DEVICE u64 threads() { return (u64)__nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x(); }

// Every word of every block gets a value of its own, so memory that two blocks share cannot satisfy both.
DEVICE u64 pattern(u64 tag, u64 word) { return tag << 40 | word; }

DEVICE u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

KERNEL void fill(u64 *block, u64 words, u64 tag) {
  for (u64 i = first_word(); i < words; i += threads()) block[i] = pattern(tag, i);
}

KERNEL void verify(const u64 *block, u64 words, u64 tag, long long *mismatches) {
  long long wrong = 0;
  for (u64 i = first_word(); i < words; i += threads()) wrong += block[i] != pattern(tag, i);
  if (wrong) __nvvm_atom_add_gen_ll(mismatches, wrong);
}

KERNEL void spin(u64 duration) {
  for (u64 start = nanoseconds(); nanoseconds() - start < duration;) {
  }
}
