/* What an operation on arrays runs: it broadcasts, packs numbers, and returns a pending block. */

/* More pending blocks than this make kernels that take long to build. */
#define MAX_PENDING 80
/* Python walks a chain by recursion, so there is a limit even where the user asks for one kernel. */
#define MAX_PENDING_IF_FUSING 320
#define MAX_OPERANDS 8
/* From this size, a launch costs little beside reading the inputs again for each repetition. */
#define STORED_IF_REPEATED_FROM (1 << 20)

/* Whether the thread is inside `xp.fuse`, and has deferred what otherwise could not wait. */
static THREAD_LOCAL struct { char is_on, owes_flush; } fusing;

/* Positions in a `Step`. */
enum { STEP_DTYPE, STEP_FORMATS, STEP_CONVERT };

static scalar_object *new_scalar(const void *bytes, size_t size) {
    scalar_object *scalar = NEW(Scalar);
    if (!scalar) return NULL;
    memcpy(scalar->bytes, bytes, scalar->size = size);
    scalar->mark.call = mark_of_new_object();
    return scalar;
}

static PyObject *construct_scalar(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *bytes;
    if (!PyArg_ParseTuple(arguments, "S", &bytes)) return NULL;
    if (PyBytes_Size(bytes) > 16) return PyErr_Format(PyExc_ValueError, "%R is too long", bytes);
    return (PyObject *)new_scalar(PyBytes_AsString(bytes), PyBytes_Size(bytes));
}

/* Packs the usual numbers here, and leaves the rest, and every refusal, to the step. */
static PyObject *scalar_for(PyObject *step, Py_ssize_t at, PyObject *value) {
    if (IS_A(Scalar, value)) return Py_NewRef(value);
    const char *format = PyBytes_AsString(PyTuple_GetItem(step, STEP_FORMATS)) + 2 * at;
    int size = format[1] - '0', is_whole = PyLong_CheckExact(value), overflows = 0;
    long long whole = is_whole ? PyLong_AsLongLongAndOverflow(value, &overflows) : 0;
    is_whole &= !overflows && -(1LL << 53) <= whole && whole <= 1LL << 53;
    if (format[0] == 'f' && size >= 4 && (is_whole || PyFloat_Check(value))) {
        double number = is_whole ? (double)whole : PyFloat_AsDouble(value);
        float single = (float)number;
        if (size == 8) return (PyObject *)new_scalar(&number, 8);
        if (fabs(number) < 1e38) return (PyObject *)new_scalar(&single, 4);
    } else if ((format[0] == 'i' || format[0] == 'u') && is_whole) {
        long long limit = size == 8 ? LLONG_MAX : 1LL << (8 * size - (format[0] == 'i'));
        char bytes[8];
        store_integer(bytes, (uint64_t)whole, size);
        if (whole < limit && whole >= (format[0] == 'i' ? -limit : 0))
            return (PyObject *)new_scalar(bytes, size);
    }
    return PyObject_CallFunction(PyTuple_GetItem(step, STEP_CONVERT), "nO", at, value);
}

/* Returns whether the shapes broadcast. */
static int broadcast_into(axes *common, PyObject *const *operands, Py_ssize_t count) {
    common->rank = 0;
    for (Py_ssize_t i = 0; i < count; i++)
        if (IS_A(View, operands[i]))
            while (common->rank < ((view_object *)operands[i])->layout->rank) add_axis(common, 1, 0);
    for (Py_ssize_t i = 0; i < count; i++) {
        const layout_object *each = IS_A(View, operands[i]) ? ((view_object *)operands[i])->layout : NULL;
        for (int axis = 0; each && axis < each->rank; axis++) {
            int64_t *extent = &common->extents[common->rank - each->rank + axis];
            if (*extent == 1) *extent = each->extents[axis];
            else if (each->extents[axis] != 1 && each->extents[axis] != *extent) return 0;
        }
    }
    return 1;
}

static int is_unobserved(stream_object *stream, block_object *block) {
    EACH_INPUT(input, block)
        if (input->block->is_shared || input->block->is_exposed) return 0;
    if (!stream->defers || !block->layout->size) return 0;
    PyObject *state = PyObject_GetAttr((PyObject *)stream, name.state);
    int is_private = state && !truth_of(state, name.is_shared);
    Py_XDECREF(state);
    return is_private;
}

static int may_defer(stream_object *stream, block_object *block) {
    return is_unobserved(stream, block) || (fusing.is_on && block->layout->size && (fusing.owes_flush = 1));
}

FUNCTION(is_fusing) { return PyBool_FromLong(fusing.is_on); }

FUNCTION(run_fusing) {
    PyObject *arguments = PyTuple_New(count - 1), *type, *error, *traceback;
    if (!arguments) return NULL;
    for (Py_ssize_t i = 1; i < count; i++) PyTuple_SetItem(arguments, i - 1, Py_NewRef(given[i]));
    char was_on = fusing.is_on;
    fusing.is_on = 1;
    PyObject *result = PyObject_Call(given[0], arguments, NULL);
    Py_DECREF(arguments);
    if (!was_on && fusing.owes_flush) {
        PyErr_Fetch(&type, &error, &traceback);
        if (!flush_queue(0, FOR_WAIT)) Py_CLEAR(result);
        if (type) PyErr_Restore(type, error, traceback);
        fusing.owes_flush = 0;
    }
    fusing.is_on = was_on;
    return result;
}

