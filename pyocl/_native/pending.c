/* Blocks whose elements are yet to be computed. _engines/elementwise/pending.py has the rules.
 *
 * This file keeps the list of them, and decides when they are computed. Python decides how. */

/* Dropped arrays that pending blocks still read may take this many bytes, or be this many. */
#define MAX_RETAINED_BYTES (32 << 20)
#define MAX_RETAINED_BLOCKS 3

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
    if (!stream) return PyErr_Format(python.NoLongerPending, "whole");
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

/* Two blocks may lie in the same host memory. Only `xp.fuse` defers on such. */
static int may_be_one(const block_object *a, const block_object *b) {
    return a == b || (a->is_shared && b->is_shared);
}

static int may_be_read(const block_object *block) { return block->readers || block->is_shared; }

/* Returns the pending arrays whose values a write would change. Without `part`, it is to all. */
static PyObject *dependents_of(stream_object *stream, block_object *written, view_object *part) {
    chosen_blocks chosen;
    if (!may_be_read(written)) return PyTuple_New(0);
    if (!begin_choice(&chosen, stream)) return NULL;
    int *depends = numbers_for_each(&chosen, 1);
    EACH_PENDING(block, stream) {
        EACH_INPUT(input, block)
            if (may_be_one(input->block, written)) depends[block->position] |= !part || relation_of(part, input);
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
            if (may_be_one(input->block, read)) return stream;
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
    stream_object *stream = may_be_read(block) && block != store_target ? stream_reading(block) : NULL;
    if (stream) {
        Py_INCREF(stream);
        int is_done = compute_taken(dependents_of(stream, block, NULL));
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
        if ((read->step && !read->needs_memory) || read->views) continue;
        nbytes += read->nbytes / read->readers;
        if (read->nbytes > largest) largest = read->nbytes;
    }
    return nbytes > MAX_RETAINED_BYTES && nbytes > MAX_RETAINED_BLOCKS * largest;
}
