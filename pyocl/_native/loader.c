/* Every cl* function, as a trampoline to the driver that owns its object.
 *
 * An OpenCL object starts with a pointer to its driver's dispatch table. Python registers one
 * route per table: the functions to call, with NULL for those that the platform lacks. */

#define MAX_ROUTES 64

typedef struct {
    void **table;
    int traits; /* see PYOCL_SERIAL */
    void *functions[PYOCL_SLOTS];
} route;

static route routes[MAX_ROUTES];
static uint64_t route_count;
static void *framework_functions[PYOCL_SLOTS];
static int has_framework;
static uint64_t frozen;
static uint64_t slot_calls[PYOCL_SLOTS];
static THREAD_LOCAL int refusal, serial_depth;
static pyocl_lock serial_lock = LOCK_INITIALIZER;

/* Counts the releases after which a driver may give an old kernel argument's address to a new
 * object. */
static uint64_t release_epoch;
static uint64_t enqueue_count, ended_enqueue_count;

/* While a profile records, these functions of profile.c come between a caller and a trampoline. */
static uint64_t is_profiling;
static void *measured_functions[PYOCL_SLOTS];
static THREAD_LOCAL int is_measuring;

static int pyocl_add_route(cl_platform_id platform, void **functions, int traits) {
    if (route_count == MAX_ROUTES) return 0;
    route *added = &routes[route_count];
    added->traits = traits;
    added->table = *(void ***)platform;
    memcpy(added->functions, functions, sizeof added->functions);
    increment(&route_count);
    return 1;
}

/* For macOS's framework. Its objects have no dispatch table, so it gets all that no route claims. */
static void pyocl_route_the_rest(void **functions) {
    memcpy(framework_functions, functions, sizeof framework_functions);
    has_framework = 1;
}

/* The framework's platform and devices are mere numbers, below any address that a process has. */
#ifdef __APPLE__
#define LOWEST_ADDRESS 0x100000000
#else
#define LOWEST_ADDRESS 0x1000
#endif

/* Why this thread's last CL_INVALID_OPERATION came from here, or 0 if it came from the driver. */
static int pyocl_take_refusal(void) {
    int reason = refusal;
    refusal = 0;
    return reason;
}

/* After a fork the driver's threads are gone, so no call may reach it. */
static void pyocl_freeze(void) { increment(&frozen); }
static int pyocl_is_frozen(void) { return observe(&frozen) != 0; }

typedef struct {
    void *function;
    int traits;
    const void *locked_queue;
    int enqueues;
} callee;

static callee find_function(const void *object, int slot) {
    if (has_framework && (!observe(&route_count) || (uintptr_t)object < LOWEST_ADDRESS))
        return (callee){framework_functions[slot], 0, 0};
    void **table = *(void **const *)object;
    for (uint64_t i = 0, count = observe(&route_count); i < count; i++)
        if (routes[i].table == table)
            return (callee){routes[i].functions[slot], routes[i].traits, 0};
    return (callee){has_framework ? framework_functions[slot] : table[slot], 0, 0};
}

static int pyocl_traits_of(uintptr_t object) { return find_function((void *)object, 0).traits; }

static int releases_slowly(uintptr_t object) {
    return !observe(&frozen) && pyocl_traits_of(object) & PYOCL_SLOW_RELEASE;
}

static cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *found, cl_uint *count) {
    slot_calls[0]++;
    return pyocl_list_platforms(room, found, count);
}

static cl_platform_id pyocl_platform_in(const cl_context_properties *properties) {
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == CL_CONTEXT_PLATFORM) return (cl_platform_id)properties[1];
    cl_platform_id first = NULL;
    pyocl_list_platforms(1, &first, NULL);
    return first;
}

enum {
#define PYOCL_FUNCTION(result, name, slot, ...) SLOT_##name = slot,
#include "dispatch.inc"
#undef PYOCL_FUNCTION
};

static int builds(int slot) {
    return slot == SLOT_clBuildProgram || slot == SLOT_clCompileProgram ||
           slot == SLOT_clLinkProgram;
}

static int may_take_signals(int slot) {
    return builds(slot) || slot == SLOT_clGetDeviceIDs || slot == SLOT_clCreateContext ||
           slot == SLOT_clCreateContextFromType || slot == SLOT_clCreateProgramWithBinary ||
           slot == SLOT_clCreateProgramWithIL;
}

