// A product of 16-bit matrices on Hopper's tensor cores. A block stays on its multiprocessor and
// takes tile after tile. One thread has the copy engine fill a ring of stages in shared memory with
// squares of 64 x 64 elements, and two warpgroups multiply those.
//
// If WIDE, the two share a tile of 128 x 256, and two blocks share the squares of the second factor.
// Otherwise each has tiles of 128 x 128, and multiplies while the other does its epilogue.
constexpr int square_bytes = 64 * 64 * 2;
constexpr int squares_down = 2, squares_across = WIDE ? 4 : 2;
constexpr int stage_bytes = (squares_down + squares_across) * square_bytes;
constexpr int stages = RING_BYTES / stage_bytes;
constexpr int cluster = WIDE ? 2 : 1;
constexpr int strips = WIDE ? 1 : 2;  // Of 64 rows, in a warpgroup's sums.

#define CLUSTER_KERNEL(threads) GREEDY_KERNEL(threads) __cluster_dims__(cluster, 1, 1)

struct Tile {
  u32 top, left;
  u32 stack[3];  // The last axis is first.
};

// 16 x 64 sums of a warp. They are put as the tensor cores leave them, and a thread gets eight
// neighbours from each of four rows, four apart. The swizzle spares both sides bank conflicts.
struct Patch {
  __device__ float4& at(u32 row, u32 vector) { return vectors[row][vector ^ row % 4 * 2 ^ vector / 8]; }
  __device__ void put(const f32* sums) {
    const u32 lane = THREAD % 32;
    UNROLL for (int pair = 0; pair < 16; ++pair)
      ((float2*)&at(lane / 4 + pair % 2 * 8, pair / 2 * 2 + lane % 4 / 2))[lane % 2] = {sums[2 * pair], sums[2 * pair + 1]};
    asm volatile("" : : : "memory");  // Or the branches around each call become selections.
  }
  __device__ void get(f32 (&sums)[4][8]) {
    UNROLL for (int i = 0; i < 8; ++i) ((float4*)sums)[i] = at(THREAD % 32 / 8 + i / 2 * 4, THREAD % 8 * 2 + i % 2);
  }

  float4 vectors[16][16];
};

struct Shared {
  u8 ring[stages][stage_bytes];
  Patch patches[8];
  u64 filled[stages], emptied[stages];
};

// A place in the ring, and the parity of the laps before it.
struct Cursor {
  __device__ Cursor(u32 steps) : stage(steps % stages), lap(steps / stages % 2) {}
  __device__ void advance() {
    if (++stage == stages) stage = 0, lap ^= 1;
  }
  u32 stage, lap;
};

DEVICE void meet_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" : : : "memory"); }

// `axes` has a bit for each axis of the stack that the factor does not broadcast along.
template <bool is_dense_in_depth, int axes, bool to_pair>
DEVICE void copy_square(u8* to, u64& barrier, const TileMap& map, const Tile& tile, u32 side, u32 depth) {
  copy_tile<to_pair>(to, barrier, map, is_dense_in_depth ? depth : side, is_dense_in_depth ? side : depth,
                     axes & 1 ? tile.stack[0] : 0, axes & 2 ? tile.stack[1] : 0, axes & 4 ? tile.stack[2] : 0);
}

DEVICE void fill(Shared& shared, Cursor at, const TileMap& a, const TileMap& b, const Tile& tile, u32 depth) {
  u64& filled = shared.filled[at.stage];
  await(shared.emptied[at.stage], at.lap ^ 1);
  expect_bytes(filled, stage_bytes);
  u8* const to = shared.ring[at.stage];
  UNROLL for (int i = 0; i < squares_down; ++i)
    copy_square<A_IS_DENSE_IN_DEPTH, A_AXES, false>(to + i * square_bytes, filled, a, tile, tile.top + 64 * i, depth);
  UNROLL for (int i = 0; i < squares_across / cluster; ++i) {
    const u32 j = i * cluster + BLOCK % cluster;
    copy_square<B_IS_DENSE_IN_DEPTH, B_AXES, WIDE>(to + (squares_down + j) * square_bytes, filled, b, tile, tile.left + 64 * j, depth);
  }
}

// Each warp tells each block that fills the stage.
DEVICE void release(u64& emptied) {
  if (THREAD % 32 < cluster)
    asm volatile("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }"
                 : : "r"(address_of(&emptied)), "r"(THREAD % 32) : "memory");
}

