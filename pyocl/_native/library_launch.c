/* What calling one of the library's own kernels runs: it packs the arguments and launches.
 *
 * The caller is trusted, so only what would corrupt the launch is checked. No event is made. */

/* Positions in the tuple that kernels/launch.py hands over. */
enum { LIBRARY_HOOK, LIBRARY_FAILURE, LIBRARY_KERNEL, LIBRARY_PLAN, LIBRARY_QUEUE,
       LIBRARY_QUEUE_REFERENCE, LIBRARY_ROLES, LIBRARY_GROUP_SIZE };
/* The bits of a parameter's role. */
enum { TAKES_OFFSET = 1, IS_WRITTEN = 2 };

static int refuse_argument(PyObject *type, const char *problem, size_t position) {
    if (!PyErr_Occurred()) PyErr_Format(type, "kernel parameter %zu %s", position, problem);
    return 0;
}

/* A view fills a pointer and the offset after it. A bare pointer takes a view without offset. */
static int pack_view(PyObject *value, int role, char *pointer, char *offset, size_t position) {
    view_object *view = IS_A(View, value) ? (void *)value : NULL;
    block_object *block = view ? view->block : IS_A(Block, value) ? (void *)value : NULL;
    int64_t start = view ? view->offset : 0;
    if (!block && value != Py_None) return refuse_argument(PyExc_TypeError, "takes a view", position);
    if (start && !offset) return refuse_argument(PyExc_TypeError, "takes no offset", position);
    if (block && !prepare_block(block, role & IS_WRITTEN)) return 0;
    packed_pointer packed = {block ? block->address : 0, 0};
    memcpy(pointer, &packed, sizeof packed);
    if (offset) memcpy(offset, &start, sizeof start);
    return 1;
}

static int pack_value(pyocl_argument rule, PyObject *value, char *out, size_t position) {
    if (IS_A(Scalar, value)) {
        if (((scalar_object *)value)->size != rule.size)
            return refuse_argument(PyExc_TypeError, "has another size", position);
        memcpy(out, ((scalar_object *)value)->bytes, rule.size);
        return 1;
    }
    if (rule.check == PYOCL_REAL) {
        double number = PyFloat_AsDouble(value);
        float single = (float)number;
        memcpy(out, rule.size == sizeof single ? (void *)&single : (void *)&number, rule.size);
        return !PyErr_Occurred();
    }
    if (rule.check == PYOCL_CONVERTED) {
        if (PyBytes_Size(value) != (Py_ssize_t)rule.size)
            return refuse_argument(PyExc_TypeError, "has another size", position);
        memcpy(out, PyBytes_AsString(value), rule.size);
        return 1;
    }
    PyObject *whole = PyNumber_Index(value);
    if (!whole) return 0;
    int is_signed = rule.check == PYOCL_SIGNED;
    uint64_t word = is_signed ? (uint64_t)PyLong_AsLongLong(whole) : PyLong_AsUnsignedLongLong(whole);
    Py_DECREF(whole);
    uint64_t magnitude = is_signed && (int64_t)word < 0 ? ~word : word;
    if (PyErr_Occurred() || (rule.size < sizeof word && magnitude > rule.limit))
        return refuse_argument(PyExc_OverflowError, "is out of range", position);
    store_integer(out, word, rule.size);
    return 1;
}

static int pack_library_arguments(const pyocl_plan *plan, const char *roles,
                                  PyObject *const *values, Py_ssize_t count, char *packed) {
    size_t at = 0;
    for (; at < plan->count && count; at++, values++, count--) {
        pyocl_argument rule = plan->arguments[at];
        char *out = packed + rule.offset;
        if (rule.check == PYOCL_POINTER) {
            char *offset = roles[at] & TAKES_OFFSET ? packed + plan->arguments[at + 1].offset : NULL;
            if (!pack_view(*values, roles[at], out, offset, at)) return 0;
            at += offset != NULL;
        } else if (!pack_value(rule, *values, out, at)) {
            return 0;
        }
    }
    return (at == plan->count && !count) ||
           refuse_argument(PyExc_TypeError, count ? "does not exist" : "is missing", at);
}

/* Reads groups= or items=, and group_size=. */
static int pack_line(PyObject *keywords, PyObject *const *values, size_t size, launch_range *range) {
    size_t groups = 0, items = 0;
    int counts = 0;
    for (Py_ssize_t i = 0, total = keywords ? PyTuple_Size(keywords) : 0; i < total; i++) {
        PyObject *key = PyTuple_GetItem(keywords, i);
        size_t number = (size_t)PyLong_AsLongLong(values[i]);
        if (key == name.group_size) size = number;
        else if (key == name.groups) groups = number, counts++;
        else if (key == name.items) items = number, counts++;
        else counts = 2;
    }
    if (!PyErr_Occurred() && (counts != 1 || !size))
        PyErr_SetString(PyExc_TypeError, "a kernel takes groups= or items=, and group_size=");
    if (PyErr_Occurred()) return 0;
    *range = (launch_range){1, {0}, {(groups + (items + size - 1) / size) * size}, {size}};
    return 1;
}

