// Hopper's copy engine, which brings a box of a tensor to shared memory at one thread's request.
struct __align__(64) TileMap {
  u64 opaque[16];
};

DEVICE u32 address_of(const void* shared) { return (u32)__cvta_generic_to_shared(shared); }

// Whether this is the one thread of a warp that makes its requests. Chosen so, it is known to be
// alone, and the compiler writes no loop over the lanes. All of the warp must call it.
DEVICE bool is_elected() {
  u32 result;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(result));
  return result;
}

// A barrier ends a lap once it has had so many arrivals, and all the bytes that it expects.
DEVICE void start_barriers(u64* barriers, int count, u32 arrivals) {
  UNROLL for (int i = 0; i < count; ++i)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(address_of(barriers + i)), "r"(arrivals) : "memory");
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" : : : "memory");
}

// It is also an arrival.
DEVICE void expect_bytes(u64& barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(address_of(&barrier)), "r"(bytes) : "memory");
}

// Waits for the end of a lap, which is told by its parity.
DEVICE void await(u64& barrier, u32 lap) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               : : "r"(address_of(&barrier)), "r"(lap) : "memory");
}

// Elements outside the tensor arrive as zeros. `to` is a multiple of 128 bytes. With `to_pair`, both
// blocks of a cluster get the box.
template <bool to_pair = false>
DEVICE void copy_tile(void* to, u64& barrier, const TileMap& map, i32 a, i32 b, i32 c = 0, i32 d = 0, i32 e = 0) {
#define COPY_TILE(how, blocks)                                                                    \
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes" how  \
               " [%0], [%1, {%3, %4, %5, %6, %7}], [%2]" blocks ";"                               \
               : : "r"(address_of(to)), "l"(&map), "r"(address_of(&barrier)), "r"(a), "r"(b),     \
                   "r"(c), "r"(d), "r"(e), "h"((u16)3) : "memory")
  if (to_pair) COPY_TILE(".multicast::cluster", ", %8");
  else COPY_TILE("", "");
}