// Sixteen terms of some squares, whose lines of 128 bytes are swizzled in groups of eight.
template <bool is_dense_in_depth>
DEVICE u64 descriptor(const u8* stage, u32 square, int part) {
  const u32 start = (address_of(stage) & 0x3ffff) / 16 + square * (square_bytes / 16);
  return 1ull << 62 | 1024ull / 16 << 32 | square_bytes / 16 << 16 | start + part * (is_dense_in_depth ? 2 : 128);
}

typedef f32 Sums[strips][32 * squares_across];

// Keeps the compiler from moving its own uses of the sums among the multiplications.
DEVICE void pin(Sums& sums) {
  UNROLL for (auto& strip : sums) UNROLL for (f32& sum : strip) asm volatile("" : "+f"(sum) : : "memory");
}

// `pass_on` is called once the last multiplication has started.
template <class PassOn>
DEVICE void multiply(Sums& sums, Shared& shared, Cursor at, u32 steps, u32 first_strip, PassOn pass_on) {
  u32 before = 0;
  ROLLED for (u32 step = 0; step < steps; ++step, before = at.stage, at.advance()) {
    await(shared.filled[at.stage], at.lap);
    asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
    UNROLL for (int part = 0; part < 4; ++part) {
      UNROLL for (int i = 0; i < strips; ++i)
        multiply_strip(sums[i], descriptor<A_IS_DENSE_IN_DEPTH>(shared.ring[at.stage], first_strip + i, part),
                       descriptor<B_IS_DENSE_IN_DEPTH>(shared.ring[at.stage], squares_down, part));
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" : : : "memory");
    if (step > 0) release(shared.emptied[before]);
  }
  pass_on();
  asm volatile("wgmma.wait_group.sync.aligned 0;" : : : "memory");
  release(shared.emptied[before]);
  pin(sums);
}

// Passes a warp's four patches to `finish`, with the place of the thread's first element in each. The
// loop stays rolled, since an epilogue may be long.
template <class Finish>
DEVICE void hand_over(const Sums& sums, Patch& patch, const Tile& tile, Finish finish) {
  ROLLED for (int which = 0; which < 4; ++which) {
    UNROLL for (int i = 0; i < 4; ++i) {
      if (i == which) patch.put(&sums[i / squares_across][i % squares_across * 32]);
    }
    __syncwarp();
    finish(tile, tile.top + which / squares_across * 64 + THREAD / 32 % 4 * 16 + THREAD % 32 / 8,
           tile.left + which % squares_across * 64 + THREAD % 8 * 8, patch);
    __syncwarp();
  }
}

// `locate` gives a tile from its number, and `finish` does the epilogue on a thread's share of a patch.
template <class Locate, class Finish>
DEVICE void multiply_tiles(const TileMap& a, const TileMap& b, u32 tiles, u32 steps, Locate locate, Finish finish) {
  extern __shared__ __align__(1024) u8 room[];
  Shared& shared = *(Shared*)room;
  if (THREAD == 0) {
    start_barriers(shared.filled, stages, 1);
    start_barriers(shared.emptied, stages, WIDE ? 16 : 4);
  }
  if (WIDE) meet_cluster();
  else BARRIER();
  // The shuffle shows the compiler that a warp agrees on it.
  const u32 warp = __shfl_sync(~0u, THREAD / 32, 0), group = warp / 4;
  const u32 first = BLOCK / cluster, hop = gridDim.x / cluster;
  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == 8 && is_elected()) {
      Cursor at(0);
      ROLLED for (u32 number = first; number < tiles; number += hop) {
        const Tile tile = locate(number);
        ROLLED for (u32 step = 0; step < steps; ++step, at.advance()) fill(shared, at, a, b, tile, 64 * step);
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    ROLLED for (u32 turn = WIDE ? 0 : group; first + turn * hop < tiles; turn += WIDE ? 1 : 2) {
      const u32 number = first + turn * hop;
      Sums sums = {};
      pin(sums);
      // A parity tells only two laps apart, so one warpgroup waits for the other's last step.
      if (!WIDE && turn > 0) asm volatile("bar.sync %0, 256;" : : "r"(1 + group) : "memory");
      multiply(sums, shared, Cursor(turn * steps), steps, WIDE ? group : 0, [&] {
        if (!WIDE && number + hop < tiles) asm volatile("bar.arrive %0, 256;" : : "r"(2 - group) : "memory");
      });
      Tile tile = locate(number);
      if (WIDE) tile.top += 64 * group;
      hand_over(sums, shared.patches[THREAD / 32], tile, finish);
    }
  }
  // A block's barriers must last until the other has released its stages.
  __syncwarp();
  if (WIDE) meet_cluster();
}
