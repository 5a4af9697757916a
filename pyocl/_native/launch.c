/* A whole launch in one call: lock the kernel, set the arguments that changed, enqueue. */

struct pyocl_plan {
    cl_kernel kernel;
    pyocl_lock lock;
    int trusted; /* nobody else sets this kernel's arguments */
    int primed;  /* `last` holds what the driver has */
    uint64_t epoch;
    size_t count, packed_size;
    char *last;
    pyocl_argument arguments[];
};

typedef struct {
    size_t dimensions, offset[3], global[3], local[3];
} launch_range;

/* The start of every packed launch. The arguments follow, at the plan's offsets. */
typedef struct {
    pyocl_plan *plan;
    cl_command_queue queue;
    launch_range range;
} launch_header;

/* A pointer argument. No bit of an address is spare for the flag: on Arm the top byte is a tag. */
typedef struct {
    uint64_t address, is_svm;
} packed_pointer;

static size_t pyocl_plan_size(size_t count, size_t packed_size) {
    return sizeof(pyocl_plan) + count * sizeof(pyocl_argument) + packed_size;
}

/* Python owns `plan`: zeroed memory of pyocl_plan_size(). */
static void pyocl_init_plan(pyocl_plan *plan, cl_kernel kernel, size_t count,
                            const pyocl_argument *arguments, size_t packed_size) {
    plan->kernel = kernel;
    plan->packed_size = packed_size;
    init_lock(&plan->lock);
    plan->trusted = 1;
    plan->count = count;
    plan->last = (char *)(plan->arguments + count);
    if (count) memcpy(plan->arguments, arguments, count * sizeof *arguments);
}

static void pyocl_distrust_plan(pyocl_plan *plan) { plan->trusted = 0; }

static cl_int set_argument(cl_kernel kernel, cl_uint index, pyocl_argument argument,
                           const char *value) {
    if (argument.check != PYOCL_POINTER && argument.check != PYOCL_LOCAL)
        return clSetKernelArg(kernel, index, argument.size, value);
    if (argument.check == PYOCL_LOCAL) {
        uint64_t nbytes;
        memcpy(&nbytes, value, sizeof nbytes);
        return clSetKernelArg(kernel, index, nbytes, NULL);
    }
    packed_pointer pointer;
    memcpy(&pointer, value, sizeof pointer);
    if (pointer.is_svm) return clSetKernelArgSVMPointer(kernel, index, (void *)pointer.address);
    return clSetKernelArg(kernel, index, sizeof(cl_mem), &pointer.address);
}

/* Returns 0, or a status lowered by PYOCL_ARGUMENT_STEP times the culprit's position from 1. */
static intptr_t set_arguments(pyocl_plan *plan, const char *packed) {
    uint64_t epoch = observe(&release_epoch);
    int can_skip = plan->trusted && plan->primed && plan->epoch == epoch;
    plan->primed = 0;
    for (cl_uint i = 0; i < plan->count; i++) {
        pyocl_argument argument = plan->arguments[i];
        const char *value = packed + argument.offset;
        char *last = plan->last + argument.offset;
        if (can_skip && !memcmp(last, value, argument.size)) continue;
        cl_int status = set_argument(plan->kernel, i, argument, value);
        if (status) return status - (intptr_t)(i + 1) * PYOCL_ARGUMENT_STEP;
        memcpy(last, value, argument.size);
    }
    plan->primed = 1;
    plan->epoch = epoch;
    return 0;
}

/* PoCL 3 crashes when a failure reaches a command whose event nobody holds. So while a user event
 * may yet fail, every command gets an event, and none is released. */
typedef struct kept_event {
    struct kept_event *next;
    cl_event event;
} kept_event;

static kept_event *kept_events;
static uint64_t keeps_events;
static pyocl_lock kept_events_lock = LOCK_INITIALIZER;

static void drop_event(cl_event event) {
    kept_event *kept = observe(&keeps_events) && !observe(&frozen) ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        clReleaseEvent(event);
        return;
    }
    acquire_lock(&kept_events_lock);
    *kept = (kept_event){kept_events, event};
    kept_events = kept;
    release_lock(&kept_events_lock);
}

static void pyocl_keep_events(int keep) {
    acquire_lock(&kept_events_lock);
    keeps_events = keep;
    kept_event *dropped = keep ? NULL : kept_events;
    if (!keep) kept_events = NULL;
    release_lock(&kept_events_lock);
    for (kept_event *next; dropped; dropped = next) {
        next = dropped->next;
        clReleaseEvent(dropped->event);
        free(dropped);
    }
}

static int is_empty(const launch_range *range) {
    for (size_t i = 0; i < range->dimensions; i++)
        if (!range->global[i]) return 1;
    return 0;
}

static const size_t *unless_zero(const size_t sizes[3]) {
    return sizes[0] | sizes[1] | sizes[2] ? sizes : NULL;
}

static intptr_t launch(const char *packed, cl_uint count, const cl_event *events, cl_event *event) {
    launch_header header;
    memcpy(&header, packed, sizeof header);
    /* Before OpenCL 2.1 an empty range is an error. */
    if (is_empty(&header.range))
        return event ? clEnqueueMarkerWithWaitList(header.queue, count, events, event) : 0;
    /* A forked child may have inherited the lock in its held state. */
    if (observe(&frozen)) return clFlush(header.queue);
    cl_event unasked = NULL;
    acquire_lock(&header.plan->lock);
    intptr_t status = set_arguments(header.plan, packed);
    if (!event && observe(&keeps_events)) event = &unasked;
    if (!status)
        status = clEnqueueNDRangeKernel(
            header.queue, header.plan->kernel, (cl_uint)header.range.dimensions,
            unless_zero(header.range.offset), header.range.global, unless_zero(header.range.local),
            count, events, event);
    release_lock(&header.plan->lock);
    if (unasked) drop_event(unasked);
    return status;
}

/* These return the new event's address, 0 if there is none, or a negative status. */

static intptr_t pyocl_launch_after(const char *packed, cl_uint count, const cl_event *events) {
    cl_event event = NULL;
    intptr_t status = launch(packed, count, events, &event);
    return status ? status : (intptr_t)event;
}
