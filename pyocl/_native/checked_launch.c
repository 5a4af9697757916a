/* What calling a kernel runs: it checks and packs the common arguments, then launches.
 *
 * Whatever it does not recognise goes to the slow path in Python, which converts it or explains
 * the refusal. Written in Python, these checks alone cost as much as the driver's enqueue. */
#include <math.h>

#define MAX_FAST_ARGUMENTS 64
#define MAX_FAST_BYTES 1024

/* Positions in the tuples that kernels/launch.py hands over, and in an object's `_argument`. */
enum { EVENT_TYPE, CHOSEN_QUEUE, DEFAULT_QUEUE, SLOW_PATH };
enum { FALLBACK, FAILURE, KERNEL, PLAN, CONTEXT_ADDRESS, GEOMETRIES, ACCEPTED, POSITIONS };
enum { BOUND_HANDLES = KERNEL, BOUND_PACKED, BOUND_QUEUE };
enum { DTYPE, HOME, REFERENCE, NBYTES, SVM_ADDRESS };
#define item PyTuple_GetItem

#define NAMES(X) \
    X(global_size) X(local_size) X(offset) X(queue) X(wait_for) X(groups) X(items) X(group_size) \
    X(address) X(_argument) X(_count) X(_fresh) X(_place) X(_reference) X(_user_events) \
    X(ahead) X(_last) X(_view) X(block) X(contiguous) X(dtype) X(is_shared) X(itemsize) \
    X(read_only) X(is_read_only) X(size) X(stream) X(_is_container) X(add) X(buffer) X(plans) X(rank) \
    X(state)
static struct { NAMES(DECLARE) } name;
static PyObject *library;

/* The objects that a call holds, so that no other thread can free them under it. */
typedef struct {
    PyObject *objects[2 * MAX_FAST_ARGUMENTS + 16];
    int count;
} held_objects;

static PyObject *hold(held_objects *held, PyObject *object) {
    if (object) held->objects[held->count++] = object;
    return object;
}

static void release_held(held_objects *held) {
    while (held->count) Py_DECREF(held->objects[--held->count]);
}

/* An integer attribute, or 0 if it is missing or None. */
static size_t number_in(PyObject *object, PyObject *attribute) {
    PyObject *value = object ? PyObject_GetAttr(object, attribute) : NULL;
    size_t number = value ? PyLong_AsSize_t(value) : (size_t)-1;
    Py_XDECREF(value);
    return number == (size_t)-1 ? 0 : number;
}

static int is_one_of(PyObject *types, PyObject *value) {
    return PySet_Contains(types, (PyObject *)Py_TYPE(value)) == 1;
}

typedef struct {
    size_t queue, context, local_room;
    int is_interrupted;
    held_objects held;
} call_state;

static void store_integer(char *out, uint64_t number, size_t size) {
    union { int8_t of1; int16_t of2; int32_t of4; int64_t of8; } narrow;
    if (size == 1) narrow.of1 = (int8_t)number;
    else if (size == 2) narrow.of2 = (int16_t)number;
    else if (size == 4) narrow.of4 = (int32_t)number;
    else narrow.of8 = (int64_t)number;
    memcpy(out, &narrow, size);
}

static int pack_integer(pyocl_argument rule, PyObject *types, PyObject *value, char *out) {
    if (!is_one_of(types, value)) return 0;
    long long number = PyLong_AsLongLong(value), most = (long long)rule.limit;
    if (number == -1 && PyErr_Occurred()) return 0;
    if (number > most || number < (rule.check == PYOCL_SIGNED ? -most - 1 : 0)) return 0;
    store_integer(out, (uint64_t)number, rule.size);
    return 1;
}

static int pack_real(pyocl_argument rule, PyObject *types, PyObject *value, char *out) {
    if (!is_one_of(types, value)) return 0;
    double number = PyFloat_AsDouble(value);
    if (number == -1 && PyErr_Occurred()) return 0;
    float single = (float)number;
    memcpy(out, rule.size == sizeof single ? (void *)&single : (void *)&number, rule.size);
    return rule.size != sizeof single || !isinf(single) || isinf(number);
}

