/* Keeping the program's signal handlers in force.
 *
 * Each copy of LLVM installs handlers for 15 signals, once, when it is first used. So the calls in
 * which a driver may first use it are bracketed, and whatever a driver has installed is undone. */

static THREAD_LOCAL int calls_in_driver;

#ifdef _WIN32
static void pyocl_note_signals(void) {}
static void pyocl_restore_signals(void) {}
static void pyocl_defer_signals(const int *numbers, int count) {}
static int pyocl_defers_signals(void) { return 0; }
static void pyocl_resume_signals(void) {}
static void pyocl_resume_signals_in_child(void) {}
static void preempt_llvm(const void *object) {}
static void *pyocl_driver_symbol(const void *object, const char *name) { return NULL; }
#else
#include <dlfcn.h>
#include <signal.h>

/* glibc 2.34 gave these functions new versions, which would keep a wheel off older systems. */
#if __GLIBC_MINOR__ >= 34 && (defined __x86_64__ || defined __aarch64__)
#ifdef __x86_64__
#define FIRST_VERSION(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5");
#else
#define FIRST_VERSION(name) __asm__(".symver " #name ", " #name "@GLIBC_2.17");
#endif
FIRST_VERSION(dladdr) FIRST_VERSION(dlclose) FIRST_VERSION(dlopen) FIRST_VERSION(dlsym)
#endif

#define STANDARD_SIGNALS 32

static struct sigaction program_actions[STANDARD_SIGNALS], driver_division;
static int open_brackets;
static THREAD_LOCAL int is_program_thread;
static pyocl_lock signals_lock = LOCK_INITIALIZER;

/* Searches the library that holds `address`, and those that it is linked with. */
static void *symbol_near(const void *address, const char *name) {
    Dl_info place;
    void *library = dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : 0;
    if (!library) return NULL;
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol;
}

static void *pyocl_driver_symbol(const void *object, const char *name) {
    return symbol_near(*(void *const *)object, name);
}

/* Another thread may install a handler of the program's own during a driver's call. */
static int is_from_driver(void *handler) {
    Dl_info place;
    if (!dladdr(handler, &place)) return 0;
    const char *slash = strrchr(place.dli_fname, '/'), *name = slash ? slash : place.dli_fname;
    return strstr(name, "LLVM") || strstr(name, "clang") ||
           symbol_near(handler, "clGetExtensionFunctionAddress");
}

static void take_action(const struct sigaction *action, int number, siginfo_t *info, void *context) {
    if (action->sa_handler == SIG_DFL) {
        sigaction(number, action, NULL);
        raise(number);
    } else if (action->sa_handler != SIG_IGN) {
        if (action->sa_flags & SA_SIGINFO) action->sa_sigaction(number, info, context);
        else action->sa_handler(number);
    }
}

/* OpenCL C may divide an integer by zero, and a driver for x86 may count on its handler to step
 * over the instruction. It gets the traps of threads that may be in a kernel, and the program
 * every other SIGFPE. */
static void on_arithmetic_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code == FPE_INTDIV && (calls_in_driver || !is_program_thread)) {
        driver_division.sa_sigaction(number, info, context);
    } else {
        take_action(&program_actions[SIGFPE], number, info, context);
    }
}

static void review_signals(void) {
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction found, *own = &program_actions[number];
        if (sigaction(number, NULL, &found) || found.sa_sigaction == on_arithmetic_signal) continue;
        if (!open_brackets || found.sa_handler == own->sa_handler ||
            !is_from_driver((void *)found.sa_handler)) {
            *own = found;
            continue;
        }
        /* LLVM's handler, which only reports a crash, is good for one signal. */
        if (number == SIGFPE && found.sa_flags & SA_SIGINFO && !(found.sa_flags & SA_RESETHAND))
            driver_division = found;
        if (number == SIGFPE && driver_division.sa_sigaction) {
            found = driver_division;
            found.sa_sigaction = on_arithmetic_signal;
            sigaction(number, &found, NULL);
        } else {
            sigaction(number, own, NULL);
        }
    }
}

static void pyocl_note_signals(void) {
    is_program_thread = 1;
    acquire_lock(&signals_lock);
    review_signals();
    open_brackets++;
    release_lock(&signals_lock);
}

static void pyocl_restore_signals(void) {
    acquire_lock(&signals_lock);
    review_signals();
    open_brackets--;
    release_lock(&signals_lock);
}

/* Deferring is for the main thread. Python's own signal() would lose an action's flags. */

static struct sigaction deferred_actions[STANDARD_SIGNALS];
static volatile sig_atomic_t is_deferring, has_arrived[STANDARD_SIGNALS];

/* A library that installs a handler meanwhile may keep this one, and call it long afterwards. */
static void note_arrival(int number, siginfo_t *info, void *context) {
    if (is_deferring) has_arrived[number] = 1;
    else take_action(&deferred_actions[number], number, info, context);
}

static int pyocl_defers_signals(void) { return is_deferring; }

static void pyocl_defer_signals(const int *numbers, int count) {
    struct sigaction noting = {.sa_sigaction = note_arrival, .sa_flags = SA_SIGINFO | SA_RESTART};
    acquire_lock(&signals_lock);
    review_signals();
    is_deferring = 1;
    for (int i = 0; i < count; i++) {
        int number = numbers[i];
        if (number >= STANDARD_SIGNALS || number == SIGFPE) continue;
        if (program_actions[number].sa_sigaction == note_arrival) continue;
        sigaction(number, &noting, &deferred_actions[number]);
        program_actions[number] = noting;
    }
    release_lock(&signals_lock);
}

static void pyocl_resume_signals(void) {
    acquire_lock(&signals_lock);
    review_signals();
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        if (program_actions[number].sa_sigaction != note_arrival) continue; /* or replaced since */
        program_actions[number] = deferred_actions[number];
        sigaction(number, &program_actions[number], NULL);
    }
    is_deferring = 0;
    release_lock(&signals_lock);
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        if (!has_arrived[number]) continue;
        has_arrived[number] = 0;
        raise(number);
    }
}

/* After a fork, the thread that deferred them or that held the lock may be gone. */
static void pyocl_resume_signals_in_child(void) {
    init_lock(&signals_lock);
    for (int number = 1; number < STANDARD_SIGNALS; number++) has_arrived[number] = 0;
    if (is_deferring) pyocl_resume_signals();
}

/* A driver may first use LLVM at a launch, on a thread of its own, where no bracket reaches. So
 * have LLVM install its handlers now. This also keeps them out of the whole of a long build. */
static void preempt_llvm(const void *object) {
    void (*install)(void) = pyocl_driver_symbol(object, "LLVMEnablePrettyStackTrace");
    if (!install) return;
    pyocl_note_signals();
    install();
    pyocl_restore_signals();
}
#endif
