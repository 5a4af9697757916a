/* Waiting in slices, so that Python can answer Ctrl-C and timeouts between them.
 *
 * The driver's own waits cannot be interrupted, and its callbacks are slow and are not always
 * fired for a failed command. So this polls: eagerly at first, then between naps that are a small
 * share of the time already spent.
 *
 * Some drivers do their work on the thread that waits for it. For those, a stand-in thread makes
 * the driver's wait, and wakes the caller. */

#define SPIN_SECONDS 1e-3
#define NAP_SHARE (1.0 / 64)
#define LONGEST_NAP 2e-3
/* Most launches that are waited for at once are over by then, and spare the two thread switches. */
#define SPIN_BEFORE_STAND_IN 30e-6

typedef struct errand {
    struct errand *next;
    cl_event event;
} errand;

static pyocl_lock errands_lock = LOCK_INITIALIZER;
static pyocl_signal errand_posted = SIGNAL_INITIALIZER, errand_ended = SIGNAL_INITIALIZER;
static errand *errands;
static int spare_stand_ins;
static uint64_t ended_errands;
static THREAD_LOCAL int last_wait_was_long;

/* The life of a stand-in. Python starts the thread, after pyocl_hire_stand_in() has said to. */
static void pyocl_stand_in(void) {
    acquire(&errands_lock);
    for (;;) {
        while (!errands) await_signal(&errand_posted, &errands_lock, 3600);
        errand *taken = errands;
        errands = taken->next;
        relinquish(&errands_lock);
        clWaitForEvents(1, &taken->event);
        increment(&ended_errands);
        acquire(&errands_lock);
        spare_stand_ins++;
        relinquish(&errands_lock);
        wake_all(&errand_ended);
        clReleaseEvent(taken->event);
        free(taken);
        acquire(&errands_lock);
    }
}

/* Returns whether every stand-in is busy, in which case the caller must start another. */
static int pyocl_hire_stand_in(void) {
    acquire(&errands_lock);
    int is_needed = spare_stand_ins < 0;
    spare_stand_ins += is_needed;
    relinquish(&errands_lock);
    return is_needed;
}

/* Returns whether a stand-in is free for it. */
static int post_errand(cl_event event) {
    errand *posted = malloc(sizeof *posted);
    if (!posted || clRetainEvent(event)) {
        free(posted);
        return 1;
    }
    posted->event = event;
    acquire(&errands_lock);
    posted->next = errands;
    errands = posted;
    int is_served = --spare_stand_ins >= 0;
    relinquish(&errands_lock);
    wake(&errand_posted);
    return is_served;
}

static void await_errand(uint64_t ended_before, double seconds) {
    acquire(&errands_lock);
    if (observe(&ended_errands) == ended_before)
        await_signal(&errand_ended, &errands_lock, seconds);
    relinquish(&errands_lock);
}

/* Waits at most `limit` seconds, having `waited` before; the first slice flushes `queue`.
 * Returns CL_COMPLETE, PYOCL_PENDING, the command's negative status, or the status of a failed
 * call less PYOCL_CALL_FAILED. */
static int64_t watch(cl_event event, uintptr_t queue, int style, double waited, double limit) {
    cl_int outcome, status = CL_SUCCESS;
    if (queue && style == PYOCL_IN_DRIVER) clWaitForEvents(1, &event); /* the loop sees a failure */
    else if (queue && !waited) status = clFlush((cl_command_queue)queue);
    int has_stand_in = style == PYOCL_BY_STAND_IN && waited;
    double start = now(), spent = 0;
    while (!status) {
        uint64_t ended_before = observe(&ended_errands);
        status = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome,
                                NULL);
        if (status) break;
        if (outcome < 0) return outcome;
        if (outcome == CL_COMPLETE) {
            if (spent) last_wait_was_long = waited + spent > 2 * SPIN_BEFORE_STAND_IN;
            return CL_COMPLETE;
        }
        if ((spent = now() - start) >= limit) return PYOCL_PENDING;
        double pause = (waited + spent) * NAP_SHARE;
        if (has_stand_in) {
            await_errand(ended_before, limit - spent);
        } else if (style == PYOCL_BY_STAND_IN &&
                   (last_wait_was_long || spent > SPIN_BEFORE_STAND_IN)) {
            has_stand_in = 1;
            /* The driver lends a waiting thread only to the queue that it waits for. */
            cl_event on_twin = mark_twin(queue);
            int is_served = !on_twin || post_errand(on_twin);
            if (on_twin) drop_event(on_twin);
            if (!(post_errand(event) && is_served)) return PYOCL_PENDING;
        } else if (waited + spent < SPIN_SECONDS) {
            yield_core();
        } else {
            nap(pause < LONGEST_NAP ? pause : LONGEST_NAP);
        }
    }
    return status - PYOCL_CALL_FAILED;
}

static int64_t outcome_of(cl_int status) { return status ? status - PYOCL_CALL_FAILED : 0; }

/* Seeing the status is not a synchronisation point. The driver's wait is, and returns at once. */
static int64_t pyocl_wait(uintptr_t address, uintptr_t queue, int style, double waited,
                          double limit) {
    cl_event event = (cl_event)address;
    int64_t outcome = watch(event, queue, style, waited, limit);
    if (outcome) return outcome;
    /* One driver calls a cancelled command complete, and only this tells the truth. */
    cl_int status = clWaitForEvents(1, &event);
    return status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? status : outcome_of(status);
}

/* The first slice of a wait for a whole queue. `last` is the event of the command that brought the
 * count of commands to `ticket`, and spares a marker if that is still the count. */
static int64_t pyocl_finish(uintptr_t queue, int style, double limit, uint64_t ticket,
                            uintptr_t last) {
    cl_event marker = NULL;
    if (!last || ticket != observe(&enqueue_count)) {
        ticket = observe(&enqueue_count) + 1;
        cl_int status = clEnqueueMarkerWithWaitList((cl_command_queue)queue, 0, NULL, &marker);
        if (status) return outcome_of(status);
    }
    cl_event event = marker ? marker : (cl_event)last;
    int64_t outcome = watch(event, queue, style, 0, limit);
    /* Either call synchronises. clFinish also has the driver print what kernels printed, and covers
     * other libraries' commands, but it would wait for any that another thread has added. */
    if (!outcome)
        outcome = outcome_of(ticket == observe(&enqueue_count) ? clFinish((cl_command_queue)queue)
                                                               : clWaitForEvents(1, &event));
    if (marker) drop_event(marker);
    return outcome;
}
