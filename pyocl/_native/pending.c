/* Blocks whose elements are yet to be computed. _engines/elementwise/pending.py has the rules.
 *
 * This file keeps the list of them, and decides when they are computed. Python decides how. */

/* More pending blocks than this make kernels that take long to build. */
#define MAX_PENDING 80
/* Python walks a chain by recursion, so there is a limit even where the user asks for one kernel. */
#define MAX_PENDING_IF_FUSING 320
/* Dropped arrays that pending blocks still read may take this many bytes, or be this many. */
#define MAX_RETAINED_BYTES (32 << 20)
#define MAX_RETAINED_BLOCKS 3
#define MAX_OPERANDS 8

/* Whether the thread is inside `xp.fuse`, and has deferred what otherwise could not wait. */
static THREAD_LOCAL struct { char is_on, owes_flush; } fusing;

/* Positions in a `Step`. */
enum { STEP_DTYPE, STEP_FORMATS, STEP_CONVERT };

#define EACH_INPUT(input, of) \
    for (Py_ssize_t at_ = 0, inputs_ = PyTuple_Size((of)->inputs); at_ < inputs_; at_++) \
        for (view_object *input = (void *)PyTuple_GetItem((of)->inputs, at_); \
             input && IS_A(View, (PyObject *)input); input = NULL)
#define EACH_PENDING(block, of) for (block_object *block = (of)->oldest; block; block = block->later)

/* The lock is held from the moment that a thread looks at pending blocks to its last launch. */

static int holds_lock(const stream_object *stream) {
    return stream->lock_depth && stream->lock_owner == PyThread_get_thread_ident();
}

static int try_lock(stream_object *stream, PY_TIMEOUT_T microseconds) {
    if (!holds_lock(stream)) {
        PyThreadState *state = microseconds ? PyEval_SaveThread() : NULL;
        PyLockStatus status = PyThread_acquire_lock_timed(stream->lock, microseconds, 0);
        if (state) PyEval_RestoreThread(state);
        if (status != PY_LOCK_ACQUIRED) return 0;
        stream->lock_owner = PyThread_get_thread_ident();
    }
    return ++stream->lock_depth;
}

static int lock_stream(stream_object *stream) {
    for (int is_first = 1; !try_lock(stream, is_first ? 0 : 50000); is_first = 0) {
        /* The holder does not exist in a forked child, and may have been stopped by the exit. */
        if (pyocl_is_frozen() || !Py_IsInitialized()) {
            stream->lock_owner = PyThread_get_thread_ident();
            return stream->lock_depth = 1;
        }
        if (PyErr_CheckSignals()) return 0;
    }
    return 1;
}

static void unlock_stream(stream_object *stream) {
    if (!--stream->lock_depth) PyThread_release_lock(stream->lock);
}

static int is_planning(const stream_object *stream) { return active_recording || holds_lock(stream); }

/* The list. A block comes after those that it reads. */

/* Takes over `inputs`. */
static void define(block_object *block, stream_object *stream, PyObject *step, PyObject *inputs) {
    block->step = Py_NewRef(step);
    block->inputs = inputs;
    Py_INCREF(block->stream = stream);
    if (!stream->pending) stream->bytes_read = 0;
    EACH_INPUT(input, block) {
        input->block->readers++;
        if (stream->bytes_read <= MAX_RETAINED_BYTES) stream->bytes_read += input->block->nbytes;
    }
    block->earlier = stream->newest;
    block->later = NULL;
    *(stream->newest ? &stream->newest->later : &stream->oldest) = block;
    stream->newest = block;
    if (!stream->pending++) {
        stream->next = streams_with_pending;
        streams_with_pending = stream;
    }
}

static void undefine(block_object *block) {
    stream_object *stream = block->stream, **link = &streams_with_pending;
    PyObject *step = block->step, *inputs = block->inputs;
    *(block->earlier ? &block->earlier->later : &stream->oldest) = block->later;
    *(block->later ? &block->later->earlier : &stream->newest) = block->earlier;
    if (!--stream->pending) {
        while (*link != stream) link = &(*link)->next;
        *link = stream->next;
    }
    EACH_INPUT(input, block) input->block->readers--;
    block->step = block->inputs = NULL;
    block->stream = NULL;
    Py_DECREF(inputs); /* other threads may run from here */
    Py_DECREF(step);
    Py_DECREF(stream);
}

