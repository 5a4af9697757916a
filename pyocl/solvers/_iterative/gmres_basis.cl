// The passes of GMRES over its basis. Follows gmres.cl; gmres_basis.py defines the macros.
//
// A work-group takes one tile of every vector. The basis is stored tile by tile, padded with zeros,
// so a group reads one contiguous stretch, which is still in the cache when it reads it again.

#include "compensated.cl"
#include "group_reduce.cl"

#undef KERNEL
#define KERNEL \
    kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1), vec_type_hint(PACK)))
#define LOAD(name) load_pack(START(REAL, name), at, reals)
#define STORE(name, pack) store_pack(pack, START(REAL, name), at, reals)
#define EACH_PACK(first, step) for (int at = first; at < TILE_PACKS; at += step)
#define MY_PACKS EACH_PACK(get_local_id(0), GROUP_SIZE)
#define ROW(k) (basis + (get_group_id(0) * (long)rows + (k)) * TILE_PACKS)

// WIDTH neighbouring work-items form one inner product, and BATCH products share a barrier.
#define WIDTH (GROUP_SIZE < 32 ? GROUP_SIZE : 32)
// A GPU with small groups may be short of local memory.
#define BATCH (GROUP_SIZE < 32 ? 32 : GROUP_SIZE / 8)

// A GPU needs loads in flight together. A CPU overlaps them by itself, and compiles faster so.
#if GROUP_SIZE > 1
#define SEVERAL_LOADS _Pragma("unroll 8")
#else
#define SEVERAL_LOADS _Pragma("unroll 1")
#endif

// A lone work-item needs no barrier, and PoCL 7 would run the code before one in a loop twice.
#if GROUP_SIZE > 1
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#else
#define BARRIER
#endif

typedef union { PACK pack; REAL lanes[LANES]; } Lanes;

INLINE PACK load_pack(global const REAL *vector, int at, long reals)
{
    const long first = (get_group_id(0) * (long)TILE_PACKS + at) * LANES;
    if (first + LANES <= reals)
        return VLOAD(0, vector + first);
    Lanes tail;
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++)
        tail.lanes[lane] = first + lane < reals ? vector[first + lane] : 0;
    return tail.pack;
}

INLINE void store_pack(PACK pack, global REAL *vector, int at, long reals)
{
    const long first = (get_group_id(0) * (long)TILE_PACKS + at) * LANES;
    if (first + LANES <= reals) {
        VSTORE(pack, 0, vector + first);
        return;
    }
    const Lanes tail = {pack};
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++)
        if (first + lane < reals)
            vector[first + lane] = tail.lanes[lane];
}

#if IS_COMPLEX
#define SCALED(number, pack) ((number).x * (pack) + (number).y * pyocl_times_i(pack))
#else
#define SCALED(number, pack) ((number) * (pack))
#endif

// One pack of the sum of factors[k] times basis vector k.
INLINE PACK combination(global const PACK *first, global const SCALAR *factors, int count)
{
    PACK sum = 0;
    SEVERAL_LOADS
    for (int k = 0; k < count; k++) {
        const PACK v = first[k * TILE_PACKS];
        sum += SCALED(factors[k], v);
    }
    return sum;
}

// A lane's share of the tile's inner product with one basis vector.
INLINE SCALAR inner_product(global const PACK *row, local const PACK *tile, int lane)
{
    PACK real = 0, imaginary = 0;
    SEVERAL_LOADS
    EACH_PACK(lane, WIDTH) {
        const PACK v = row[at];
        real += v * tile[at];
#if IS_COMPLEX
        imaginary += pyocl_times_i(v) * tile[at];
#endif
    }
#if IS_COMPLEX
    return (SCALAR)(SUM(real), SUM(imaginary));
#else
    return SUM(real);
#endif
}

INLINE SCALAR size_of_tile(local const PACK *tile, int lane, bool squared, REAL scale)
{
    PACK sum = 0;
    SEVERAL_LOADS
    EACH_PACK(lane, WIDTH) {
        const PACK w = tile[at] * scale;
        sum += squared ? w * w : fabs(w);
    }
    return FROM_REAL(SUM(sum));
}