/* The commands that may write: all but markers, which the thread for slow releases enqueues often. */
static uint64_t writing_count;
static THREAD_LOCAL uint64_t own_writing_count;

static THREAD_LOCAL uint64_t own_enqueue_count;
static uint64_t pyocl_own_enqueue_count(void) { return own_enqueue_count; }

static cl_int begin_call(const void *object, int slot, int enqueues, cl_int if_null,
                         callee *target) {
    if (!object) return if_null;
    if (observe(&frozen)) {
        refusal = PYOCL_FROZEN;
        return CL_INVALID_OPERATION;
    }
    if (enqueues && observe(&is_profiling) && measured_functions[slot] && !is_measuring) {
        *target = (callee){measured_functions[slot], 0, 0};
        return CL_SUCCESS;
    }
    *target = find_function(object, slot);
    if (!target->function) {
        refusal = PYOCL_MISSING;
        return CL_INVALID_OPERATION;
    }
    if (slot == SLOT_clReleaseMemObject || slot == SLOT_clReleaseSampler ||
        slot == SLOT_clReleaseCommandQueue || slot == SLOT_clSVMFree ||
        slot == SLOT_clEnqueueSVMFree)
        increment(&release_epoch);
    slot_calls[slot]++; /* not atomic: a count is only ever compared with an earlier one */
    target->locked_queue = enqueues && target->traits & PYOCL_ENQUEUE_LOCK ? object : NULL;
    if (target->locked_queue) begin_enqueue();
    if (target->traits & PYOCL_SERIAL && !serial_depth++) acquire_lock(&serial_lock);
    if ((target->enqueues = enqueues)) increment(&enqueue_count);
    own_enqueue_count += enqueues != 0;
    if (builds(slot) && target->function != framework_functions[slot]) preempt_llvm(object);
    if (may_take_signals(slot)) pyocl_note_signals();
    calls_in_driver++;
    return CL_SUCCESS;
}

static void end_call(callee target, int slot) {
    calls_in_driver--;
    if (target.enqueues) increment(&ended_enqueue_count);
    if (target.enqueues && slot != SLOT_clEnqueueMarkerWithWaitList) increment(&writing_count), own_writing_count++;
    if (may_take_signals(slot)) pyocl_restore_signals();
    if (target.traits & PYOCL_SERIAL && !--serial_depth) release_lock(&serial_lock);
    if (target.locked_queue) end_enqueue(target.locked_queue);
}

#define FAIL_BY_STATUS return refused;
#define FAIL_BY_ERRCODE { if (errcode_ret) *errcode_ret = refused; return NULL; }
#define FAIL_BY_NULL return NULL;
#define FAIL_BY_SILENT return;
#define FINISH_BY_STATUS(result, slot, call) \
    result value = call; end_call(target, slot); return value;
#define FINISH_BY_ERRCODE FINISH_BY_STATUS
#define FINISH_BY_NULL FINISH_BY_STATUS
#define FINISH_BY_SILENT(result, slot, call) call; end_call(target, slot);

#define PYOCL_FUNCTION(result, name, slot, version, object, if_null, failure, parameters, values) \
    static result name parameters {                                                              \
        callee target;                                                                           \
        int enqueues = !strncmp(#name, "clEnqueue", 9);                                          \
        cl_int refused = begin_call(object, slot, enqueues, if_null, &target);                   \
        if (refused) FAIL_##failure                                                              \
        FINISH_##failure(result, slot, ((result(*) parameters)target.function) values)           \
    }
#include "dispatch.inc"
#undef PYOCL_FUNCTION

static const struct {
    const char *name;
    int version;
} slots[PYOCL_SLOTS] = {
    {"clGetPlatformIDs", 10},
#define PYOCL_FUNCTION(result, name, slot, version, ...) [slot] = {#name, version},
#include "dispatch.inc"
#undef PYOCL_FUNCTION
};

static const char *pyocl_slot_name(int slot) { return slots[slot].name; }
static int pyocl_slot_version(int slot) { return slots[slot].version; }
static uint64_t pyocl_slot_calls(int slot) { return slot_calls[slot]; }
