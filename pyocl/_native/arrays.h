/* The objects under every array. The Python classes that derive from them document their members.
 *
 * They are in C because a statement has about two microseconds beside its launch. All their state
 * changes under the GIL, and without running bytecode, so no thread or signal sees half a change. */
#include <structmember.h>

#define FUNCTION(name) \
    static PyObject *name(PyObject *self, PyObject *const *given, Py_ssize_t count)
#define METHOD(name, function) {name, (PyCFunction)(void (*)(void))function, METH_FASTCALL, NULL}
#define NAMED(function) METHOD(#function, function)
#define DECLARE(word) PyObject *word;

/* An engine may add as many axes to NumPy's 64. */
#define MAX_AXES 136
/* No plan depends on more of an offset than its remainder by this. */
#define OFFSET_MODULUS 16

/* A dtype, a shape and strides. Equal ones are one object, and a serial is never used again. */
typedef struct {
    PyObject_HEAD
    uint64_t serial;
    PyObject *dtype, *shape, *strides;
    int64_t size, distinct, itemsize, *extents, *steps;
    int rank, is_contiguous;
} layout_object;

/* Which operand an object is, or was derived from, in the call that has this serial. */
typedef struct {
    uint64_t call;
    int slot;
} operand_mark;

typedef struct stream_object stream_object;

typedef struct block_object {
    PyObject_HEAD
    uint64_t address, writes;
    unsigned long writer; /* the thread of the last write */
    int64_t nbytes;
    PyObject *chunk, *token, *listener, *read_only;
    char is_shared, is_exposed, is_constant, has_failed;
    int views, readers; /* the views that pending blocks read count as readers alone */
    operand_mark mark;
    /* Its first array while that lives, and where that has its elements: for `Array.base`. */
    struct owner_object *owner;
    layout_object *owner_layout;
    int64_t owner_offset;
    /* While it is pending: */
    PyObject *step, *inputs, *label;
    stream_object *stream;
    layout_object *layout;
    struct block_object *earlier, *later;
    int uses, position;
    char needs_memory; /* whether no reader can compute it on the way */
} block_object;

/* The base of arrays. It and its block point at each other without a count, and the first to go
 * clears both pointers. A weak reference would add a tenth to the time of `a + b`. */
typedef struct owner_object {
    PyObject_HEAD
    block_object *block;
} owner_object;

static void set_owner(block_object *block, owner_object *owner) {
    if (block->owner) block->owner->block = NULL;
    if (owner && owner->block) owner->block->owner = NULL;
    if ((block->owner = owner)) owner->block = block;
}

struct stream_object {
    PyObject_HEAD
    uint64_t queue;
    int64_t max_allocation, bytes_read; /* at most, by its pending blocks */
    char defers;
    int pending, lock_depth;
    block_object *oldest, *newest;
    stream_object *next; /* among those with pending blocks */
    PyThread_type_lock lock;
    unsigned long lock_owner;
};

typedef struct {
    PyObject_HEAD
    stream_object *stream;
    block_object *block;
    layout_object *layout;
    int64_t offset;
    int is_counted;
    char is_read_only; /* for users; the views that are derived from it inherit this */
    operand_mark mark;
} view_object;

typedef struct {
    PyObject_HEAD
    char bytes[16];
    size_t size;
    operand_mark mark;
} scalar_object;

/* What Python hands over with connect(). */
#define CONNECTED(X) \
    X(Layout) X(Owner) X(Scalar) X(Block) X(View) X(Array) X(dtype_type) X(index_type) X(unprepared) \
    X(compute) X(current_stream) X(running_operation) X(computed) X(NoLongerPending)
static struct { CONNECTED(DECLARE) } python;
#define IS_A(type, object) ((PyObject *)Py_TYPE(object) == python.type)
#define NEW(type) (void *)PyType_GenericAlloc((PyTypeObject *)python.type, 0)

enum { FOR_COMMAND, FOR_WAIT, FOR_ROOM }; /* the reasons to flush */
enum { DISJOINT, COINCIDENT, OVERLAPPING };

/* The functions that return an int give 0 after an error. */
static stream_object *streams_with_pending;
static uint64_t foreign_commands;
static int flush_queue(uint64_t queue, int reason);
static int prepare_block(block_object *block, int is_written);
static int compute_views(PyObject *views);

typedef struct recording recording;
static THREAD_LOCAL recording *active_recording;
static THREAD_LOCAL block_object *store_target;
static uint64_t mark_of_new_object(void);
static void record_allocation(block_object *block, long long size);
static void record_release(block_object *block);
static void record_adoption(block_object *block, block_object *memory);
static void record_definition(block_object *block, PyObject *step, view_object *source);
static void record_launch(PyObject *setup, const char *packed, const char *title,
                          PyObject *const *values, uint64_t enqueues);

/* Call this before any command that does not say which arrays it uses. 0 stands for all queues. */
static int before_foreign_command(uint64_t queue) {
    foreign_commands++;
    return !streams_with_pending || flush_queue(queue, FOR_COMMAND);
}

static int has_pending(uint64_t queue) {
    for (stream_object *stream = streams_with_pending; stream; stream = stream->next)
        if (stream->queue == queue) return 1;
    return 0;
}

static uint64_t queue_in(const char *packed) {
    launch_header header;
    memcpy(&header, packed, sizeof header);
    return (uint64_t)header.queue;
}

static void free_object(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}