/* While memory is mapped or a profile is open, Python checks the arguments and gives the title. */
static int run_hook(PyObject *hook, PyObject *const *values, Py_ssize_t count, const char **title) {
    PyObject *all = PyTuple_New(count);
    for (Py_ssize_t i = 0; all && i < count; i++) PyTuple_SetItem(all, i, Py_NewRef(values[i]));
    PyObject *address = all ? PyObject_Call(hook, all, NULL) : NULL;
    if (address) *title = PyLong_AsVoidPtr(address);
    Py_XDECREF(all);
    Py_XDECREF(address);
    return !PyErr_Occurred();
}

/* The cycle collector may have released either before a finalizer that still uses them. */
static cl_command_queue live_queue(PyObject *setup) {
    size_t queue = number_in(PyTuple_GetItem(setup, LIBRARY_QUEUE_REFERENCE), name.address);
    if (queue && number_in(PyTuple_GetItem(setup, LIBRARY_KERNEL), name.address))
        return (cl_command_queue)queue;
    PyErr_Clear();
    return NULL;
}

static int needs_hook(cl_command_queue queue) {
    return !queue || observe(&is_profiling) || PyList_Size(PyTuple_GetItem(library, SLOW_PATH));
}

static PyObject *launch_packed(PyObject *setup, const char *packed, const char *title) {
    intptr_t status;
    Py_BEGIN_ALLOW_THREADS
    kernel_title = title;
    status = launch(packed, 0, NULL, NULL);
    kernel_title = NULL;
    Py_END_ALLOW_THREADS
    if (status) raise_failure(setup, status, packed, PyTuple_GetItem(setup, LIBRARY_QUEUE));
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* Launches, or else returns the packed bytes. */
static PyObject *library_call(PyObject *setup, PyObject *const *values, Py_ssize_t count,
                              PyObject *keywords, int launches) {
    cl_command_queue queue = live_queue(setup);
    const char *title = NULL;
    if (launches ? needs_hook(queue) : !queue)
        if (!run_hook(PyTuple_GetItem(setup, LIBRARY_HOOK), values, count, &title)) return NULL;

    launch_header header = {PyLong_AsVoidPtr(PyTuple_GetItem(setup, LIBRARY_PLAN)), queue};
    size_t size = PyLong_AsSize_t(PyTuple_GetItem(setup, LIBRARY_GROUP_SIZE));
    if (!pack_line(keywords, values + count, size, &header.range)) return NULL;
    char *packed = PyMem_Calloc(header.plan->packed_size, 1);
    if (!packed) return PyErr_NoMemory();
    memcpy(packed, &header, sizeof header);
    const char *roles = PyBytes_AsString(PyTuple_GetItem(setup, LIBRARY_ROLES));
    PyObject *result = NULL;
    if (pack_library_arguments(header.plan, roles, values, count, packed)) {
        uint64_t enqueues = own_enqueue_count;
        result = launches ? launch_packed(setup, packed, title)
                          : PyBytes_FromStringAndSize(packed, header.plan->packed_size);
        if (result && launches && active_recording)
            record_launch(setup, packed, title, values, own_enqueue_count - enqueues);
    }
    PyMem_Free(packed);
    return result;
}

static PyObject *library_launch(PyObject *setup, PyObject *const *values, Py_ssize_t count,
                                PyObject *keywords) {
    return library_call(setup, values, count, keywords, 1);
}

static PyObject *library_pack(PyObject *setup, PyObject *const *values, Py_ssize_t count,
                              PyObject *keywords) {
    return library_call(setup, values, count, keywords, 0);
}

/* `bound` holds the setup, the packed bytes, and the same launch as an ordinary call. */
static PyObject *library_relaunch(PyObject *bound, PyObject *nothing) {
    PyObject *setup = PyTuple_GetItem(bound, 0);
    cl_command_queue queue = live_queue(setup);
    if (queue && !before_foreign_command((uint64_t)queue)) return NULL;
    if (needs_hook(queue) || active_recording || has_pending((uint64_t)queue))
        return PyObject_CallNoArgs(PyTuple_GetItem(bound, 2));
    return launch_packed(setup, PyBytes_AsString(PyTuple_GetItem(bound, 1)), NULL);
}
