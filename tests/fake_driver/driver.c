/* An OpenCL driver whose kernels compute nothing, for what no real driver does on demand.
 *
 * Every function enters through a generated gate, which can make it fail, and goes on to
 * fake_NAME if one of the files below defines that. The fake_* variables are for tests. */

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "types.h"

atomic_int fake_references;          /* creations and retains, less releases */
atomic_int fake_maps;                /* maps, less unmaps */
atomic_int fake_commands;            /* those that have not ended */
atomic_int fake_builds_held;         /* while set, builds stay in progress */
atomic_int fake_calls_to_fault;      /* when this counts down to 0, that call fails */
atomic_int fake_faults_elsewhere;    /* whether other threads' calls count, or the main one's */
atomic_int fake_fault_status = CL_OUT_OF_HOST_MEMORY;
atomic_int fake_is_reset;            /* commands stay pending, but for a blocking wait */
atomic_int fake_releases_held;       /* while set, releasing a queue or memory waits */
const char *fake_failed_call;

static const char *setting(const char *name, const char *usual) {
    return getenv(name) ? getenv(name) : usual;
}

/* With -DFRAMEWORK it is like macOS's: it exports its functions, and its platform is a number. */
#ifdef FRAMEWORK
#define PLATFORM ((void *)0x7f0)
#define PLATFORM_NAME "Apple"
#define PLATFORM_EXTENSIONS ""
#define EXPORT(name) __typeof__(gate_##name) name __attribute__((alias("gate_" #name)));
#else
#define PLATFORM ((void *)&the_platform)
#define PLATFORM_NAME setting("FAKE_NAME", "Fake")
#define PLATFORM_EXTENSIONS "cl_khr_icd"
#define EXPORT(name)
#endif

static void *table[256];
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

#include "objects.h"
#include "devices.h"
#include "programs.h"
#include "commands.h"
#include "memory.h"

static int is_due_to_fail(const char *name) {
    /* Nobody could act on the failure of these. */
    if (!strncmp(name, "clRelease", 9) || !strcmp(name, "clSVMFree")) return 0;
    if ((gettid() != getpid()) != fake_faults_elsewhere) return 0;
    if (fake_calls_to_fault <= 0) return 0;
    if (fake_calls_to_fault == 1) fake_failed_call = name;
    return !--fake_calls_to_fault;
}

static void hold_release(const char *name) {
    if (!strcmp(name, "clReleaseCommandQueue") || !strcmp(name, "clReleaseMemObject"))
        while (fake_releases_held) usleep(1000);
}

static void unlock(int *locked) { pthread_mutex_unlock(&lock); }

#define FAIL_BY_STATUS return refused;
#define FAIL_BY_ERRCODE { if (errcode_ret) *errcode_ret = refused; return NULL; }
#define FAIL_BY_NULL return NULL;
#define FAIL_BY_SILENT return;

#define PYOCL_FUNCTION(result, name, slot, version, owner, if_null, failure, parameters, values) \
    __attribute__((weak)) result fake_##name parameters;                                         \
    static result gate_##name parameters {                                                       \
        hold_release(#name);                                                                     \
        __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock);                 \
        cl_int refused = fake_##name ? fake_fault_status : CL_INVALID_OPERATION;                 \
        current_call = #name;                                                                    \
        live(owner);                                                                             \
        if (!fake_##name || is_due_to_fail(#name)) FAIL_##failure                                \
        return fake_##name values;                                                               \
    }                                                                                            \
    EXPORT(name)
#define pyocl_platform_in(properties) &the_platform
#include "dispatch.inc"
#undef PYOCL_FUNCTION

static cl_int list_platforms(cl_uint room, cl_platform_id *found, cl_uint *count) {
#define PYOCL_FUNCTION(result, name, slot, ...) table[slot] = (void *)gate_##name;
#include "dispatch.inc"
    if (found) *found = PLATFORM;
    if (count) *count = 1;
    return CL_SUCCESS;
}

#ifdef FRAMEWORK
cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *found, cl_uint *count) {
    return list_platforms(room, found, count);
}

int mach_timebase_info(uint32_t *fraction) {
    fraction[0] = 125, fraction[1] = 3;
    return 0;
}
#else
void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : (void *)list_platforms;
}
#endif