/* A view that does not count as a holder of its block. */
static PyObject *reading_view(view_object *view) {
    view_object *copy = new_view(view->stream, view->block, view->layout, view->offset, 0);
    if (copy) copy->mark = view->mark;
    return (PyObject *)copy;
}

static PyObject *whole_view(block_object *block, stream_object *stream) {
    if (!stream) return PyErr_Format(PyExc_RuntimeError, "the block is not pending");
    return (PyObject *)new_view(stream, block, block->layout, 0, 0);
}

/* Blocks that were chosen from the list. They are held, since making any object may run Python. */
typedef struct {
    block_object **blocks;
    int *groups, count, room;
} chosen_blocks;

/* Also gives each pending block its position. */
static int begin_choice(chosen_blocks *chosen, stream_object *stream) {
    chosen->count = 0;
    EACH_PENDING(block, stream) block->position = chosen->count++;
    chosen->room = chosen->count;
    chosen->count = 0;
    chosen->blocks = PyMem_Calloc(chosen->room + 1, sizeof *chosen->blocks + 3 * sizeof(int));
    chosen->groups = (int *)(chosen->blocks + chosen->room);
    return chosen->blocks || PyErr_NoMemory();
}

static int *numbers_for_each(chosen_blocks *chosen, int which) {
    return chosen->groups + which * chosen->room;
}

static void choose(chosen_blocks *chosen, block_object *block, int group) {
    Py_INCREF(chosen->blocks[chosen->count] = block);
    chosen->groups[chosen->count++] = group;
}

/* Returns a tuple of the views of one group, and takes them out of the choice. */
static PyObject *take_group(chosen_blocks *chosen, int first, int group, stream_object *stream) {
    int size = 0;
    for (int i = first; i < chosen->count; i++) size += chosen->blocks[i] && chosen->groups[i] == group;
    PyObject *views = PyTuple_New(size);
    for (int i = first, at = 0; views && at < size; i++)
        if (chosen->blocks[i] && chosen->groups[i] == group) {
            PyObject *view = whole_view(chosen->blocks[i], stream);
            Py_CLEAR(chosen->blocks[i]);
            if (view) PyTuple_SetItem(views, at++, view);
            else Py_CLEAR(views);
        }
    return views;
}

static void end_choice(chosen_blocks *chosen) {
    for (int i = 0; i < chosen->count; i++) Py_XDECREF((PyObject *)chosen->blocks[i]);
    PyMem_Free(chosen->blocks);
}

/* Returns the pending arrays whose values a write would change. Without `part`, it is to all. */
static PyObject *dependents_of(stream_object *stream, block_object *written, view_object *part) {
    chosen_blocks chosen;
    if (!written->readers) return PyTuple_New(0);
    if (!begin_choice(&chosen, stream)) return NULL;
    int *depends = numbers_for_each(&chosen, 1);
    EACH_PENDING(block, stream) {
        EACH_INPUT(input, block)
            if (input->block == written) depends[block->position] |= !part || relation_of(part, input);
            else if (input->block->step) depends[block->position] |= depends[input->block->position];
        if (depends[block->position] && block->views) choose(&chosen, block, 0);
    }
    PyObject *views = take_group(&chosen, 0, 0, stream);
    end_choice(&chosen);
    return views;
}

FUNCTION(dependents) {
    view_object *target = (void *)given[0];
    return dependents_of(target->stream, target->block, target);
}

/* Takes over `views`, which may be NULL. */
static int compute_taken(PyObject *views) {
    int is_done = views && (!PyTuple_Size(views) || compute_views(views));
    Py_XDECREF(views);
    return is_done;
}

static int compute_block(block_object *block) {
    return compute_taken(Py_BuildValue("(N)", whole_view(block, block->stream)));
}

static stream_object *stream_reading(block_object *read) {
    for (stream_object *stream = streams_with_pending; stream; stream = stream->next)
        EACH_PENDING(block, stream) EACH_INPUT(input, block)
            if (input->block == read) return stream;
    return NULL;
}

static void note_write(block_object *block) {
    block->writes++;
    block->writer = PyThread_get_thread_ident();
}

/* Every use of a block's memory starts here. */
static int prepare_block(block_object *block, int is_written) {
    if (block->step && !compute_block(block)) return 0;
    if (!is_written) return 1;
    if (block->readers && block != store_target) {
        PyObject *stream = Py_NewRef((PyObject *)stream_reading(block));
        int is_done = compute_taken(dependents_of((void *)stream, block, NULL));
        Py_DECREF(stream);
        if (!is_done) return 0;
    }
    note_write(block);
    return 1;
}