static int pack_converted(pyocl_argument rule, PyObject *convert, PyObject *value, char *out,
                          call_state *call) {
    PyObject *bytes = PyObject_CallFunctionObjArgs(convert, value, NULL);
    if (!bytes) { /* An error that does not come again was a signal handler's. */
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        Py_DecRef(PyObject_CallFunctionObjArgs(convert, value, NULL));
        call->is_interrupted = !PyErr_Occurred();
        PyErr_Restore(type, error, traceback);
    }
    int fits = bytes && PyBytes_Size(bytes) == (Py_ssize_t)rule.size;
    if (fits) memcpy(out, PyBytes_AsString(bytes), rule.size);
    Py_XDECREF(bytes);
    return fits;
}

static int pack_local(pyocl_argument rule, PyObject *types, PyObject *value, char *out,
                      call_state *call) {
    size_t count = is_one_of(types, value) ? number_in(value, name._count) : 0;
    if (!count || count > call->local_room / rule.step) return 0;
    size_t nbytes = count * rule.step;
    call->local_room -= nbytes;
    memcpy(out, &nbytes, sizeof nbytes);
    return 1;
}

/* Takes over `object`, which may be NULL, and returns its attribute or NULL. */
static PyObject *follow(PyObject *object, PyObject *attribute) {
    PyObject *value = object ? PyObject_GetAttr(object, attribute) : NULL;
    Py_XDECREF(object);
    return value;
}

/* An attribute's truth, or -1 after an error. */
static int truth_of(PyObject *object, PyObject *attribute) {
    PyObject *value = PyObject_GetAttr(object, attribute);
    int truth = value ? PyObject_IsTrue(value) : -1;
    Py_XDECREF(value);
    return truth;
}

static int store_pointer(pyocl_argument rule, packed_pointer pointer, size_t nbytes, char *out) {
    memcpy(out, &pointer, sizeof pointer);
    return pointer.address && nbytes <= rule.limit && nbytes % rule.step == 0;
}

/* An array that no launch has prepared needs no Python if it starts where its buffer does. */
static int pack_new_array(pyocl_argument rule, PyObject *dtypes, PyObject *array, char *out,
                          call_state *call) {
    PyObject *view = hold(&call->held, PyObject_GetAttr(array, name._view));
    if (!view || truth_of(view, name.contiguous) != 1 || truth_of(view, name.offset)) return 0;
    if (truth_of(view, name.is_read_only)) return 0;

    PyObject *block = PyObject_GetAttr(view, name.block);
    int is_plain = block && !truth_of(block, name.read_only) && !truth_of(block, name.is_shared);
    Py_XDECREF(block);
    if (!is_plain) return 0;

    PyObject *queue = follow(follow(PyObject_GetAttr(view, name.stream), name.queue), name._reference);
    int is_at_home = number_in(queue, name.address) == call->queue;
    Py_XDECREF(queue);
    if (!is_at_home) return 0;

    PyObject *dtype = PyObject_GetAttr(view, name.dtype);
    size_t itemsize = dtype && PySet_Contains(dtypes, dtype) == 1 ? number_in(dtype, name.itemsize) : 0;
    Py_XDECREF(dtype);
    if (!itemsize) return 0;
    packed_pointer pointer = {number_in(view, name.address), 0};
    return store_pointer(rule, pointer, itemsize * number_in(view, name.size), out);
}

static int pack_pointer(pyocl_argument rule, PyObject *dtypes, PyObject *value, char *out,
                        call_state *call) {
    PyObject *ready = hold(&call->held, PyObject_GetAttr(value, name._argument));
    if (!ready || !PyTuple_CheckExact(ready) || PyTuple_Size(ready) <= SVM_ADDRESS) return 0;
    if (item(ready, REFERENCE) == Py_None) return pack_new_array(rule, dtypes, value, out, call);
    PyObject *dtype = item(ready, DTYPE);
    size_t home = PyLong_AsSize_t(item(ready, HOME));
    if (home != (dtype == Py_None ? call->context : call->queue)) return 0;
    if (dtype != Py_None && PySet_Contains(dtypes, dtype) != 1) return 0;
    size_t address = number_in(item(ready, REFERENCE), name.address);
    if (!address) return 0;
    size_t svm = PyLong_AsSize_t(item(ready, SVM_ADDRESS)); /* a slice's is not its reference's */
    packed_pointer pointer = {svm ? svm : address, svm != 0};
    return store_pointer(rule, pointer, PyLong_AsSize_t(item(ready, NBYTES)), out);
}

