/* The profiler's side of every command that does work: keep its event, and read its times later.
 *
 * A queue without profiling has a hidden timing queue. The command runs on that, between a marker
 * and a barrier on the queue itself, which so still orders it among everything else there. */

typedef struct watched_queue {
    struct watched_queue *next;
    cl_command_queue queue, timing_queue;
    cl_mem scratch; /* four bytes to fill, given for a queue that is out of order */
    uint64_t track, users;
} watched_queue;

typedef struct noted_command {
    struct noted_command *next;
    watched_queue *home;
    cl_event event;
    pyocl_timing timing;
} noted_command;

typedef struct known_name {
    struct known_name *next;
    char text[];
} known_name;

#define NAME_BUCKETS 256

static pyocl_lock profile_lock = LOCK_INITIALIZER;
static watched_queue *watched_queues;
static noted_command *first_noted, **noted_end = &first_noted;
static known_name *known_names[NAME_BUCKETS];
static uint64_t noted_count;
static THREAD_LOCAL const char *kernel_title, *command_title;

static double pyocl_now(void) { return now(); }

/* One lasting copy of each name, so that its address can stand for it. */
static const char *pyocl_intern(const char *text) {
    size_t hash = 0, length = 0;
    for (; text[length]; length++) hash = hash * 31 + (unsigned char)text[length];
    known_name **bucket = &known_names[hash % NAME_BUCKETS];
    acquire_lock(&profile_lock);
    known_name *name = *bucket;
    while (name && strcmp(name->text, text)) name = name->next;
    if (!name && (name = malloc(sizeof *name + length + 1))) {
        memcpy(name->text, text, length + 1);
        name->next = *bucket;
        *bucket = name;
    }
    release_lock(&profile_lock);
    return name ? name->text : "?";
}

/* What this thread's native kernels and copies of shared memory are called until further notice. */
static void pyocl_title_commands(const char *title) { command_title = title; }

/* Python keeps the three objects alive until pyocl_unwatch() has agreed. */
static int pyocl_watch(uint64_t track, cl_command_queue queue, cl_command_queue timing_queue,
                       cl_mem scratch) {
    watched_queue *added = malloc(sizeof *added);
    if (!added) return 0;
    acquire_lock(&profile_lock);
    *added = (watched_queue){watched_queues, queue, timing_queue, scratch, track, 0};
    watched_queues = added;
    release_lock(&profile_lock);
    return 1;
}

static watched_queue **link_to(uint64_t track) {
    watched_queue **link = &watched_queues;
    while (*link && (*link)->track != track) link = &(*link)->next;
    return link;
}

/* Whether the queue has commands that are being enqueued, or have yet to be collected. */
static int pyocl_is_in_use(uint64_t track) {
    acquire_lock(&profile_lock);
    watched_queue *found = *link_to(track);
    int is_in_use = found && observe(&found->users);
    release_lock(&profile_lock);
    return is_in_use;
}

/* Returns whether the queue is forgotten, which one in use is not. */
static int pyocl_unwatch(uint64_t track) {
    acquire_lock(&profile_lock);
    watched_queue **link = link_to(track), *found = *link;
    int is_in_use = found && observe(&found->users);
    if (found && !is_in_use) {
        *link = found->next;
        free(found);
    }
    release_lock(&profile_lock);
    return !is_in_use;
}

/* The event of a new marker on the queue's timing_queue, if that has commands. */
static cl_event mark_timing_queue(uintptr_t queue) {
    cl_event marker = NULL;
    acquire_lock(&profile_lock);
    watched_queue *home = watched_queues;
    while (home && (uintptr_t)home->queue != queue) home = home->next;
    if (home && home->timing_queue && observe(&home->users) &&
        clEnqueueMarkerWithWaitList(home->timing_queue, 0, NULL, &marker))
        marker = NULL;
    release_lock(&profile_lock);
    return marker;
}

/* One command on its way to the driver. It is enqueued with the last four fields. */
typedef struct {
    noted_command *note;
    cl_event marker, *wanted;
    cl_command_queue queue;
    cl_uint count;
    const cl_event *events;
    cl_event *event;
} measurement;

