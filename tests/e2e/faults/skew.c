// skew FILE COMMAND...: runs a static program whose wall clock is off by the seconds that FILE holds.
//
// The program and its forks are traced until they exec. They are not told where the vDSO is, so
// they ask the kernel for the time, and the answer is changed. File times stay true.
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// By thread: where the time that it is asking for will be written.
static unsigned long asked[1 << 22];

static long peek(pid_t pid, unsigned long at) { return ptrace(PTRACE_PEEKDATA, pid, at, 0); }

static void poke(pid_t pid, unsigned long at, long word) {
    if (ptrace(PTRACE_POKEDATA, pid, at, word) && errno != ESRCH) abort();
}

static long offset(const char *path) {
    long seconds = 0;
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%ld", &seconds) != 1) abort();
    fclose(file);
    return seconds;
}

static void hide_vdso(pid_t pid, unsigned long at) {
    at += (peek(pid, at) + 2) * sizeof(long);
    while (peek(pid, at)) at += sizeof(long);
    for (at += sizeof(long); peek(pid, at) != AT_NULL; at += 2 * sizeof(long))
        if (peek(pid, at) == AT_SYSINFO_EHDR) poke(pid, at, AT_IGNORE);
}

int main(int count, char **words) {
    int status, has_started = 0, ending = 1;
    if (count < 3) return 2;
    pid_t first = fork(), pid;
    if (first == 0) {
        raise(SIGSTOP);
        execv(words[2], words + 2);
        return 127;
    }
    waitpid(first, &status, WUNTRACED);
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE;
    if (ptrace(PTRACE_SEIZE, first, 0, options | PTRACE_O_EXITKILL)) abort();
    kill(first, SIGCONT);
    while ((pid = waitpid(-1, &status, __WALL)) > 0) {
        if (!WIFSTOPPED(status)) {
            if (pid == first && WIFEXITED(status)) ending = WEXITSTATUS(status);
            continue;
        }
        struct __ptrace_syscall_info call = {0};
        ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call);
        if (status >> 16 == PTRACE_EVENT_EXEC) {
            if (has_started++) {
                ptrace(PTRACE_DETACH, pid, 0, 0);
                continue;
            }
            hide_vdso(pid, call.stack_pointer);
        } else if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
            int is_time = call.entry.nr == SYS_clock_gettime && call.entry.args[0] == CLOCK_REALTIME;
            asked[pid] = is_time ? call.entry.args[1] : 0;
        } else if (call.op == PTRACE_SYSCALL_INFO_EXIT && asked[pid]) {
            poke(pid, asked[pid], peek(pid, asked[pid]) + offset(words[1]));
        }
        int is_signal = status >> 16 == 0 && WSTOPSIG(status) != (SIGTRAP | 0x80);
        ptrace(PTRACE_SYSCALL, pid, 0, is_signal ? WSTOPSIG(status) : 0);
    }
    return ending;
}
