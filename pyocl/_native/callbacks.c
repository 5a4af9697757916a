/* Driver threads never enter Python: a callback queues a token, and one Python thread takes it. */

typedef struct queued_notice {
    struct queued_notice *next;
    uintptr_t token;
    char text[];
} queued_notice;

static queued_notice *first_notice, **notices_end = &first_notice;
static pyocl_lock notices_lock = LOCK_INITIALIZER;
static pyocl_signal notice_posted = SIGNAL_INITIALIZER;

static void post(uintptr_t token, const char *text) {
    size_t length = strnlen(text, sizeof((pyocl_notice *)0)->text - 1);
    queued_notice *notice = observe(&frozen) ? NULL : calloc(1, sizeof *notice + length + 1);
    if (!notice) return;
    notice->token = token;
    memcpy(notice->text, text, length);
    acquire_lock(&notices_lock);
    *notices_end = notice;
    notices_end = &notice->next;
    wake(&notice_posted);
    release_lock(&notices_lock);
}

/* Returns whether a notice came within `timeout` seconds. */
static int pyocl_next_notice(pyocl_notice *notice, double timeout) {
    acquire_lock(&notices_lock);
    if (!first_notice && timeout > 0) await_signal(&notice_posted, &notices_lock, timeout);
    queued_notice *taken = first_notice;
    if (taken && !(first_notice = taken->next)) notices_end = &first_notice;
    release_lock(&notices_lock);
    if (!taken) return 0;
    notice->token = taken->token;
    strcpy(notice->text, taken->text);
    free(taken);
    return 1;
}

static void pyocl_post(uintptr_t token) { post(token, ""); }
static void pyocl_on_event(cl_event e, cl_int status, void *token) { post((uintptr_t)token, ""); }
static void pyocl_on_memory(cl_mem memory, void *token) { post((uintptr_t)token, ""); }
static void pyocl_on_context(cl_context context, void *token) { post((uintptr_t)token, ""); }
static void pyocl_on_program(cl_program program, void *token) { post((uintptr_t)token, ""); }

static void pyocl_on_error(const char *text, const void *details, size_t size, void *token) {
    post((uintptr_t)token, text ? text : "");
}
