/* The methods and members of blocks and streams. See _runtime/pool.py and _runtime/stream.py. */

static void adopt_memory(block_object *block, block_object *memory) {
    if (!block->step) return;
    block->address = memory->address;
    block->chunk = memory->chunk;
    block->token = memory->token;
    block->listener = memory->listener;
    memory->chunk = memory->token = memory->listener = NULL;
    undefine(block);
}

FUNCTION(whole) { return whole_view((void *)self, ((block_object *)self)->stream); }

FUNCTION(expect_reader) {
    ((block_object *)self)->uses += !((block_object *)self)->uses;
    Py_RETURN_NONE;
}

FUNCTION(adopt) {
    if (active_recording && ((block_object *)self)->step) record_adoption((void *)self, (void *)given[0]);
    adopt_memory((void *)self, (void *)given[0]);
    Py_RETURN_NONE;
}

static int define_from(block_object *block, PyObject *step, view_object *source) {
    PyObject *inputs = Py_BuildValue("(N)", reading_view(source));
    if (!inputs) return 0;
    if (!block->step) {
        Py_DECREF(inputs);
        return 1;
    }
    /* It keeps its place before its readers, which is right since `source` is not pending. */
    PyObject *old_step = block->step, *old_inputs = block->inputs;
    EACH_INPUT(input, block) input->block->readers--;
    block->step = Py_NewRef(step);
    block->inputs = inputs;
    source->block->readers++;
    if (block->stream->bytes_read <= MAX_RETAINED_BYTES) block->stream->bytes_read += source->block->nbytes;
    Py_DECREF(old_inputs);
    Py_DECREF(old_step);
    return 1;
}

FUNCTION(redefine) {
    if (active_recording) record_definition((void *)self, given[0], (void *)given[1]);
    define_from((void *)self, given[0], (void *)given[1]);
    return none_or_error();
}

/* Exchanges the definitions of two pending blocks of one layout, if `value` is the newest of all.
 * Those that read the old elements of the block go on to find them in `value`. */
FUNCTION(supersede) {
    block_object *block = (void *)self, *value = (void *)given[0];
    stream_object *stream = block->stream;
    if (!stream || stream->lock_depth || value != stream->newest || value->layout != block->layout)
        Py_RETURN_FALSE;
    EACH_PENDING(each, stream) EACH_INPUT(input, each)
        if (input->block == block) {
            Py_INCREF(input->block = value);
            Py_DECREF(block);
        }
    block_object old = *block, *before_last = value->earlier == block ? value : value->earlier;
    block->step = value->step, block->inputs = value->inputs, block->label = value->label;
    value->step = old.step, value->inputs = old.inputs, value->label = old.label;
    value->readers = old.readers, value->uses = old.uses;
    block->needs_memory = value->needs_memory, value->needs_memory = old.needs_memory;
    block->readers = block->uses = 0;
    *(old.earlier ? &old.earlier->later : &stream->oldest) = value;
    value->earlier = old.earlier;
    if (old.later != value) (value->later = old.later)->earlier = value;
    (block->earlier = before_last)->later = stream->newest = block;
    block->later = NULL;
    if (!may_defer(stream, block) && !compute_block(block)) return NULL;
    Py_RETURN_TRUE;
}

/* The types */

static void free_block(block_object *block) {
    PyObject_GC_UnTrack(block);
    set_owner(block, NULL);
    if (block->step) undefine(block);
    if (active_recording) record_release(block);
    Py_XDECREF(block->token);
    Py_XDECREF(block->chunk);
    Py_XDECREF(block->listener);
    Py_XDECREF(block->read_only);
    Py_XDECREF(block->label);
    Py_XDECREF((PyObject *)block->owner_layout);
    Py_XDECREF((PyObject *)block->layout);
    free_object(block);
}

static int traverse_block(block_object *block, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)block));
    Py_VISIT(block->chunk);
    Py_VISIT(block->listener);
    return 0;
}

/* Scripts depend on this, so it has few values. */
static int reuse_of(const block_object *block) { return (block->uses > 0) + (block->uses > 3); }

static PyObject *block_buffer(block_object *block, void *is_written) {
    return prepare_block(block, is_written != NULL) ? PyObject_GetAttr(block->chunk, name.buffer) : NULL;
}

static PyObject *block_version(block_object *block, void *unused) {
    if (block->is_shared || block->is_exposed || block->step) Py_RETURN_NONE;
    /* A write is counted before it happens, so another thread's may be yet to come. A user's command
     * names no block, so each that another thread has enqueued since counts as one more write. */
    unsigned long thread = PyThread_get_thread_ident();
    if (block->writes && block->writer != thread) Py_RETURN_NONE;
    uint64_t by_others = observe(&writing_count) - own_writing_count;
    return Py_BuildValue("kK", thread, (unsigned long long)(block->writes + foreign_commands + by_others));
}

static PyObject *block_step(block_object *block, void *unused) {
    return Py_NewRef(block->step ? block->step : python.computed);
}

