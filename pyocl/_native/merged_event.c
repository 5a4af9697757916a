/* A user event that is set once several events have all ended. The driver's own threads set it, so
 * that no command waits for Python. */

typedef struct {
    cl_event joined;
    uint64_t unended, failures;
    int passes_failure_on;
} junction;

static void reach_junction(cl_event event, cl_int status, void *data) {
    junction *reached = data;
    if (status < 0) increment(&reached->failures);
    if (decrement(&reached->unended)) return;
    int fails = reached->passes_failure_on && observe(&reached->failures);
    clSetUserEventStatus(reached->joined,
                         fails ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_COMPLETE);
    clReleaseEvent(reached->joined);
    free(reached);
}

static cl_int pyocl_join(cl_event joined, cl_uint count, const cl_event *events,
                         int passes_failure_on) {
    junction *made = malloc(sizeof *made);
    cl_int status = made ? clRetainEvent(joined) : CL_OUT_OF_HOST_MEMORY;
    if (status) {
        free(made);
        return status;
    }
    *made = (junction){joined, 1, 0, passes_failure_on};
    for (cl_uint i = 0; i < count && !status; i++) {
        increment(&made->unended);
        status = clSetEventCallback(events[i], CL_COMPLETE, reach_junction, made);
        if (status) decrement(&made->unended);
    }
    reach_junction(NULL, status, made);
    return status;
}
