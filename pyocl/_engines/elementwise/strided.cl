// Computes every element of arrays with any strides, in one of the loops that geometry.py chooses
// from. Axis 0 is innermost. The index is found as an array's offset is.

#if ON_CPU
#define OFFSET long
#else
#define OFFSET int
#endif
#if HAS_INDEX
#define INDEX_PARAMETER(name) , long name
#define INDEX(along) (index_start_ AXES(ADD_STRIDE, index) + along * index_stride_0_)
#else
#define INDEX_PARAMETER(name)
#define INDEX(along) 0
#endif

#define STRIDE_PARAMETER(type, name, axis) , OFFSET name##_stride_##axis##_
#define AXIS_PARAMETERS(axis, _)                                       \
    , uint count_##axis##_, uint factor_##axis##_, uint shift_##axis##_ \
    ARRAYS(STRIDE_PARAMETER, axis) INDEX_PARAMETER(index_stride_##axis##_)
#define GEOMETRY AXES(AXIS_PARAMETERS, _) INDEX_PARAMETER(index_start_)

// Declares the coordinates of a position. The divisions are multiplications by reciprocals.
#define FIND_COORDINATE(axis, _)                                                                \
    const uint beyond_##axis##_ =                                                               \
        axis == OUTERMOST ? 0 : (mul_hi(rest_, factor_##axis##_) + rest_) >> shift_##axis##_;   \
    OFFSET at_##axis##_ = rest_ - beyond_##axis##_ * count_##axis##_;                           \
    rest_ = beyond_##axis##_;
#define LOCATE(position) uint rest_ = position; AXES_OUTWARD(FIND_COORDINATE, _)

#define ADD_STRIDE(axis, name) + at_##axis##_ * name##_stride_##axis##_
#define ADDRESS(name) (name##_base_ + name##_offset_ + (0 AXES(ADD_STRIDE, name)))

// A GPU's work-item loads all its elements before it stores any, so that the loads overlap.
#define EACH_OF_MINE UNROLLED for (int mine_ = 0; mine_ < ELEMENTS; mine_++)

#if BY_PACKS

// Neighbouring work-items take neighbouring positions, whatever the shape. Each position has LANES
// elements of axis 0, since a GPU issues loads and stores too slowly to move narrow elements one by
// one. A DENSE array's packs are aligned.
#define POSITION (((uint)get_group_id(0) * ELEMENTS + mine_) * GROUP_SIZE + (uint)get_local_id(0))
#define PASTE(a, b) a##b
#define SIZED(name, lanes) PASTE(name, lanes)
#define PACK(type, name) *(global PACK_##type *)ADDRESS(name)
#define LANE(type, name, step) *(global type *)(ADDRESS(name) + lane_ * step)
#define LANES_OF(name) name##_lanes_[mine_]
#define LOAD_DENSE(type, name) SIZED(vstore, LANES)(PACK(type, name), 0, LANES_OF(name));
#define LOAD_REPEATED(type, name) EACH_LANE LANES_OF(name)[lane_] = LANE(type, name, 0);
#define LOAD_ANY(type, name) EACH_LANE LANES_OF(name)[lane_] = LANE(type, name, name##_stride_0_);
#define STORE_DENSE(type, name) PACK(type, name) = SIZED(vload, LANES)(0, LANES_OF(name));
#define STORE_ANY(type, name) EACH_LANE LANE(type, name, name##_stride_0_) = LANES_OF(name)[lane_];
#define MOVE_PACK(type, name, action) STEP_OF_##name(action)(type, name)
#define DECLARE_LANES(type, name, _) type name##_lanes_[ELEMENTS][LANES];
#define TAKE_LANE(type, name, _) name = LANES_OF(name)[lane_];
#define KEEP_LANE(type, name, _) LANES_OF(name)[lane_] = name;

KERNEL void elementwise(uint count_ GEOMETRY OPERANDS)
{
    if (SKIP_IF)
        return;
    ARRAYS(DECLARE_LANES, _)
    EACH_OF_MINE {
        LOCATE(POSITION)
        at_0_ *= LANES;
        if (POSITION < count_) {
            LOADED(MOVE_PACK, LOAD)
        }
    }
    EACH_OF_MINE {
        LOCATE(POSITION)
        at_0_ *= LANES;
        if (POSITION < count_) {
            EACH_LANE {
                ARRAYS(DECLARE, _)
                LOADED(TAKE_LANE, _)
                COMPUTE(element_, INDEX(lane_))
                STORED(KEEP_LANE, _)
            }
            STORED(MOVE_PACK, STORE)
        }
    }
}

#elif BY_TILES

// A group takes a square of axes 0 and 1. It reads the STAGED arrays along axis 1, where their
// elements are neighbours, and transposes them in local memory. A spare column avoids bank conflicts.
#define FAST ((int)get_local_id(0) % SIDE)
#define SLOW ((int)get_local_id(0) / SIDE + mine_ * (GROUP_SIZE / SIDE))
#define IF_INSIDE(column, row) \
    at_0_ = left_ + column, at_1_ = top_ + row; if (at_0_ < width_ && at_1_ < height_)
#define DECLARE_MINE(type, name, _) type name##_mine_[ELEMENTS];
#define LOAD_MINE(type, name, _) name##_mine_[mine_] = *(global type *)ADDRESS(name);
#define TAKE_MINE(type, name, _) name = name##_mine_[mine_];
#define STORE(type, name, _) *(global type *)ADDRESS(name) = name;
#define DECLARE_STAGE(type, name, _) local type name##_stage_[SIDE][SIDE + 1];
#define STAGE(type, name, _) name##_stage_[SLOW][FAST] = name##_mine_[mine_];
#define UNSTAGE(type, name, _) name = name##_stage_[FAST][SLOW];

KERNEL void elementwise(int width_, int height_, int tile_width_, int tile_height_
                        GEOMETRY OPERANDS)
{
    STAGED(DECLARE_STAGE, _)
    if (SKIP_IF)
        return;
    LOCATE(get_group_id(0))
    const int left_ = at_0_ * SIDE, top_ = at_1_ * SIDE;
    LOADED(DECLARE_MINE, _)
    EACH_OF_MINE {
        IF_INSIDE(SLOW, FAST) { STAGED(LOAD_MINE, _) }
        IF_INSIDE(FAST, SLOW) { UNSTAGED(LOAD_MINE, _) }
    }
    EACH_OF_MINE {
        IF_INSIDE(SLOW, FAST) { STAGED(STAGE, _) }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_OF_MINE {
        IF_INSIDE(FAST, SLOW) {
            ARRAYS(DECLARE, _)
            UNSTAGED(TAKE_MINE, _)
            STAGED(UNSTAGE, _)
            COMPUTE(element_, INDEX(0))
            STORED(STORE, _)
        }
    }
}

#elif BY_ROWS

// A CPU's group takes a rectangle of axes 0 and 1. The compiler vectorises along its rows, for
// which it must know how each array steps there.
#define IN_ROW_DENSE(type, name) ((global type *)ADDRESS(name))[column_]
#define IN_ROW_REPEATED(type, name) *(global type *)ADDRESS(name)
#define IN_ROW_ANY(type, name) *(global type *)(ADDRESS(name) + column_ * name##_stride_0_)
#define LOAD_FROM_ROW(type, name, _) name = STEP_OF_##name(IN_ROW)(type, name);
#define STORE_IN_ROW(type, name, _) STEP_OF_##name(IN_ROW)(type, name) = name;
#define ELEMENT_OF_ROW \
    { ARRAYS(DECLARE, _) LOADED(LOAD_FROM_ROW, _) COMPUTE(element_, INDEX(column_)) STORED(STORE_IN_ROW, _) }

// Where its vectors would be poor, the code has its own. No array then has ANY step.
#define DECLARE_VECTOR(type, name, _) \
    typedef PACK_##type __attribute__((aligned(sizeof(type)))) name##_memory_; PACK_##type name;
#define VECTOR_DENSE(type, name) *(global name##_memory_ *)&IN_ROW_DENSE(type, name)
#define VECTOR_REPEATED(type, name) (PACK_##type)(IN_EVERY_LANE(IN_ROW_REPEATED(type, name)))
#define LOAD_VECTOR(type, name, _) name = STEP_OF_##name(VECTOR)(type, name);
#define STORE_VECTOR(type, name, _) VECTOR_DENSE(type, name) = name;

kernel void elementwise(long width_, long height_, int tile_width_, int tile_height_
                        GEOMETRY OPERANDS)
{
    if (SKIP_IF)
        return;
    LOCATE(get_group_id(0))
    at_0_ *= tile_width_;
    at_1_ *= tile_height_;
    const long columns_ = min(width_ - at_0_, (long)tile_width_);
    const long bottom_ = min(height_, at_1_ + tile_height_);
#if IS_VECTOR
    for (; at_1_ < bottom_; at_1_++) {
        long column_ = 0;
        for (; column_ + LANES <= columns_; column_ += LANES) {
            ARRAYS(DECLARE_VECTOR, _)
            LOADED(LOAD_VECTOR, _)
            COMPUTE(vector_, 0)
            STORED(STORE_VECTOR, _)
        }
#pragma unroll 1
        for (; column_ < columns_; column_++) ELEMENT_OF_ROW
    }
#elif VECTORISES_LOOPS
    for (; at_1_ < bottom_; at_1_++) EACH_IN_RUN(column_, columns_) ELEMENT_OF_ROW
#else
    // With the bounds check inside this loop, Intel's code takes three times as long.
    EACH_IN_RUN(column_, columns_) for (; at_1_ < bottom_; at_1_++) ELEMENT_OF_ROW
#endif
}

#endif
