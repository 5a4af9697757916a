/* Recorded commands: enqueued in a loop, or written into a driver's command buffer. */

static intptr_t replay_step(cl_command_queue queue, const pyocl_step *step, cl_uint count,
                            const cl_event *events, cl_event *event) {
    if (step->packed) return launch(step->packed, count, events, event);
    if (step->source)
        return clEnqueueCopyBuffer(queue, step->source, step->target, step->source_offset,
                                   step->target_offset, step->nbytes, count, events, event);
    return clEnqueueFillBuffer(queue, step->target, step->pattern, step->pattern_size,
                               step->target_offset, step->nbytes, count, events, event);
}

/* The queue is in order, so the first step waits for `events` and the last gives the event. */
static intptr_t pyocl_replay(cl_command_queue queue, size_t step_count, const pyocl_step *steps,
                             cl_uint count, const cl_event *events) {
    cl_event event = NULL;
    if (!step_count) {
        cl_int status = clEnqueueMarkerWithWaitList(queue, count, events, &event);
        if (status) return status;
    }
    for (size_t i = 0; i < step_count; i++) {
        int is_last = i + 1 == step_count, has_event = is_last || observe(&keeps_events);
        intptr_t status = replay_step(queue, &steps[i], i ? 0 : count, i ? NULL : events,
                                      has_event ? &event : NULL);
        if (status) return status;
        if (has_event && !is_last) drop_event(event);
    }
    return (intptr_t)event;
}

static intptr_t pyocl_record_launch(void *function, void *commands, const char *packed,
                                    cl_sync_point_khr *after, cl_sync_point_khr *point) {
    launch_header header;
    memcpy(&header, packed, sizeof header);
    acquire_lock(&header.plan->lock);
    intptr_t status = set_arguments(header.plan, packed);
    if (!status)
        status = ((clCommandNDRangeKernelKHR_fn)function)(
            commands, NULL, NULL, header.plan->kernel, (cl_uint)header.range.dimensions,
            unless_zero(header.range.offset), header.range.global, unless_zero(header.range.local),
            after != NULL, after, point, NULL);
    release_lock(&header.plan->lock);
    return status;
}
