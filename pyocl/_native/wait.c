/* Waiting in slices, so that Python can answer Ctrl-C and timeouts between them.
 *
 * The driver's own waits cannot be interrupted, and its callbacks are slow and are not always
 * fired for a failed command. So this polls: eagerly at first, then between naps that are a small
 * share of the time already spent. */

#define SPIN_SECONDS 1e-3
#define NAP_SHARE (1.0 / 64)
#define LONGEST_NAP 2e-3

/* Waits at most `limit` seconds, having `waited` before. Returns an OpenCL status; `outcome` is
 * then CL_COMPLETE, the command's own negative status, or PYOCL_PENDING. */
static cl_int pyocl_wait(uintptr_t address, uintptr_t queue, double waited, double limit,
                         cl_int *outcome) {
    cl_event event = (cl_event)address;
    cl_int status = queue ? clFlush((cl_command_queue)queue) : CL_SUCCESS;
    for (double start = now(); !status;) {
        status = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof *outcome, outcome,
                                NULL);
        if (status || *outcome < 0) break;
        /* Seeing the status is not a synchronisation point, but this is, and returns at once. */
        if (*outcome == CL_COMPLETE) return clWaitForEvents(1, &event);
        *outcome = PYOCL_PENDING;
        double spent = now() - start, pause = (waited + spent) * NAP_SHARE;
        if (spent >= limit) break;
        if (waited + spent < SPIN_SECONDS)
            yield_core();
        else
            nap(pause < LONGEST_NAP ? pause : LONGEST_NAP);
    }
    return status;
}