static int group_of(int *parents, int at) {
    while (parents[at] != at) at = parents[at] = parents[parents[at]];
    return at;
}

/* Where to end the kernels when the list is full: in its newer half, where the fewest results must
 * be stored. Ties go by the operations there, so that each round of a loop gives the same kernels. */
static int best_cut(stream_object *stream, const int *last_readers, int *ending) {
    int best = 0, stored = 0, fewest = INT_MAX;
    uint64_t lowest = 0;
    EACH_PENDING(block, stream) {
        ending[last_readers[block->position]]++;
        stored += 1 - ending[block->position];
        uint64_t rank = 0;
        block_object *each = block;
        for (int i = 0; each && i < 3; i++, each = each->earlier)
            rank = (rank + (uint64_t)number_in(each->step, name.rank)) * 0x9E3779B97F4A7C15u;
        int is_better = stored < fewest || (stored == fewest && rank <= lowest);
        if (2 * block->position >= stream->pending && is_better)
            best = block->position + 1, fewest = stored, lowest = rank;
    }
    return best;
}

/* An error that would come again must not fail every later wait, such as those of its handler. */
static int compute_group(PyObject *views) {
    if (views && !compute_views(views) && PyErr_ExceptionMatches(PyExc_Exception))
        for (Py_ssize_t i = 0; i < PyTuple_Size(views); i++)
            ((view_object *)PyTuple_GetItem(views, i))->block->has_failed = 1;
    Py_XDECREF(views);
    return !PyErr_Occurred();
}

/* Computes the pending blocks that are held, but for `spared`, or for room only an older part.
 * Those that have pending inputs in common are computed together. */
static int flush_stream(stream_object *stream, block_object *spared, int reason) {
    chosen_blocks chosen;
    if (!stream->pending || is_planning(stream)) return 1;
    if (!begin_choice(&chosen, stream)) return 0;
    int *last_readers = numbers_for_each(&chosen, 1), *parents = numbers_for_each(&chosen, 2);
    EACH_PENDING(block, stream) {
        int is_wanted = block->views && block != spared && !(block->has_failed && reason != FOR_COMMAND);
        last_readers[block->position] = is_wanted ? chosen.room : block->position;
        EACH_INPUT(input, block)
            if (input->block->step && last_readers[input->block->position] < block->position)
                last_readers[input->block->position] = block->position;
    }
    int end = reason == FOR_ROOM ? best_cut(stream, last_readers, parents) : chosen.room;
    EACH_PENDING(block, stream) {
        if (block->position == end) break;
        parents[block->position] = block->position;
        EACH_INPUT(input, block)
            if (input->block->step) parents[group_of(parents, input->block->position)] = block->position;
    }
    EACH_PENDING(block, stream)
        if (block->position < end && last_readers[block->position] >= end)
            choose(&chosen, block, group_of(parents, block->position));

    int is_done = 1;
    Py_INCREF(stream);
    for (int i = 0; is_done && i < chosen.count; i++)
        if (chosen.blocks[i]) is_done = compute_group(take_group(&chosen, i, chosen.groups[i], stream));
    end_choice(&chosen);
    Py_DECREF(stream);
    return is_done;
}

static int flush_queue(uint64_t queue, int reason) {
    PyObject *streams = NULL;
    for (stream_object *stream = streams_with_pending; stream; stream = stream->next) {
        if (stream->queue == queue) return flush_stream(stream, NULL, reason);
        if (queue) continue;
        /* Making the list may run Python, so then the search starts anew. */
        if (!streams) {
            if (!(streams = PyList_New(0))) return 0;
            if (!(stream = streams_with_pending)) break;
        }
        if (PyList_Append(streams, (PyObject *)stream)) break;
    }
    for (Py_ssize_t i = 0; streams && !PyErr_Occurred() && i < PyList_Size(streams); i++)
        flush_stream((void *)PyList_GetItem(streams, i), NULL, reason);
    Py_XDECREF(streams);
    return !streams || !PyErr_Occurred();
}

FUNCTION(flush_pending) {
    uint64_t queue = PyLong_AsUnsignedLongLong(given[0]);
    if (!(count > 1 ? flush_queue(queue, FOR_WAIT) : before_foreign_command(queue))) return NULL;
    Py_RETURN_NONE;
}

FUNCTION(flush) {
    if (!flush_stream((void *)self, count ? (void *)given[0] : NULL, FOR_WAIT)) return NULL;
    Py_RETURN_NONE;
}

