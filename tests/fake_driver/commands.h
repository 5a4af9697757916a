/* Queues and events. A command runs when its queue is next flushed, and not before, so that memory
 * which was let go too early is really used afterwards. */

#define WAIT_LIST cl_uint count, const cl_event *events, cl_event *event
#define AFTER count, events, event

static object *pending;

cl_command_queue fake_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                         const cl_queue_properties *properties,
                                                         cl_int *status) {
    object *queue = new_object(context, status);
    queue->device = live(device);
    queue->flags = properties && properties[0] ? properties[1] : 0;
    return (cl_command_queue)queue;
}

cl_int fake_clGetCommandQueueInfo(cl_command_queue queue, QUERY) {
    if (name == CL_QUEUE_CONTEXT) VALUE(void *, live(queue)->context);
    if (name == CL_QUEUE_DEVICE) VALUE(void *, live(queue)->device);
    if (name == CL_QUEUE_PROPERTIES) VALUE(cl_bitfield, live(queue)->flags);
    return CL_INVALID_VALUE;
}

/* The event stands for the command. Its parent is the queue; it holds what the command uses. */
static object *enqueue(cl_command_queue queue, const void *first, const void *second, WAIT_LIST) {
    object *command = new_object(NULL, NULL), **last = &pending;
    command->parent = hold(command, queue);
    command->context = command->parent->context;
    live(command->parent->device);
    command->type = CL_COMMAND_MARKER;
    command->status = CL_QUEUED;
    command->holders++;
    hold(command, first);
    hold(command, second);
    for (cl_uint i = 0; i < count; i++) hold(command, events[i]);
    while (*last) last = &(*last)->next;
    *last = command;
    fake_commands++;
    if (event) *event = (cl_event)command;
    else release(command);
    return command;
}

static cl_int moving(object *command, void *target, const void *source, size_t size) {
    command->bytes = target, command->source = source, command->size = size;
    return CL_SUCCESS;
}

static void end_event(object *event, int status) {
    event->status = status;
    for (callback *each = event->listeners; each; each = each->next)
        ((void (*)(void *, cl_int, void *))each->function)(event, status, each->user_data);
}

/* Positive while the command must wait, and negative if it is behind a failure. */
static int outlook(object *command) {
    int status = CL_COMPLETE;
    for (object *earlier = pending; earlier != command; earlier = earlier->next)
        if (earlier->parent == command->parent) return CL_QUEUED;
    for (object **held = command->held; *held; held++) {
        if ((*held)->status > 0) return CL_QUEUED;
        if ((*held)->status < 0) status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return status;
}

static void run_commands(void) {
    for (object **link = &pending, *command; (command = *link);) {
        int status = command->status == CL_SUBMITTED ? outlook(command) : CL_QUEUED;
        if (status > 0) {
            link = &command->next;
            continue;
        }
        *link = command->next;
        if (!status && command->size) memcpy(command->bytes, command->source, command->size);
        end_event(command, status);
        command->parent->holders++; /* an event keeps its queue to the end */
        let_go(command);
        command->held[0] = command->parent;
        command->holders--;
        destroy_if_unused(command);
        fake_commands--;
    }
}

/* For a test to call: the device gets round to everything, as a real one may at any time. */
void fake_run_everything(void) {
    pthread_mutex_lock(&lock);
    for (object *command = pending; command; command = command->next) command->status = CL_SUBMITTED;
    run_commands();
    pthread_mutex_unlock(&lock);
}

cl_int fake_clFlush(cl_command_queue queue) {
    if (fake_is_reset) return CL_SUCCESS;
    for (object *command = pending; command; command = command->next)
        if (command->parent == live(queue)) command->status = CL_SUBMITTED;
    run_commands();
    return CL_SUCCESS;
}

cl_int fake_clWaitForEvents(cl_uint count, const cl_event *events) {
    object *event = live(events[0]);
    if (event->parent) fake_clFlush((cl_command_queue)event->parent);
    if (fake_is_reset && event->status > 0) end_event(event, CL_OUT_OF_RESOURCES);
    require(event->status <= 0, "a wait that nothing could interrupt");
    return event->status ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
}

cl_event fake_clCreateUserEvent(cl_context context, cl_int *status) {
    object *event = new_object(context, status);
    event->type = CL_COMMAND_USER;
    event->status = CL_SUBMITTED;
    return (cl_event)event;
}

cl_int fake_clSetUserEventStatus(cl_event event, cl_int status) {
    require(live(event)->status > 0, "an event set twice");
    end_event(live(event), status);
    run_commands();
    return CL_SUCCESS;
}

cl_int fake_clSetEventCallback(cl_event event, cl_int when,
                               void (*notify)(cl_event, cl_int, void *), void *user_data) {
    if (live(event)->status > 0) return add_callback(&live(event)->listeners, notify, user_data);
    notify(event, live(event)->status, user_data);
    return CL_SUCCESS;
}

cl_int fake_clGetEventInfo(cl_event event, QUERY) {
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS) VALUE(cl_int, live(event)->status);
    if (name == CL_EVENT_COMMAND_TYPE) VALUE(cl_uint, live(event)->type);
    if (name == CL_EVENT_COMMAND_QUEUE) VALUE(void *, live(event)->parent);
    if (name == CL_EVENT_CONTEXT) VALUE(void *, live(event)->context);
    return CL_INVALID_VALUE;
}

cl_int fake_clGetEventProfilingInfo(cl_event event, QUERY) { VALUE(cl_ulong, name); }

cl_int fake_clEnqueueMarkerWithWaitList(cl_command_queue queue, WAIT_LIST) {
    enqueue(queue, NULL, NULL, AFTER);
    return CL_SUCCESS;
}

cl_int fake_clEnqueueBarrierWithWaitList(cl_command_queue queue, WAIT_LIST) {
    return fake_clEnqueueMarkerWithWaitList(queue, AFTER);
}

cl_int fake_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                   const size_t *offset, const size_t *global, const size_t *local,
                                   WAIT_LIST) {
    object *command = enqueue(queue, kernel, NULL, AFTER);
    for (cl_uint i = 0; i < live(kernel)->signature->count; i++)
        hold(command, live(kernel)->arguments[i]);
    return CL_SUCCESS;
}