static PyObject *block_inputs(block_object *block, void *unused) {
    return Py_NewRef(block->step ? block->inputs : python.computed);
}

static PyObject *block_reuse(block_object *block, void *unused) { return PyLong_FromLong(reuse_of(block)); }

static PyObject *block_shape(block_object *block, void *unused) {
    return Py_NewRef(block->layout ? block->layout->shape : Py_None);
}

static PyObject *block_owner(block_object *block, void *unused) {
    PyObject *owner = (PyObject *)block->owner;
    return Py_NewRef(owner && Py_REFCNT(owner) ? owner : Py_None); /* 0 while it is being freed */
}

static int block_set_owner(block_object *block, PyObject *owner, void *unused) {
    if (!owner || !PyObject_TypeCheck(owner, (PyTypeObject *)python.Owner)) return PyErr_BadArgument() - 1;
    set_owner(block, (void *)owner);
    return 0;
}

static void free_owner(owner_object *owner) {
    if (owner->block) set_owner(owner->block, NULL);
    free_object(owner);
}

static PyObject *construct_stream(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    stream_object *stream = (void *)PyType_GenericAlloc(type, 0);
    if (stream && !(stream->lock = PyThread_allocate_lock())) {
        Py_DECREF(stream);
        return PyErr_NoMemory();
    }
    return (PyObject *)stream;
}

static void free_stream(stream_object *stream) {
    if (stream->lock) PyThread_free_lock(stream->lock);
    free_object(stream);
}

static PyObject *stream_is_locked(stream_object *stream, void *unused) {
    return PyBool_FromLong(stream->lock_depth);
}

static PyObject *stream_holds_lock(stream_object *stream, void *unused) {
    return PyBool_FromLong(holds_lock(stream));
}

#define BLOCK_MEMBER(word, type, member, flags) {word, type, offsetof(block_object, member), flags}
static PyMemberDef block_members[] = {
    BLOCK_MEMBER("address", T_ULONGLONG, address, 0),
    BLOCK_MEMBER("nbytes", T_LONGLONG, nbytes, 0),
    BLOCK_MEMBER("_chunk", T_OBJECT, chunk, 0),
    BLOCK_MEMBER("_listener", T_OBJECT, listener, 0),
    BLOCK_MEMBER("read_only", T_OBJECT, read_only, 0),
    BLOCK_MEMBER("is_shared", T_BOOL, is_shared, 0),
    BLOCK_MEMBER("is_exposed", T_BOOL, is_exposed, 0),
    BLOCK_MEMBER("is_constant", T_BOOL, is_constant, 0),
    BLOCK_MEMBER("views", T_INT, views, READONLY),
    BLOCK_MEMBER("readers", T_INT, readers, READONLY),
    BLOCK_MEMBER("label", T_OBJECT, label, READONLY),
    {NULL}};
static PyGetSetDef block_properties[] = {
    {"buffer", (getter)block_buffer, .closure = "written"}, {"buffer_to_read", (getter)block_buffer},
    {"version", (getter)block_version}, {"reuse", (getter)block_reuse}, {"shape", (getter)block_shape},
    {"step", (getter)block_step}, {"inputs", (getter)block_inputs},
    {"owner", (getter)block_owner, (setter)block_set_owner}, {NULL}};
static PyMethodDef block_methods[] = {
    NAMED(whole), NAMED(expect_reader), NAMED(adopt), NAMED(redefine), NAMED(supersede), {NULL}};
static PyType_Slot block_slots[] = {
    {Py_tp_dealloc, free_block},    {Py_tp_traverse, traverse_block}, {Py_tp_members, block_members},
    {Py_tp_getset, block_properties}, {Py_tp_methods, block_methods}, {0}};

static PyMemberDef stream_members[] = {
    {"queue_address", T_ULONGLONG, offsetof(stream_object, queue), 0},
    {"max_allocation", T_LONGLONG, offsetof(stream_object, max_allocation), 0},
    {"defers", T_BOOL, offsetof(stream_object, defers), 0},
    {NULL}};
static PyGetSetDef stream_properties[] = {
    {"is_locked", (getter)stream_is_locked}, {"holds_lock", (getter)stream_holds_lock}, {NULL}};
static PyMethodDef stream_methods[] = {NAMED(flush), {NULL}};
static PyType_Slot stream_slots[] = {
    {Py_tp_new, construct_stream},     {Py_tp_dealloc, free_stream},    {Py_tp_members, stream_members},
    {Py_tp_getset, stream_properties}, {Py_tp_methods, stream_methods}, {0}};
static PyObject *scalar_bytes(scalar_object *scalar, PyObject *unused) {
    return PyBytes_FromStringAndSize(scalar->bytes, scalar->size);
}
static PyMethodDef scalar_methods[] = {{"__bytes__", (PyCFunction)scalar_bytes, METH_NOARGS}, {NULL}};
static PyType_Slot scalar_slots[] = {{Py_tp_new, construct_scalar}, {Py_tp_methods, scalar_methods}, {0}};
static PyType_Slot owner_slots[] = {{Py_tp_dealloc, free_owner}, {0}};