static int pack_argument(pyocl_argument rule, PyObject *accepted, PyObject *value, char *packed,
                         call_state *call) {
    char *out = packed + rule.offset;
    switch (rule.check) {
    case PYOCL_SIGNED:
    case PYOCL_UNSIGNED: return pack_integer(rule, accepted, value, out);
    case PYOCL_REAL: return pack_real(rule, accepted, value, out);
    case PYOCL_CONVERTED: return pack_converted(rule, accepted, value, out, call);
    case PYOCL_LOCAL: return pack_local(rule, accepted, value, out, call);
    case PYOCL_POINTER: return pack_pointer(rule, accepted, value, out, call);
    default: return 0;
    }
}

static PyObject *current_queue(held_objects *held) {
    PyObject *queue = hold(held, PyObject_CallNoArgs(item(library, CHOSEN_QUEUE)));
    if (queue != Py_None) return queue;
    return hold(held, PySequence_GetItem(item(library, DEFAULT_QUEUE), 0));
}

/* Fills `packed` and returns the queue's reference, or NULL if the call is not a common one. */
static PyObject *pack_call(PyObject *setup, PyObject *arguments, PyObject *keywords, char *packed,
                           call_state *call, PyObject **queue) {
    if (PyList_Size(item(library, SLOW_PATH)) || !number_in(item(setup, KERNEL), name.address))
        return NULL;
    pyocl_plan *plan = PyLong_AsVoidPtr(item(setup, PLAN));
    size_t by_position = (size_t)PyTuple_Size(arguments), by_name = 0;
    if (plan->count > MAX_FAST_ARGUMENTS || plan->packed_size > MAX_FAST_BYTES) return NULL;

    PyObject *global = Py_None, *local = Py_None, *offset = Py_None, *groups = Py_None;
    PyObject *named[MAX_FAST_ARGUMENTS], *key, *value;
    *queue = Py_None;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &value);) {
        if (key == name.global_size) global = value;
        else if (key == name.local_size) local = value;
        else if (key == name.offset) offset = value;
        else if (key == name.queue) *queue = value;
        else if (key == name.wait_for) {
            if (!PyTuple_CheckExact(value) || PyTuple_Size(value)) return NULL;
        } else { /* A parameter named `groups` comes first, unless it has its value. */
            PyObject *found = PyDict_GetItem(item(setup, POSITIONS), key);
            size_t position = found ? PyLong_AsSize_t(found) : 0;
            if (found && position >= by_position) named[position] = value, by_name++;
            else if (key == name.groups) groups = value;
            else return NULL;
        }
    }
    if (by_position + by_name != plan->count) return NULL;

    held_objects *held = &call->held;
    if (*queue == Py_None && !(*queue = current_queue(held))) return NULL;
    PyObject *place = hold(held, PyObject_GetAttr(*queue, name._place));
    PyObject *reference = place ? hold(held, PyObject_GetAttr(*queue, name._reference)) : NULL;
    if (!(call->queue = number_in(reference, name.address))) return NULL;
    if (!before_foreign_command(call->queue)) call->is_interrupted = 1;
    /* Only the slow path computes what is still pending, as it is when a signal handler launches. */
    if (call->is_interrupted || has_pending(call->queue)) return NULL;
    PyObject *sizes = hold(held, PyTuple_Pack(5, global, local, offset, groups, place));
    PyObject *geometry = sizes ? PyDict_GetItemWithError(item(setup, GEOMETRIES), sizes) : NULL;
    if (!geometry) return NULL;

    launch_header header = {plan, (cl_command_queue)call->queue};
    memcpy(&header.range, PyBytes_AsString(item(geometry, 0)), sizeof header.range);
    memcpy(packed, &header, sizeof header);
    call->local_room = PyLong_AsSize_t(item(geometry, 1));
    call->context = PyLong_AsSize_t(item(setup, CONTEXT_ADDRESS));
    for (size_t i = 0; i < plan->count; i++)
        if (!pack_argument(plan->arguments[i], item(item(setup, ACCEPTED), i),
                           i < by_position ? item(arguments, i) : named[i], packed, call))
            return NULL;
    return reference;
}

static void release_capsule_event(PyObject *capsule) {
    cl_event event = PyCapsule_GetPointer(capsule, NULL);
    if (!Py_IsInitialized()) return;
    Py_BEGIN_ALLOW_THREADS
    drop_event(event);
    Py_END_ALLOW_THREADS
}