// Leaves the tile's share of 1 + count sums: a size of w, and its products with the basis.
// The first round's size is the 1-norm. The second round takes the first one's projection off w,
// and its size is the square of what is left, in units that the 1-norm keeps in range.
KERNEL void project(global const State *state, global const PACK *basis, int rows, long reals,
                    VIEW(w), int count, int is_second, global const SCALAR *first,
                    global SCALAR *partials)
{
    local PACK tile[TILE_PACKS];
    local SCALAR shares[BATCH][WIDTH + 1];
    if (state->status != RUNNING)
        return;
    const int item = get_local_id(0), lane = item % WIDTH;
    const REAL scale = is_second ? scale_for(REAL_PART(first[0])) : 1;
    MY_PACKS {
        PACK pack = LOAD(w);
        if (is_second) {
            pack -= combination(ROW(0) + at, first + 1, count);
            STORE(w, pack);
        }
        tile[at] = pack;
    }
    for (int start = 0; start <= count; start += BATCH) {
        const int sums = min(BATCH, count + 1 - start);
        BARRIER;
        for (int k = item / WIDTH; k < sums; k += GROUP_SIZE / WIDTH)
            shares[k][lane] = start + k ? inner_product(ROW(start + k - 1), tile, lane)
                                        : size_of_tile(tile, lane, is_second, scale);
        BARRIER;
        for (int k = item; k < sums; k += GROUP_SIZE) {
            SCALAR sum = 0;
            for (int other = 0; other < WIDTH; other++)
                sum += shares[k][other];
            partials[(start + k) * (long)get_num_groups(0) + get_group_id(0)] = sum;
        }
    }
}

typedef struct { SCALAR value, error; } Sum;
INLINE Sum added(const Sum a, const Sum b)
{
    const SCALAR value = a.value + b.value;
    const Sum sum = {value, a.error + (b.error + SUM_ERROR(a.value, b.value, value))};
    return sum;
}

// A group adds up the tiles' shares of one sum.
KERNEL void total(global const State *state, global const SCALAR *partials, long tiles,
                  global SCALAR *sums)
{
    const uint item = get_local_id(0);
    const long count = state->status == RUNNING ? tiles : 0;
    Sum sum = {(SCALAR)0, (SCALAR)0};
    SEVERAL_LOADS
    for (long tile = item; tile < count; tile += GROUP_SIZE)
        sum = added(sum, (Sum){partials[get_group_id(0) * tiles + tile], (SCALAR)0});
#if GROUP_SIZE > 1
    local Sum shares[GROUP_SIZE];
    REDUCE_IN_GROUP(Sum, added, sum, shares, item, GROUP_SIZE, 1)
#endif
    if (item == 0)
        sums[get_group_id(0)] = CORRECTED_SUM(sum.value, sum.error);
}

// Makes w the basis vector number count, and leaves it in z for the next product.
KERNEL void extend(global const State *state, global PACK *basis, int rows, long reals, VIEW(w),
                   VIEW(z), VIEW(weights), int is_weighted, int count,
                   global const SCALAR *second)
{
    if (state->status != RUNNING)
        return;
    const int corrections = state->correcting ? count : 0;
    const REAL scale = state->scale, inverse = state->inverse;
    MY_PACKS {
        PACK v = (LOAD(w) - combination(ROW(0) + at, second + 1, corrections)) * scale * inverse;
        ROW(count)[at] = v;
        if (is_weighted)
            v = MUL(LOAD(weights), v);
        STORE(z, v);
    }
}

// Keeps z as vector number count of flexible GMRES's second basis.
KERNEL void keep(global const State *state, global PACK *basis, int rows, long reals, VIEW(z),
                 int count)
{
    if (state->status == RUNNING)
        MY_PACKS ROW(count)[at] = LOAD(z);
}

// Stores or adds the cycle's correction, before any preconditioner that is not a diagonal.
KERNEL void expand(global const State *state, global const PACK *basis, int rows, long reals,
                   VIEW(target), VIEW(weights), int is_weighted, int is_added,
                   global const SCALAR *factors)
{
    const int count = state->solved;
    if (count == 0)
        return;
    MY_PACKS {
        PACK step = combination(ROW(0) + at, factors, count);
        if (is_weighted)
            step = MUL(LOAD(weights), step);
        STORE(target, is_added ? LOAD(target) + step : step);
    }
}

KERNEL void add_correction(global const State *state, long reals, VIEW(w), VIEW(x))
{
    if (state->solved)
        MY_PACKS STORE(x, LOAD(x) + LOAD(w));
}
