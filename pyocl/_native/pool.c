/* Moves the chunks of a memory pool and counts them, each time in one step. See _runtime/pool.py. */

/* A tiny buffer costs the driver far more than its bytes, so their number is bounded too. */
#define MAX_IDLE_PER_CLASS 1024

/* Returns a borrowed reference, or NULL if the pool has never had this size class. */
static PyObject *free_list_of(PyObject *pool, PyObject *size) {
    PyObject *free_lists = PyObject_GetAttr(pool, field._free_lists);
    PyObject *free_list = free_lists ? PyDict_GetItem(free_lists, size) : NULL;
    Py_XDECREF(free_lists);
    return free_list;
}

static PyObject *take_idle(PyObject *pool, PyObject *free_list, Py_ssize_t at) {
    PyObject *chunk = PySequence_GetItem(free_list, at);
    PySequence_DelItem(free_list, at);
    add_number(pool, field._idle, -get_number(chunk, field.nbytes));
    return chunk;
}

static long long trim_to(PyObject *pool, long long keep) {
    PyObject *free_lists = PyObject_GetAttr(pool, field._free_lists), *free_list;
    long long freed = 0;
    while (free_lists && get_number(pool, field._idle) > keep) {
        PyObject *oldest = NULL;
        long long earliest = LLONG_MAX, freed_at;
        for (Py_ssize_t at = 0; PyDict_Next(free_lists, &at, NULL, &free_list);)
            if (PyList_Size(free_list) &&
                (freed_at = get_number(PyList_GetItem(free_list, 0), field.freed_at)) < earliest)
                earliest = freed_at, oldest = free_list;
        if (!oldest) break;
        PyObject *chunk = take_idle(pool, oldest, 0);
        freed += get_number(chunk, field.nbytes);
        Py_DECREF(chunk); /* other threads may run from here */
    }
    Py_XDECREF(free_lists);
    return freed;
}

FUNCTION(trim_pool) {
    long long keep = PyLong_AsLongLong(given[1]);
    long long freed = PyErr_Occurred() ? 0 : trim_to(given[0], keep);
    return PyErr_Occurred() ? NULL : PyLong_FromLongLong(freed);
}

static void take_back(PyObject *pool, PyObject *chunk) {
    static long long returns;
    long long nbytes = get_number(chunk, field.nbytes), limit = get_number(pool, field._limit);
    add_number(pool, field._in_use, -nbytes);
    /* Held to the end, since its release lets other threads run. */
    PyObject *owner = PyObject_GetAttr(chunk, field.owner);
    PyObject_SetAttr(chunk, field.owner, Py_None);
    PyObject *size = PyObject_GetAttr(chunk, field.size);
    PyObject *free_list = size ? free_list_of(pool, size) : NULL;
    if (free_list && !get_number(chunk, field.exposed) && nbytes <= limit &&
        PyList_Size(free_list) < MAX_IDLE_PER_CLASS && !PyList_Append(free_list, chunk)) {
        set_number(chunk, field.freed_at, ++returns);
        /* Going well below the limit makes this rare. */
        if (add_number(pool, field._idle, nbytes) > limit)
            trim_to(pool, limit / 2 > nbytes ? limit / 2 : nbytes);
    }
    Py_XDECREF(size);
    Py_XDECREF(owner);
}

static void return_chunk(PyObject *token) {
    finalize(take_back, PyCapsule_GetPointer(token, NULL), PyCapsule_GetContext(token));
}

FUNCTION(assign_chunk) {
    PyObject *pool = given[0], *chunk = given[2];
    block_object *block = NEW(Block);
    if (!block) return NULL;
    if (PyLong_Check(chunk)) {
        PyObject *free_list = free_list_of(pool, chunk);
        if (!free_list || !PyList_Size(free_list)) {
            Py_DECREF(block);
            return none_or_error();
        }
        block->chunk = chunk = take_idle(pool, free_list, PyList_Size(free_list) - 1);
    } else {
        block->chunk = Py_NewRef(chunk);
    }
    if ((block->token = new_token(return_chunk, pool, chunk))) {
        long long in_use = add_number(pool, field._in_use, get_number(chunk, field.nbytes));
        if (in_use > get_number(pool, field._peak)) set_number(pool, field._peak, in_use);
        PyObject_SetAttr(chunk, field.owner, given[3]);
        block->address = number_in(chunk, field.address);
        block->nbytes = PyLong_AsLongLong(given[1]);
        if (active_recording) record_allocation(block);
    }
    if (PyErr_Occurred()) Py_CLEAR(block);
    return (PyObject *)block;
}