static cl_int status_of(cl_event event) {
    cl_int status;
    cl_int error =
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return error ? error : status;
}

static void divert_to_timing_queue(measurement *measure, const watched_queue *home) {
    /* Drivers pass a failure on badly within one queue, and worse between two. */
    if (observe(&keeps_events)) return;
    /* Out of order, a marker waits either for every command or, on Intel, not even for a barrier.
     * A small fill waits for exactly what the command would. */
    cl_int zero = 0;
    if (home->scratch ? clEnqueueFillBuffer(home->queue, home->scratch, &zero, sizeof zero, 0,
                                          sizeof zero, measure->count, measure->events,
                                          &measure->marker)
                    : clEnqueueMarkerWithWaitList(home->queue, measure->count, measure->events,
                                                  &measure->marker)) {
        measure->marker = NULL;
    } else if (!clFlush(home->queue) && status_of(measure->marker) >= 0) {
        measure->queue = home->timing_queue;
        measure->count = 1;
        measure->events = &measure->marker;
    }
}

static void begin_measurement(measurement *measure, const char *name, int is_kernel, size_t size) {
    acquire_lock(&profile_lock);
    watched_queue *home = watched_queues;
    while (home && home->queue != measure->queue) home = home->next;
    noted_command *note = home ? calloc(1, sizeof *note) : NULL;
    if (note) increment(&home->users);
    release_lock(&profile_lock);
    is_measuring = 1;
    if ((measure->note = note)) {
        note->home = home;
        measure->event = &note->event;
        if (home->timing_queue) divert_to_timing_queue(measure, home);
        note->timing = (pyocl_timing){0, home->track, (uintptr_t)name, is_kernel, size, now()};
    }
}

static void rejoin(const watched_queue *home, cl_event event) {
    cl_event after = NULL;
    clFlush(home->timing_queue); /* whoever flushes the queue knows nothing of that one */
    if ((home->scratch ? clEnqueueMarkerWithWaitList
                     : clEnqueueBarrierWithWaitList)(home->queue, 1, &event, &after))
        clWaitForEvents(1, &event);
    else
        drop_event(after);
}

static void discard_note(noted_command *note) {
    if (note->event) drop_event(note->event);
    decrement(&note->home->users);
    free(note);
}

static void end_measurement(measurement *measure, cl_int status) {
    noted_command *note = measure->note;
    is_measuring = 0;
    if (!note) return;
    if (status) note->event = NULL;
    else if (measure->queue != note->home->queue) rejoin(note->home, note->event);
    if (measure->marker) drop_event(measure->marker);
    if (!status && measure->wanted) {
        *measure->wanted = note->event;
        if (clRetainEvent(note->event)) note->event = NULL;
    }
    acquire_lock(&profile_lock);
    int is_kept = note->event && observe(&is_profiling);
    if (is_kept) {
        note->timing.serial = noted_count++;
        *noted_end = note;
        noted_end = &note->next;
    }
    release_lock(&profile_lock);
    if (!is_kept) discard_note(note);
}

static const char *name_of(cl_kernel kernel) {
    size_t size = 0;
    if (kernel_title) return kernel_title;
    char *text = clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size)
                     ? NULL
                     : calloc(1, size + 1);
    if (!text) return "?";
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, text, NULL);
    const char *name = pyocl_intern(text);
    free(text);
    return name;
}

static size_t volume(const size_t *region) {
    return region ? region[0] * region[1] * region[2] : 0;
}

static size_t image_bytes(cl_mem image, const size_t *region) {
    size_t pixel = 0;
    clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel, &pixel, NULL);
    return pixel * volume(region);
}

/* A measured function has the signature of the trampoline that it replaces, and calls that. */
#define BEGIN_MEASURING(name, is_kernel, nbytes)                                                  \
    measurement measure = {NULL, NULL, event, command_queue, num_events_in_wait_list,             \
                           event_wait_list, event};                                               \
    begin_measurement(&measure, name, is_kernel, nbytes);                                         \
    num_events_in_wait_list = measure.count, event_wait_list = measure.events;                    \
    command_queue = measure.queue, event = measure.event