/* Most events are dropped unread. This one holds its handle in a capsule, and so runs no Python. */
static PyObject *new_event(cl_event handle, PyObject *queue, PyObject *queue_reference,
                           uint64_t count_at, held_objects *held) {
    PyObject *capsule = hold(held, PyCapsule_New(handle, NULL, release_capsule_event));
    PyObject *address = capsule ? hold(held, PyLong_FromVoidPtr(handle)) : NULL;
    PyObject *known = address ? hold(held, PyObject_GetAttr(queue, name._user_events)) : NULL;
    PyObject *ahead = known ? hold(held, PyObject_GetAttr(known, name.ahead)) : NULL;
    PyObject *fresh = ahead ? PyTuple_Pack(4, address, capsule, queue_reference, ahead) : NULL;
    PyTypeObject *type = (PyTypeObject *)item(library, EVENT_TYPE);
    PyObject *event = fresh ? PyType_GenericAlloc(type, 0) : NULL;
    if (event && PyObject_SetAttr(event, name._fresh, fresh)) Py_CLEAR(event);
    Py_XDECREF(fresh);
    /* `Queue.finish` waits for this instead of a marker, if nothing has been enqueued since. */
    PyObject *number = event ? hold(held, PyLong_FromSize_t(count_at)) : NULL;
    PyObject *last = number ? hold(held, PyTuple_Pack(3, number, address, capsule)) : NULL;
    if (event && (!last || PyObject_SetAttr(queue, name._last, last))) Py_CLEAR(event);
    return event;
}

static void raise_failure(PyObject *setup, intptr_t status, const char *packed, PyObject *queue) {
    PyObject *header = PyBytes_FromStringAndSize(packed, sizeof(launch_header));
    PyObject *error = PyObject_CallFunction(item(setup, FAILURE), "nNO", status, header, queue);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}

static PyObject *checked_launch(PyObject *setup, PyObject *arguments, PyObject *keywords) {
    union { char bytes[MAX_FAST_BYTES]; launch_header aligned; } packed;
    call_state call;
    call.held.count = call.is_interrupted = 0;
    PyObject *queue, *result = NULL;
    PyObject *reference = pack_call(setup, arguments, keywords, packed.bytes, &call, &queue);
    if (reference) {
        cl_event event = NULL;
        intptr_t status;
        /* An enqueue that another thread has begun may land after this one, so it must not count. */
        uint64_t count_at = observe(&ended_enqueue_count) + 1;
        Py_BEGIN_ALLOW_THREADS
        status = launch(packed.bytes, 0, NULL, &event);
        Py_END_ALLOW_THREADS
        if (status) raise_failure(setup, status, packed.bytes, queue);
        else result = new_event(event, queue, reference, count_at, &call.held);
    } else if (!PyErr_Occurred() ||
               (PyErr_ExceptionMatches(PyExc_Exception) && !call.is_interrupted)) {
        PyErr_Clear();
        result = PyObject_Call(item(setup, FALLBACK), arguments, keywords);
    }
    release_held(&call.held);
    return result;
}

static PyObject *bound_launch(PyObject *setup, PyObject *nothing) {
    held_objects held;
    held.count = 0;
    PyObject *handles = item(setup, BOUND_HANDLES), *result = NULL;
    Py_ssize_t count = PyTuple_Size(handles);
    int is_plain = count <= MAX_FAST_ARGUMENTS && !PyList_Size(item(library, SLOW_PATH));
    for (Py_ssize_t i = 0; is_plain && i < count; i++) {
        PyObject *reference = hold(&held, PyObject_GetAttr(item(handles, i), name._reference));
        is_plain = number_in(reference, name.address) != 0;
    }
    const char *packed = PyBytes_AsString(item(setup, BOUND_PACKED));
    if (is_plain && !before_foreign_command(queue_in(packed))) {
        result = NULL;
    } else if (is_plain && !has_pending(queue_in(packed))) {
        intptr_t status;
        Py_BEGIN_ALLOW_THREADS
        status = launch(packed, 0, NULL, NULL);
        Py_END_ALLOW_THREADS
        if (status) raise_failure(setup, status, packed, item(setup, BOUND_QUEUE));
        else Py_INCREF(result = Py_None);
    } else {
        PyErr_Clear();
        result = PyObject_CallNoArgs(item(setup, FALLBACK));
    }
    release_held(&held);
    return result;
}

#undef item
