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
const char *fake_failed_call;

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

static void unlock(int *locked) { pthread_mutex_unlock(&lock); }

#define FAIL_BY_STATUS return refused;
#define FAIL_BY_ERRCODE { if (errcode_ret) *errcode_ret = refused; return NULL; }
#define FAIL_BY_NULL return NULL;
#define FAIL_BY_SILENT return;

#define PYOCL_FUNCTION(result, name, slot, version, owner, if_null, failure, parameters, values) \
    __attribute__((weak)) result fake_##name parameters;                                         \
    static result gate_##name parameters {                                                       \
        __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock);                 \
        cl_int refused = fake_##name ? fake_fault_status : CL_INVALID_OPERATION;                 \
        current_call = #name;                                                                    \
        live(owner);                                                                             \
        if (!fake_##name || is_due_to_fail(#name)) FAIL_##failure                                \
        return fake_##name values;                                                               \
    }
#define pyocl_platform_in(properties) &the_platform
#include "dispatch.inc"
#undef PYOCL_FUNCTION

static cl_int list_platforms(cl_uint room, cl_platform_id *found, cl_uint *count) {
#define PYOCL_FUNCTION(result, name, slot, ...) table[slot] = (void *)gate_##name;
#include "dispatch.inc"
    if (found) *found = (cl_platform_id)&the_platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : (void *)list_platforms;
}
