/* What the C files offer to Python. CFFI reads this file too, so it holds declarations only. */

/* enqueue_lock.c */
int pyocl_hold_enqueues(double seconds, double patience);
void pyocl_admit_enqueues(void);
void pyocl_end_hold(void);
uint64_t pyocl_command_count(uintptr_t queue);
uint64_t pyocl_own_enqueue_count(void);

/* signals.c */
void pyocl_note_signals(void);
void pyocl_restore_signals(void);
void pyocl_defer_signals(const int *numbers, int count);
int pyocl_defers_signals(void);
void pyocl_resume_signals(void);
void pyocl_resume_signals_in_child(void);
void *pyocl_driver_symbol(const void *object, const char *name);

/* loader.c */
#define PYOCL_SLOTS 160
#define PYOCL_SERIAL 1       /* not thread-safe */
#define PYOCL_SLOW_RELEASE 2 /* a release may wait */
#define PYOCL_ENQUEUE_LOCK 4    /* enqueues can be held back */
#define PYOCL_HIDES_RESETS 8 /* only a blocking wait sees that the device was reset */
#define PYOCL_MISSING 1
#define PYOCL_FROZEN 2
const char *pyocl_slot_name(int slot);
int pyocl_slot_version(int slot);
uint64_t pyocl_slot_calls(int slot);
int pyocl_add_route(cl_platform_id platform, void **functions, int traits);
void pyocl_route_the_rest(void **functions);
int pyocl_traits_of(uintptr_t object);
int pyocl_take_refusal(void);
void pyocl_freeze(void);
int pyocl_is_frozen(void);
extern "Python" cl_int pyocl_list_platforms(cl_uint room, cl_platform_id *found, cl_uint *count);

/* launch.c */
#define PYOCL_OPAQUE 0
#define PYOCL_POINTER 1
#define PYOCL_LOCAL 2
#define PYOCL_SIGNED 3
#define PYOCL_UNSIGNED 4
#define PYOCL_REAL 5
#define PYOCL_CONVERTED 6
#define PYOCL_ARGUMENT_STEP 0x10000
/* `limit` is the largest integer or the most bytes; the bytes are a multiple of `step`. */
typedef struct { int check; size_t offset, size, limit, step; } pyocl_argument;
typedef struct pyocl_plan pyocl_plan;
size_t pyocl_plan_size(size_t count, size_t packed_size);
void pyocl_init_plan(pyocl_plan *, cl_kernel, size_t count, const pyocl_argument *, size_t packed);
void pyocl_distrust_plan(pyocl_plan *plan);
void pyocl_keep_events(int keep);
intptr_t pyocl_launch_after(const char *packed, cl_uint count, const cl_event *events);

/* replay.c */
typedef struct {
    const char *packed; /* a launch, or else a copy from `source`, or else a fill */
    cl_mem source, target;
    size_t source_offset, target_offset, nbytes, pattern_size;
    char pattern[128];
} pyocl_step;
intptr_t pyocl_replay(cl_command_queue, size_t steps, const pyocl_step *, cl_uint, const cl_event *);
intptr_t pyocl_record_launch(void *function, void *commands, const char *, cl_uint *, cl_uint *);

/* profile.c */
typedef struct {
    uint64_t serial, track, name, is_kernel, nbytes;
    double enqueued;                /* on the host's clock, just before the call */
    int64_t queued, started, ended; /* on the device's, or 0 */
    uint64_t has_ended;
} pyocl_timing;
double pyocl_now(void);
const char *pyocl_intern(const char *text);
void pyocl_title_commands(const char *title);
int pyocl_watch(uint64_t track, cl_command_queue queue, cl_command_queue timing_queue, cl_mem scratch);
int pyocl_is_in_use(uint64_t track);
int pyocl_unwatch(uint64_t track);
uint64_t pyocl_set_profiling(int is_on);
void pyocl_forget_commands(void);
size_t pyocl_collect(pyocl_timing *timings, size_t room, uint64_t first, uint64_t last);

/* checked_launch.c */
void pyocl_export_launchers(uintptr_t list_id);

/* wait.c */
#define PYOCL_PENDING 1
#define PYOCL_CALL_FAILED 0x100000000
#define PYOCL_BY_POLLING 0
#define PYOCL_BY_WAITER 1
#define PYOCL_IN_DRIVER 2
int64_t pyocl_wait(uintptr_t event, uintptr_t queue, int style, double waited, double limit);
int64_t pyocl_finish(uintptr_t queue, int style, double limit, uint64_t count_at, uintptr_t last);
int pyocl_needs_waiter(void);
void pyocl_run_waiter(void);

#define PYOCL_NOT_ENQUEUED 2
int64_t pyocl_transfer(uintptr_t queue, int style, double limit, int writes, uintptr_t buffer,
                       size_t offset, size_t nbytes, void *host);
int pyocl_write_copy(uintptr_t queue, uintptr_t buffer, size_t offset, size_t nbytes, void *host);

/* callbacks.c */
typedef struct { uintptr_t token; char text[1024]; } pyocl_notice;
int pyocl_next_notice(pyocl_notice *notice, double timeout);
void pyocl_post(uintptr_t token);
void pyocl_on_event(cl_event event, cl_int status, void *token);
void pyocl_on_memory(cl_mem memory, void *token);
void pyocl_on_context(cl_context context, void *token);
void pyocl_on_program(cl_program program, void *token);
void pyocl_on_error(const char *text, const void *details, size_t size, void *token);

/* Native kernels are the one place where a driver's thread enters Python. */
void pyocl_run_native(void *block);
extern "Python" void pyocl_enter_native(void *block);

/* merged_event.c */
cl_int pyocl_join(cl_event joined, cl_uint count, const cl_event *events, int passes_failure_on);

/* exit.c */
uint64_t pyocl_busy_dropped_queues(double seconds);
void pyocl_leave(int is_busy);

/* finalizers.c */
void pyocl_export_finalizers(uintptr_t dict_id);
