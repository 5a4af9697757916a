/* A user event that is set once several events have all ended. The driver's own threads set it, so
 * that no command waits for Python. */

typedef struct {
    cl_event joined;
    uint64_t unended, failures;
    int passes_failure_on;
} merged_event;

static void note_ended(cl_event event, cl_int status, void *data) {
    merged_event *merged = data;
    if (status < 0) increment(&merged->failures);
    if (decrement(&merged->unended)) return;
    int fails = merged->passes_failure_on && observe(&merged->failures);
    clSetUserEventStatus(merged->joined,
                         fails ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_COMPLETE);
    clReleaseEvent(merged->joined);
    free(merged);
}

static cl_int pyocl_join(cl_event joined, cl_uint count, const cl_event *events,
                         int passes_failure_on) {
    merged_event *made = malloc(sizeof *made);
    cl_int status = made ? clRetainEvent(joined) : CL_OUT_OF_HOST_MEMORY;
    if (status) {
        free(made);
        return status;
    }
    *made = (merged_event){joined, 1, 0, passes_failure_on};
    for (cl_uint i = 0; i < count && !status; i++) {
        increment(&made->unended);
        status = clSetEventCallback(events[i], CL_COMPLETE, note_ended, made);
        if (status) decrement(&made->unended);
    }
    note_ended(NULL, status, made);
    return status;
}
