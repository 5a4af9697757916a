/* Waiting in slices, so that Python can answer Ctrl-C and timeouts between them.
 *
 * The driver's own waits cannot be interrupted, and its callbacks are slow and are not always
 * fired for a failed command. So this polls: eagerly at first, then between sleeps that are a small
 * share of the time already spent.
 *
 * Some drivers do their work on the thread that waits for it. For those, a waiter thread makes
 * the driver's wait, and wakes the caller. On others only that wait notices a reset of the device,
 * so a waiter makes it now and then, for a command that is being polled. */

#define SPIN_SECONDS 1e-3
#define SLEEP_SHARE (1.0 / 64)
#define LONGEST_SLEEP 2e-3
/* Most launches that are waited for at once are over by then, and spare the two thread switches. */
#define SPIN_BEFORE_WAITER 30e-6
/* Seldom, because the driver's wait may spin. */
#define RESET_CHECK_SECONDS 1.0

typedef struct wait_request {
    struct wait_request *next;
    cl_event event;
    int checks_for_reset;
} wait_request;

static pyocl_lock requests_lock = LOCK_INITIALIZER;
static pyocl_signal request_posted = SIGNAL_INITIALIZER, request_ended = SIGNAL_INITIALIZER;
static wait_request *requests;
static int idle_waiters;
static uint64_t ended_requests;
static int is_checking_for_reset;
static double next_reset_check;
static THREAD_LOCAL int last_wait_was_long;

/* What a waiter thread runs. Python starts the thread, after pyocl_needs_waiter() has said to. */
static void pyocl_run_waiter(void) {
    acquire_lock(&requests_lock);
    for (;;) {
        while (!requests) await_signal(&request_posted, &requests_lock, 3600);
        wait_request *taken = requests;
        requests = taken->next;
        release_lock(&requests_lock);
        cl_int status = clWaitForEvents(1, &taken->event);
        increment(&ended_requests);
        acquire_lock(&requests_lock);
        if (taken->checks_for_reset) {
            is_checking_for_reset = 0;
            /* After a reset, each of the other commands needs a wait of its own. */
            next_reset_check = status ? 0 : now() + RESET_CHECK_SECONDS;
        }
        idle_waiters++;
        release_lock(&requests_lock);
        wake_all(&request_ended);
        clReleaseEvent(taken->event);
        free(taken);
        acquire_lock(&requests_lock);
    }
}

/* Returns whether every waiter is busy, in which case the caller must start another. */
static int pyocl_needs_waiter(void) {
    acquire_lock(&requests_lock);
    int is_needed = idle_waiters < 0;
    idle_waiters += is_needed;
    release_lock(&requests_lock);
    return is_needed;
}

/* Returns whether a waiter is free for it. */
static int post_request(cl_event event, int checks_for_reset) {
    wait_request *posted = malloc(sizeof *posted);
    if (!posted || clRetainEvent(event)) {
        free(posted);
        return 1;
    }
    posted->event = event;
    posted->checks_for_reset = checks_for_reset;
    acquire_lock(&requests_lock);
    is_checking_for_reset |= checks_for_reset;
    posted->next = requests;
    requests = posted;
    int is_served = --idle_waiters >= 0;
    release_lock(&requests_lock);
    wake(&request_posted);
    return is_served;
}

static void check_for_reset(cl_event pending) {
    acquire_lock(&requests_lock);
    int is_due = !is_checking_for_reset && now() >= next_reset_check;
    if (is_due) next_reset_check = now() + RESET_CHECK_SECONDS;
    release_lock(&requests_lock);
    if (is_due) post_request(pending, 1);
}

static void await_request(uint64_t ended_before, double seconds) {
    acquire_lock(&requests_lock);
    if (observe(&ended_requests) == ended_before)
        await_signal(&request_ended, &requests_lock, seconds);
    release_lock(&requests_lock);
}

/* Waits at most `limit` seconds, having `waited` before; the first slice flushes `queue`.
 * Returns CL_COMPLETE, PYOCL_PENDING, the command's negative status, or the status of a failed
 * call less PYOCL_CALL_FAILED. */
static int64_t poll_event(cl_event event, uintptr_t queue, int style, double waited, double limit) {
    cl_int outcome, status = CL_SUCCESS;
    if (queue && style == PYOCL_IN_DRIVER) clWaitForEvents(1, &event); /* the loop sees a failure */
    else if (queue && !waited) status = clFlush((cl_command_queue)queue);
    int has_waiter = style == PYOCL_BY_WAITER && waited;
    double start = now(), spent = 0;
    while (!status) {
        uint64_t ended_before = observe(&ended_requests);
        status = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome,
                                NULL);
        if (status) break;
        if (outcome < 0) return outcome;
        if (outcome == CL_COMPLETE) {
            if (spent) last_wait_was_long = waited + spent > 2 * SPIN_BEFORE_WAITER;
            return CL_COMPLETE;
        }
        if ((spent = now() - start) >= limit) {
            /* Without a queue it may be a user event, which could keep the waiter for ever. */
            if (queue && pyocl_traits_of(queue) & PYOCL_HIDES_RESETS) check_for_reset(event);
            return PYOCL_PENDING;
        }
        double pause = (waited + spent) * SLEEP_SHARE;
        if (has_waiter) {
            await_request(ended_before, limit - spent);
        } else if (style == PYOCL_BY_WAITER &&
                   (last_wait_was_long || spent > SPIN_BEFORE_WAITER)) {
            has_waiter = 1;
            /* The driver lends a waiting thread only to the queue that it waits for. */
            cl_event timed = mark_timing_queue(queue);
            int is_served = !timed || post_request(timed, 0);
            if (timed) drop_event(timed);
            if (!(post_request(event, 0) && is_served)) return PYOCL_PENDING;
        } else if (waited + spent < SPIN_SECONDS) {
            yield_core();
        } else {
            sleep_for(pause < LONGEST_SLEEP ? pause : LONGEST_SLEEP);
        }
    }
    return status - PYOCL_CALL_FAILED;
}

static int64_t outcome_of(cl_int status) { return status ? status - PYOCL_CALL_FAILED : 0; }

/* Seeing the status is not a synchronisation point. The driver's wait is, and returns at once. */
static int64_t pyocl_wait(uintptr_t address, uintptr_t queue, int style, double waited,
                          double limit) {
    cl_event event = (cl_event)address;
    int64_t outcome = poll_event(event, queue, style, waited, limit);
    if (outcome) return outcome;
    /* One driver calls a cancelled command complete, and only this tells the truth. */
    cl_int status = clWaitForEvents(1, &event);
    return status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? status : outcome_of(status);
}

/* The first slice of a wait for a whole queue. `last` is the event of the command that brought the
 * count of commands to `count_at`, and spares a marker if that is still the count.
 *
 * This avoids clFinish, which would also wait for a command that another thread adds just then.
 * That may be behind a user event, and Rusticl blocks all other calls on the queue meanwhile. */
static int64_t pyocl_finish(uintptr_t queue, int style, double limit, uint64_t count_at,
                            uintptr_t last) {
    cl_event marker = NULL;
    if (!last || count_at != observe(&enqueue_count)) {
        cl_int status = clEnqueueMarkerWithWaitList((cl_command_queue)queue, 0, NULL, &marker);
        if (status) return outcome_of(status);
    }
    cl_event event = marker ? marker : (cl_event)last;
    int64_t outcome = poll_event(event, queue, style, 0, limit);
    if (!outcome) outcome = outcome_of(clWaitForEvents(1, &event));
    if (marker) drop_event(marker);
    return outcome;
}
