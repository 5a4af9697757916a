/* Transfers of a few bytes, for which an Event in Python would cost more than the command. */

/* Enqueues a read or a write, and makes the first slice of the wait for it.
 * Returns what pyocl_wait() does, or PYOCL_NOT_ENQUEUED. */
static int64_t pyocl_transfer(uintptr_t queue, int style, double limit, int writes, uintptr_t buffer,
                              size_t offset, size_t nbytes, void *host) {
    cl_command_queue on = (cl_command_queue)queue;
    cl_event event;
    if (writes ? clEnqueueWriteBuffer(on, (cl_mem)buffer, 0, offset, nbytes, host, 0, NULL, &event)
               : clEnqueueReadBuffer(on, (cl_mem)buffer, 0, offset, nbytes, host, 0, NULL, &event))
        return PYOCL_NOT_ENQUEUED;
    int64_t outcome = pyocl_wait((uintptr_t)event, queue, style, 0, limit);
    drop_event(event);
    return outcome;
}

static void free_written(cl_event event, cl_int status, void *copy) { free(copy); }

/* Enqueues a write from a copy of `host`, and returns whether it has. */
static int pyocl_write_copy(uintptr_t queue, uintptr_t buffer, size_t offset, size_t nbytes,
                            void *host) {
    void *copy = malloc(nbytes);
    cl_event event;
    if (!copy || clEnqueueWriteBuffer((cl_command_queue)queue, (cl_mem)buffer, 0, offset, nbytes,
                                      memcpy(copy, host, nbytes), 0, NULL, &event)) {
        free(copy);
        return 0;
    }
    if (clSetEventCallback(event, CL_COMPLETE, free_written, copy)) {
        clWaitForEvents(1, &event);
        free(copy);
    }
    drop_event(event);
    return 1;
}
