/* One struct for every kind of object. A dead one keeps its address, so any use of it is seen. */

#define MOST_HELD 24

typedef struct callback {
    struct callback *next;
    void *function, *user_data;
} callback;

typedef struct object {
    void **dispatch;
    int references; /* the caller's */
    int holders;    /* objects and commands that keep it in being */
    struct object *context, *parent, *device, *next, *held[MOST_HELD];
    callback *destructors, *listeners;
    int status, type;
    cl_bitfield flags;
    char *bytes, *owned;
    const char *source;
    size_t size, offset, width, height;
    cl_image_format format;
    const struct signature *signature;
    void *arguments[3];
} object;

static object the_platform = {table, 1}, the_device = {table, 1};
static const char *current_call;

static void require(int is_allowed, const char *misuse) {
    if (is_allowed) return;
    fprintf(stderr, "fake driver: %s in %s\n", misuse, current_call);
    abort();
}

static object *live(const void *handle) {
    object *found = handle == PLATFORM ? &the_platform : (object *)handle;
    require(found->references + found->holders > 0, "use after free");
    return found;
}

static object *hold(object *holder, const void *handle) {
    if (!handle) return NULL;
    int place = 0;
    while (holder->held[place]) require(++place < MOST_HELD, "too many objects");
    live(handle)->holders++;
    return holder->held[place] = (object *)handle;
}

static void *new_object(const void *context, cl_int *status) {
    object *made = calloc(1, sizeof *made);
    made->dispatch = table;
    made->references = 1;
    made->context = hold(made, context);
    fake_references++;
    if (status) *status = CL_SUCCESS;
    return made;
}

static cl_int add_callback(callback **list, void *function, void *user_data) {
    callback *added = malloc(sizeof *added);
    *added = (callback){*list, function, user_data};
    *list = added;
    return CL_SUCCESS;
}

static void let_go(object *holder);

static void destroy_if_unused(object *dying) {
    if (dying->references + dying->holders) return;
    for (callback *each = dying->destructors; each; each = each->next)
        ((void (*)(void *, void *))each->function)(dying, each->user_data);
    free(dying->owned);
    let_go(dying);
}

static void let_go(object *holder) {
    for (int i = MOST_HELD; i--;) {
        object *held = holder->held[i];
        if (!held) continue;
        holder->held[i] = NULL;
        held->holders--;
        destroy_if_unused(held);
    }
}

static cl_int retain(void *handle) {
    if (handle == &the_device) return CL_SUCCESS;
    live(handle)->references++;
    fake_references++;
    return CL_SUCCESS;
}

static cl_int release(void *handle) {
    if (handle == &the_device) return CL_SUCCESS;
    require(live(handle)->references-- > 0, "one release too many");
    fake_references--;
    destroy_if_unused(handle);
    return CL_SUCCESS;
}

#define COUNTED(Name, type)                                            \
    cl_int fake_clRetain##Name(type handle) { return retain(handle); } \
    cl_int fake_clRelease##Name(type handle) { return release(handle); }
COUNTED(Device, cl_device_id)
COUNTED(Context, cl_context)
COUNTED(Program, cl_program)
COUNTED(Kernel, cl_kernel)
COUNTED(CommandQueue, cl_command_queue)
COUNTED(Event, cl_event)
COUNTED(MemObject, cl_mem)
COUNTED(Sampler, cl_sampler)

#define QUERY cl_uint name, size_t room, void *value, size_t *needed
#define TEXT(text) return answer(text, strlen(text) + 1, room, value, needed)
#define VALUE(type, ...) \
    return answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, value, needed)

static cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *needed) {
    if (value && room < size) return CL_INVALID_VALUE;
    if (value) memcpy(value, data, size);
    if (needed) *needed = size;
    return CL_SUCCESS;
}
