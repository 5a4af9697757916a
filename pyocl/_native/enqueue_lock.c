/* Holding other threads' commands back for a moment: so that a device that is idle stays so, or
 * while a driver cancels commands. */

static uint64_t held_until_ns, enqueues_in_progress;
static THREAD_LOCAL int is_holder;
/* Queues that share a counter only seem to have more commands. */
static uint64_t command_counts[1 << 14];

static uint64_t *counter_of(uintptr_t queue) {
    return &command_counts[queue * 0x9E3779B97F4A7C15u >> 50];
}

/* This changes whenever a thread other than the holder has enqueued a command on the queue. */
static uint64_t pyocl_command_count(uintptr_t queue) { return observe(counter_of(queue)); }

static uint64_t now_ns(void) { return (uint64_t)(now() * 1e9); }

static int is_held(void) {
    uint64_t until = observe(&held_until_ns);
    return until && !is_holder && now_ns() < until;
}

static void begin_enqueue(void) {
    /* Counting comes before looking, and the holder does the reverse, so one sees the other. */
    for (;;) {
        increment(&enqueues_in_progress);
        if (!is_held()) return;
        decrement(&enqueues_in_progress);
        while (is_held()) yield_core();
    }
}

static void end_enqueue(const void *queue) {
    if (!is_holder) increment(counter_of((uintptr_t)queue));
    decrement(&enqueues_in_progress);
}

/* For one thread at a time. The hold lapses after `seconds`, so it cannot deadlock. Returns whether the
 * enqueues that had begun ended within `patience`. */
static int pyocl_hold_enqueues(double seconds, double patience) {
    double start = now();
    is_holder = 1;
    publish(&held_until_ns, (uint64_t)((start + seconds) * 1e9));
    while (observe(&enqueues_in_progress)) {
        if (now() - start > patience) return 0;
        yield_core();
    }
    return 1;
}

static void pyocl_admit_enqueues(void) { publish(&held_until_ns, 0); }

/* The same for a thread that goes on to enqueue commands like any other. */
static void pyocl_end_hold(void) {
    is_holder = 0;
    pyocl_admit_enqueues();
}
