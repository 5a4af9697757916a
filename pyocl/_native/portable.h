/* Locks, clocks and counters on POSIX and Windows. */
#include <stdlib.h>
#include <string.h>

typedef char pyocl_needs_a_64_bit_platform[sizeof(void *) == 8 ? 1 : -1];

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL __thread
#endif

#ifdef _WIN32
#include <windows.h>
#define LOCK_INITIALIZER SRWLOCK_INIT
#define SIGNAL_INITIALIZER CONDITION_VARIABLE_INIT
typedef SRWLOCK pyocl_lock;
typedef CONDITION_VARIABLE pyocl_signal;
#define init_lock InitializeSRWLock
#define acquire_lock AcquireSRWLockExclusive
#define release_lock ReleaseSRWLockExclusive
#define wake WakeConditionVariable
#define wake_all WakeAllConditionVariable
#define yield_core SwitchToThread
#define increment(counter) InterlockedIncrement64((volatile LONG64 *)(counter))
#define decrement(counter) InterlockedDecrement64((volatile LONG64 *)(counter))
#define publish(counter, value) InterlockedExchange64((volatile LONG64 *)(counter), (LONG64)(value))
#define observe(counter) (*(volatile uint64_t *)(counter))

static double now(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

/* Rounded up, because a wait of 0 returns at once. */
static DWORD as_milliseconds(double seconds) { return (DWORD)(seconds * 1e3) + 1; }

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 2
#endif

/* Sleep() lasts until the system's next tick, up to 16 ms. Windows 10 1803 has a finer timer. */
static void sleep_for(double seconds) {
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION,
                                          TIMER_ALL_ACCESS);
    LARGE_INTEGER due; /* in units of 100 ns, and negative for a time from now */
    due.QuadPart = -(LONGLONG)(seconds * 1e7) - 1;
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(as_milliseconds(seconds));
    if (timer) CloseHandle(timer);
}

static void await_signal(pyocl_signal *signal, pyocl_lock *lock, double seconds) {
    SleepConditionVariableSRW(signal, lock, as_milliseconds(seconds), 0);
}
#else
#include <pthread.h>
#include <sched.h>
#include <time.h>
#define LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define SIGNAL_INITIALIZER PTHREAD_COND_INITIALIZER
typedef pthread_mutex_t pyocl_lock;
typedef pthread_cond_t pyocl_signal;
#define init_lock(lock) pthread_mutex_init(lock, NULL)
#define acquire_lock pthread_mutex_lock
#define release_lock pthread_mutex_unlock
#define wake pthread_cond_signal
#define wake_all pthread_cond_broadcast
#define yield_core sched_yield
#define increment(counter) __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST)
#define decrement(counter) __atomic_sub_fetch(counter, 1, __ATOMIC_SEQ_CST)
#define publish(counter, value) __atomic_store_n(counter, value, __ATOMIC_SEQ_CST)
#define observe(counter) __atomic_load_n(counter, __ATOMIC_SEQ_CST)

static double read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static struct timespec as_timespec(double seconds) {
    struct timespec time = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    return time;
}

static double now(void) { return read_clock(CLOCK_MONOTONIC); }

static void sleep_for(double seconds) {
    struct timespec time = as_timespec(seconds);
    nanosleep(&time, NULL);
}

static void await_signal(pyocl_signal *signal, pyocl_lock *lock, double seconds) {
    struct timespec deadline = as_timespec(read_clock(CLOCK_REALTIME) + seconds);
    pthread_cond_timedwait(signal, lock, &deadline);
}
#endif
