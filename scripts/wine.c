/* Stand-ins for what Wine 8 lacks, for scripts/windows. */
#include <windows.h>

#ifdef RANDOM

/* The standard library takes its random numbers from this. */
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) {
    return SystemFunction036(bytes, (ULONG)count);
}

#else

#include <x86intrin.h>

enum { LINUX_CLOCK_GETTIME = 228, MONOTONIC = 1, THREAD_CPU_TIME = 3 };

static double linux_nanos(long long clock) {
    long long time[2], call = LINUX_CLOCK_GETTIME;
    __asm__ volatile("syscall" : "+a"(call) : "D"(clock), "S"(time) : "rcx", "r11", "memory");
    return time[0] * 1e9 + time[1];
}

static double counts_per_nano;

/* Reads the counter and the clock at one moment, also if the thread is preempted. */
static void read_both(double *count, double *nanos) {
    do {
        *nanos = linux_nanos(MONOTONIC);
        *count = __rdtsc();
    } while (linux_nanos(MONOTONIC) - *nanos > 20e3);
}

__attribute__((constructor)) static void calibrate(void) {
    double count[2], nanos[2];
    read_both(&count[0], &nanos[0]);
    Sleep(10);
    read_both(&count[1], &nanos[1]);
    counts_per_nano = (count[1] - count[0]) / (nanos[1] - nanos[0]);
}

/* The calling thread's time on a core, in counts of the time-stamp counter, as Windows gives it.
   The linker takes this in place of kernel32's, which always fails. */
BOOL WINAPI __wrap_QueryThreadCycleTime(HANDLE thread, PULONG64 cycles) {
    *cycles = linux_nanos(THREAD_CPU_TIME) * counts_per_nano;
    return thread == GetCurrentThread();
}

#endif
