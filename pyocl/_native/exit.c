/* The end of the process: no driver thread may enter Python, and no driver may hold the exit up. */
#include <stdio.h>

static uint64_t is_leaving, natives_begun, natives_ended;

static void pyocl_run_native(void *block) {
    increment(&natives_begun);
    if (!observe(&is_leaving)) pyocl_enter_native(block);
    increment(&natives_ended);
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
    for (double start = now(); observe(&natives_ended) < observe(&natives_begun); nap(1e-3))
        if (now() - start > 1) break;
#ifdef __GLIBC__
    if (is_busy) on_exit(skip_destructors, NULL);
#endif
}