static int long_axes_of(const layout_object *layout) {
    int count = 0;
    for (int axis = 0; axis < layout->rank; axis++) count += layout->extents[axis] > 1 && layout->steps[axis];
    return count;
}

/* Whether a pending operand is computed now. Were it left to the reader's kernel, all the terms of
 * a long sum could need memory at once. This bounds memory alone: whether the others can share a
 * kernel is for `_can_inline` in fusion_rules.py to decide. */
static int is_read_from_memory(const view_object *view, const layout_object *result) {
    const block_object *read = view->block;
    /* Within the first element, it may be the imaginary part. */
    if (view->offset >= read->layout->itemsize || view->layout->distinct != read->layout->size) return 1;
    if (long_axes_of(view->layout) != long_axes_of(read->layout)) return 1;
    return read->layout->size < result->size && read->nbytes >= STORED_IF_REPEATED_FROM && !fusing.is_on;
}

static PyObject *inputs_for(PyObject *step, PyObject *const *operands, Py_ssize_t count,
                            const layout_object *result) {
    PyObject *inputs = PyTuple_New(count);
    for (Py_ssize_t i = 0; inputs && i < count; i++) {
        view_object *view = IS_A(View, operands[i]) ? (void *)operands[i] : NULL;
        PyObject *input = view ? reading_view(view) : scalar_for(step, i, operands[i]);
        if (input) PyTuple_SetItem(inputs, i, input);
        int is_due = view && view->block->step && is_read_from_memory(view, result);
        if (!input || (is_due && !compute_block(view->block))) Py_CLEAR(inputs);
    }
    return inputs;
}

/* Returns a view of the result, or None if the operands do not go together or it is too large. */
static PyObject *deferred(stream_object *stream, PyObject *step, PyObject *const *operands,
                          Py_ssize_t count, int is_for_store, PyObject *given_shape) {
    axes shape;
    if (given_shape) shape.rank = read_numbers(given_shape, shape.extents);
    else if (!broadcast_into(&shape, operands, count)) Py_RETURN_NONE;
    layout_object *layout = layout_of(PyTuple_GetItem(step, STEP_DTYPE), shape.rank, shape.extents, NULL);
    if (!layout) return NULL;
    double nbytes = (double)layout->itemsize;
    for (int axis = 0; axis < shape.rank; axis++) nbytes *= shape.extents[axis];
    if (nbytes > (double)stream->max_allocation && !is_for_store) {
        Py_DECREF(layout);
        Py_RETURN_NONE;
    }
    block_object *block = NEW(Block);
    if (!block) {
        Py_DECREF(layout);
        return NULL;
    }
    block->layout = layout;
    block->needs_memory = given_shape != NULL;
    block->mark.call = mark_of_new_object();
    block->nbytes = layout->size * layout->itemsize;
    if (observe(&is_profiling)) block->label = PyObject_CallNoArgs(python.running_operation);

    int has_room = stream->pending < (fusing.is_on ? MAX_PENDING_IF_FUSING : MAX_PENDING) ||
                   flush_stream(stream, NULL, FOR_ROOM);
    if (has_room && retains_too_much(stream)) has_room = flush_stream(stream, NULL, FOR_WAIT);
    PyObject *view = has_room ? (PyObject *)new_view(stream, block, layout, 0, 1) : NULL;
    PyObject *inputs = view ? inputs_for(step, operands, count, layout) : NULL;
    if (inputs) define(block, stream, step, inputs);
    if (!inputs || !(is_for_store || may_defer(stream, block) || compute_block(block))) Py_CLEAR(view);
    Py_DECREF(block);
    return view;
}

FUNCTION(defer) { return deferred((void *)given[0], given[1], given + 3, count - 3, given[2] == Py_True, NULL); }
FUNCTION(defer_shaped) { return deferred((void *)given[0], given[1], given + 3, count - 3, 0, given[2]); }

FUNCTION(apply) {
    PyObject *operands[MAX_OPERANDS], *given_operands = given[1], *result = NULL;
    Py_ssize_t total = PyTuple_Size(given_operands), held = 0;
    PyObject *key = total <= MAX_OPERANDS ? PyTuple_New(total + 1) : NULL;
    if (!key) return none_or_error();
    PyTuple_SetItem(key, 0, Py_NewRef(given[0]));
    stream_object *stream = NULL;
    int is_at_home = 1;
    for (; held < total; held++) {
        PyObject *each = PyTuple_GetItem(given_operands, held), *kind = (PyObject *)Py_TYPE(each);
        if (!(operands[held] = kind == python.Array ? PyObject_GetAttr(each, name._view) : Py_NewRef(each)))
            break;
        if (kind == python.Array) {
            view_object *view = (void *)operands[held];
            is_at_home &= !stream || stream == view->stream;
            stream = view->stream;
            kind = view->layout->dtype;
        }
        PyTuple_SetItem(key, held + 1, Py_NewRef(kind));
    }
    if (held == total && stream && is_at_home) {
        PyObject *plans = PyObject_GetAttr((PyObject *)stream, name.plans);
        PyObject *step = plans ? Py_XNewRef(PyDict_GetItem(plans, key)) : NULL;
        if (step) result = deferred(stream, step, operands, total, given[2] == Py_True, NULL);
        Py_XDECREF(step);
        Py_XDECREF(plans);
    }
    while (held) Py_DECREF(operands[--held]);
    Py_DECREF(key);
    /* A comparison takes any integer, and knows how. */
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_OverflowError)) PyErr_Clear();
    if (!result) return none_or_error();
    return result == Py_None ? result : new_array(result);
}