#define MEASURED(function, name, is_kernel, nbytes)                                               \
    static cl_int measured_##function PARAMETERS_clEnqueue##function {                            \
        BEGIN_MEASURING(name, is_kernel, nbytes);                                                 \
        cl_int status = clEnqueue##function ARGUMENTS_clEnqueue##function;                        \
        end_measurement(&measure, status);                                                        \
        return status;                                                                            \
    }
#define MEASURED_MAP(function, name, nbytes)                                                      \
    static void *measured_##function PARAMETERS_clEnqueue##function {                             \
        cl_int status = CL_SUCCESS, *error = errcode_ret;                                         \
        errcode_ret = &status;                                                                    \
        BEGIN_MEASURING(name, 0, nbytes);                                                         \
        void *mapped = clEnqueue##function ARGUMENTS_clEnqueue##function;                         \
        end_measurement(&measure, status);                                                        \
        if (error) *error = status;                                                               \
        return mapped;                                                                            \
    }
#include "measured.h"
#undef MEASURED
#undef MEASURED_MAP

/* Returns the serial number that the next command will get. */
static uint64_t pyocl_set_profiling(int is_on) {
    /* A forked child may have inherited the lock in its held state, and has no other thread. */
    int locks = !observe(&frozen);
    if (locks) acquire_lock(&profile_lock);
#define MEASURED_MAP(function, ...) \
    measured_functions[SLOT_clEnqueue##function] = (void *)measured_##function;
#define MEASURED MEASURED_MAP
    if (!measured_functions[SLOT_clEnqueueNDRangeKernel]) {
#include "measured.h"
    }
    publish(&is_profiling, (uint64_t)is_on);
    uint64_t next = noted_count;
    if (locks) release_lock(&profile_lock);
    return next;
}

static void read_times(noted_command *note) {
    cl_profiling_info points[] = {CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START,
                                  CL_PROFILING_COMMAND_END};
    cl_ulong times[3];
    for (int i = 0; i < 3; i++)
        if (clGetEventProfilingInfo(note->event, points[i], sizeof *times, &times[i], NULL)) return;
    /* It was skipped, or the driver has no clock and counts up from 0. */
    if (!times[0] || !times[1] || times[2] < times[1]) return;
    note->timing.queued = (int64_t)times[0];
    note->timing.started = (int64_t)times[1];
    note->timing.ended = (int64_t)times[2];
}

static noted_command *take_notes(void) {
    acquire_lock(&profile_lock);
    noted_command *notes = first_noted;
    first_noted = NULL;
    noted_end = &first_noted;
    release_lock(&profile_lock);
    return notes;
}

static void pyocl_forget_commands(void) {
    for (noted_command *note = take_notes(), *next; note; note = next) {
        next = note->next;
        discard_note(note);
    }
}

/* For one thread at a time. Takes at most `room` commands that have ended, and returns how many.
 * Of those from serial `first` to before `last`, it shows the others too, without times. */
static size_t pyocl_collect(pyocl_timing *timings, size_t room, uint64_t first, uint64_t last) {
    noted_command *notes = take_notes(), **link = &notes;
    size_t count = 0;
    while (*link) {
        noted_command *note = *link;
        cl_int status = count < room ? status_of(note->event) : CL_QUEUED;
        int is_due = count < room && first <= note->timing.serial && note->timing.serial < last;
        if (status == CL_COMPLETE) read_times(note);
        note->timing.has_ended = status <= CL_COMPLETE;
        if (note->timing.has_ended || is_due) timings[count++] = note->timing;
        if (note->timing.has_ended) {
            *link = note->next;
            discard_note(note);
        } else {
            link = &note->next;
        }
    }
    acquire_lock(&profile_lock);
    if (notes) {
        if (!(*link = first_noted)) noted_end = link;
        first_noted = notes;
    }
    release_lock(&profile_lock);
    return count;
}
