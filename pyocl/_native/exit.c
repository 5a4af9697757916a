/* The end of the process: no driver thread may enter Python, and no driver may hold the exit up. */
#include <stdio.h>

static uint64_t is_leaving, natives_begun, natives_ended;

static void pyocl_run_native(void *block) {
    increment(&natives_begun);
    if (!observe(&is_leaving)) pyocl_enter_native(block);
    increment(&natives_ended);
}

static uint64_t busy_dropped_queues;

static void note_drained(cl_event marker, cl_int status, void *unused) {
    decrement(&busy_dropped_queues);
}

/* Counts a queue as busy until its commands so far have ended, or for good if a call fails. Keeping
 * the marker would keep the queue and its context alive, so the driver calls back instead. */
static void note_dropped_queue(uintptr_t queue) {
    cl_event marker;
    increment(&busy_dropped_queues);
    if (clEnqueueMarkerWithWaitList((cl_command_queue)queue, 0, NULL, &marker)) return;
    clSetEventCallback(marker, CL_COMPLETE, note_drained, NULL);
    drop_event(marker);
}

/* Waits at most `seconds` for them, and returns how many are left. */
static uint64_t pyocl_busy_dropped_queues(double seconds) {
    for (double start = now(); observe(&busy_dropped_queues) && now() - start < seconds;)
        sleep_for(1e-3);
    return observe(&busy_dropped_queues);
}

#ifdef __GLIBC__
#include <unistd.h>

/* A driver's destructors would wait for the running kernel, or free the code under it. This is
 * registered last, so it runs before them, and after Python has shut down. */
static void skip_destructors(int status, void *unused) {
    fflush(NULL);
    _exit(status);
}
#endif

static void pyocl_leave(int is_busy) {
    increment(&is_leaving);
    for (double start = now(); observe(&natives_ended) < observe(&natives_begun); sleep_for(1e-3))
        if (now() - start > 1) break;
#ifdef __GLIBC__
    if (is_busy) on_exit(skip_destructors, NULL);
#endif
}