static int retains_too_much(stream_object *stream) {
    int64_t nbytes = 0, largest = 0;
    if (stream->bytes_read <= MAX_RETAINED_BYTES) return 0;
    EACH_PENDING(block, stream) EACH_INPUT(input, block) {
        block_object *read = input->block;
        if (read->step || read->views) continue;
        nbytes += read->nbytes / read->readers;
        if (read->nbytes > largest) largest = read->nbytes;
    }
    return nbytes > MAX_RETAINED_BYTES && nbytes > MAX_RETAINED_BLOCKS * largest;
}

/* Making a pending block */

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

static PyObject *inputs_for(PyObject *step, PyObject *const *operands, Py_ssize_t count) {
    PyObject *inputs = PyTuple_New(count);
    for (Py_ssize_t i = 0; inputs && i < count; i++) {
        view_object *view = IS_A(View, operands[i]) ? (void *)operands[i] : NULL;
        PyObject *input = view ? reading_view(view) : scalar_for(step, i, operands[i]);
        if (input) PyTuple_SetItem(inputs, i, input);
        /* A part of a pending block is read from memory, unless it may be the imaginary one. */
        block_object *read = view && view->block->step ? view->block : NULL;
        int is_part = read && (view->offset >= read->layout->itemsize || view->layout->distinct != read->layout->size);
        if (!input || (is_part && !compute_block(read))) Py_CLEAR(inputs);
    }
    return inputs;
}

/* Returns a view of the result, or None if the operands do not go together or it is too large. */
static PyObject *deferred(stream_object *stream, PyObject *step, PyObject *const *operands,
                          Py_ssize_t count, int is_for_store) {
    axes shape;
    if (!broadcast_into(&shape, operands, count)) Py_RETURN_NONE;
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
    block->mark.call = mark_of_new_object();
    block->nbytes = layout->size * layout->itemsize;
    if (observe(&is_profiling)) block->label = PyObject_CallNoArgs(python.running_operation);

    int has_room = stream->pending < (fusing.is_on ? MAX_PENDING_IF_FUSING : MAX_PENDING) ||
                   flush_stream(stream, NULL, FOR_ROOM);
    if (has_room && retains_too_much(stream)) has_room = flush_stream(stream, NULL, FOR_WAIT);
    PyObject *view = has_room ? (PyObject *)new_view(stream, block, layout, 0, 1) : NULL;
    PyObject *inputs = view ? inputs_for(step, operands, count) : NULL;
    if (inputs) define(block, stream, step, inputs);
    if (!inputs || !(is_for_store || may_defer(stream, block) || compute_block(block))) Py_CLEAR(view);
    Py_DECREF(block);
    return view;
}

FUNCTION(defer) { return deferred((void *)given[0], given[1], given + 3, count - 3, given[2] == Py_True); }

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
        if (step) result = deferred(stream, step, operands, total, given[2] == Py_True);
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

/* Computing one */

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
    if (block->step) undefine(block);
    if (active_recording) record_release(block);
    Py_XDECREF(block->token);
    Py_XDECREF(block->chunk);
    Py_XDECREF(block->listener);
    Py_XDECREF(block->read_only);
    Py_XDECREF(block->label);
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
    /* A write is counted before it is enqueued, so another thread's may be yet to come. */
    if (block->writes && block->writer != PyThread_get_thread_ident()) Py_RETURN_NONE;
    return PyLong_FromUnsignedLongLong(block->writes + foreign_commands);
}

static PyObject *block_reuse(block_object *block, void *unused) { return PyLong_FromLong(reuse_of(block)); }

static PyObject *block_shape(block_object *block, void *unused) {
    return Py_NewRef(block->layout ? block->layout->shape : Py_None);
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
    BLOCK_MEMBER("writes", T_ULONGLONG, writes, READONLY),
    BLOCK_MEMBER("step", T_OBJECT, step, READONLY),
    BLOCK_MEMBER("inputs", T_OBJECT, inputs, READONLY),
    BLOCK_MEMBER("label", T_OBJECT, label, READONLY),
    {NULL}};
static PyGetSetDef block_properties[] = {
    {"buffer", (getter)block_buffer, .closure = "written"}, {"buffer_to_read", (getter)block_buffer},
    {"version", (getter)block_version}, {"reuse", (getter)block_reuse}, {"shape", (getter)block_shape},
    {NULL}};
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
static PyType_Slot scalar_slots[] = {{Py_tp_new, construct_scalar}, {0}};
