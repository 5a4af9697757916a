// Exchanges among the 32 work-items of a warp, for a driver that takes PTX. All 32 must take part.

#define WARP_ 32
#define WARP_BARRIER __asm__ volatile("bar.warp.sync -1;" ::: "memory")

// Sets `target` to the `value`, of any Type, that is `distance` work-items away. Past the end of
// the warp, a work-item gets its own.
#define FROM_EARLIER(Type, target, value, distance) \
    SHUFFLE_("up", "0", Type, target, value, distance)
#define FROM_LATER(Type, target, value, distance) \
    SHUFFLE_("down", "31", Type, target, value, distance)
// The same for the work-item whose number differs in the bits of `bits`.
#define FROM_PARTNER(Type, target, value, bits) SHUFFLE_("bfly", "31", Type, target, value, bits)
#define SHUFFLE_WORD_(way, limit, word, distance)                    \
    __asm__ volatile("shfl.sync." way ".b32 %0, %0, %1, " limit ", -1;" \
                     : "+r"(word) : "r"((uint)(distance)));
// The compiler keeps a vector of 64-bit parts on the stack if single words of it are written.
#define SHUFFLE_(way, limit, Type, target, value, distance)                           \
    if (sizeof(Type) % 16 == 0) {                                                     \
        union { Type whole; uint4 quads[(sizeof(Type) + 15) / 16]; } sent = {value};  \
        _Pragma("unroll") for (uint quad = 0; quad < sizeof sent / 16; quad++) {      \
            const uint4 own = sent.quads[quad];                                       \
            uint words[4] = {own.x, own.y, own.z, own.w};                             \
            _Pragma("unroll") for (uint word = 0; word < 4; word++)                   \
                SHUFFLE_WORD_(way, limit, words[word], distance)                      \
            sent.quads[quad] = (uint4)(words[0], words[1], words[2], words[3]);       \
        }                                                                             \
        target = sent.whole;                                                          \
    } else {                                                                          \
        union { Type whole; uint words[(sizeof(Type) + 3) / 4]; } sent = {value};     \
        _Pragma("unroll") for (uint word = 0; word < sizeof sent / 4; word++)         \
            SHUFFLE_WORD_(way, limit, sent.words[word], distance)                     \
        target = sent.whole;                                                          \
    }

// A mask of the work-items whose `value` has the same `bit` as this one's.
static inline uint agreeing_(uint value, uint bit)
{
    uint mask;
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1;"
                 "@!p not.b32 %0, %0; }" : "=r"(mask) : "r"(value & bit));
    return mask;
}

// Loads 16 aligned bytes that the caches need not keep.
static inline uint4 streamed_(global const uchar *place)
{
    uint x, y, z, w;
    __asm__("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"((ulong)place));
    return (uint4)(x, y, z, w);
}
