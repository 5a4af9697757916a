// Where a reduction's elements lie. layout.py fills in the Layout_, and a Place_ has an offset for
// each operand. Axes are listed innermost first.

// `factor` and `shift` divide by the extent.
typedef struct { Offset_ extent, factor, shift; Place_ step; } Axis_;
typedef struct {
    Offset_ results, columns, width, splits;
    Offset_ band;  // on a CPU, the batches to add to a column before turning to the next
    Offset_ side_by_side;  // on a GPU, whether neighbouring work-items take different columns
    Offset_ packs, leftovers;  // of one column
    Offset_ rest;  // what whole packs leave of the LANE_AXIS, or if ACROSS where its last one starts
    Place_ origin, lane;
    // The extent of the LANE_AXIS counts packs, but its step is an element's.
    Axis_ kept[KEPT_RANK], reduced[REDUCED_RANK];
#if RUN_RANK
    // The LANE_AXIS then only counts in `run`, and stands for these axes. Packs cross their rows.
    Axis_ run[RUN_RANK];
#endif
} Layout_;

#define MOVE(operand) start.operand + step.operand * count,
INLINE Place_ moved_(const Place_ start, const Place_ step, const Offset_ count)
{
    const Place_ place = {OPERANDS(MOVE)};
    return place;
}

INLINE Index_ quotient_(const Index_ at, const Axis_ *axis)
{
#if IS_HUGE
    return at / axis->extent;
#elif ON_CPU
    return ((uint)((ulong)at * (uint)axis->factor >> 32) + at) >> (uint)axis->shift;
#else
    return (mul_hi(at, (uint)axis->factor) + at) >> axis->shift;
#endif
}

// Takes the coordinate `along` an axis out of the position `at`.
#define TAKE_COORDINATE(axes, axis, rank)                                                \
    const Index_ beyond = axis == rank - 1 ? 0 : quotient_(at, &layout->axes[axis]);     \
    const Index_ along = at - beyond * (Index_)layout->axes[axis].extent;                \
    at = beyond;

#define ENTER_REDUCED(axis)                                                                    \
    if (axis == LANE_AXIS && is_leftover) {                                                    \
        const Index_ beyond = axis == REDUCED_RANK - 1 ? 0 : at / (Index_)layout->rest;        \
        place = moved_(place, layout->reduced[axis].step,                                      \
                       layout->reduced[axis].extent * LANES + at - beyond * layout->rest);     \
        at = beyond;                                                                           \
    } else {                                                                                   \
        TAKE_COORDINATE(reduced, axis, REDUCED_RANK)                                           \
        place = moved_(place, layout->reduced[axis].step,                                      \
                       along * (!ACROSS && axis == LANE_AXIS ? LANES : 1));                    \
    }
// The place of a column's pack, or of one of its elements that fill no pack.
INLINE Place_ place_in_(const Layout_ *layout, Place_ place, Index_ at, const bool is_leftover)
{
    REDUCED_AXES(ENTER_REDUCED)
    return place;
}

#if RUN_RANK
#define ENTER_RUN(axis)                                        \
    {                                                          \
        TAKE_COORDINATE(run, axis, RUN_RANK)                   \
        place = moved_(place, layout->run[axis].step, along);  \
    }
INLINE Place_ place_of_lane_(const Layout_ *layout, Place_ place, const int lane)
{
    Index_ at = place.run + lane;
    RUN_AXES(ENTER_RUN)
    return place;
}

// How many elements the row has from the pack's start on.
INLINE Index_ left_in_row_(const Layout_ *layout, const Place_ place)
{
    Index_ at = place.run;
    TAKE_COORDINATE(run, 0, RUN_RANK)
    return layout->run[0].extent - along;
}

// Runs statements for each lane `n` of the pack `at`, with its `place`.
#if RUNS_LONG_LOOPS
#define EACH_LANE_IN_RUN(statements)                               \
    Index_ left = left_in_row_(layout, at);                        \
    _Pragma("nounroll") for (int n = 0; n < LANES; n++) {          \
        statements                                                 \
        place = moved_(place, layout->lane, 1);                    \
        if (--left == 0) {                                         \
            place = place_of_lane_(layout, at, n + 1);             \
            left = layout->run[0].extent;                          \
        }                                                          \
    }
#else
#define EACH_LANE_IN_RUN(statements)                    \
    _Pragma("unroll") for (int n = 0; n < LANES; n++) { \
        place = place_of_lane_(layout, at, n);          \
        statements                                      \
    }
#endif
#endif

// A last pack of results that would run past the end moves back, and repeats some lanes.
#define ENTER_KEPT(axis)                                                                   \
    {                                                                                      \
        TAKE_COORDINATE(kept, axis, KEPT_RANK)                                             \
        const bool has_lanes = ACROSS && axis == LANE_AXIS;                                \
        const Index_ first = has_lanes ? min(along * LANES, (Index_)layout->rest) : along; \
        place = moved_(place, layout->kept[axis].step, first);                             \
        repeated += has_lanes ? along * LANES - first : 0;                                 \
    }
typedef struct { Place_ place; int repeated; } Start_;
// Where the column `at` starts.
INLINE Start_ start_of_(const Layout_ *layout, Index_ at)
{
    int repeated = 0;
    Place_ place = layout->origin;
#if !IS_WHOLE
    KEPT_AXES(ENTER_KEPT)
#endif
    const Start_ start = {place, repeated};
    return start;
}
