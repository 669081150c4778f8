#include "disturb.h"

#include "workload.h"

#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PERIOD_NS INT64_C(100000000)
#define NEIGHBOUR_KERNEL_NS INT64_C(10000000)

static enum disturbance current;
static pthread_t thread;
static atomic_bool must_stop;
static pid_t neighbour;
static int to_neighbour;

static void *disturb_regularly(void *unused)
{
    cudaStream_t stream;
    CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    while (!must_stop) {
        sleep_until_ns(now_ns() + PERIOD_NS);
        if (current == BY_FREES) {
            void *memory;
            CHECK_CUDA(cudaMalloc(&memory, (size_t)4 << 20));
            CHECK_CUDA(cudaFree(memory));
        } else if (!launch_new_kernel(stream)) {
            stop("beside-first-launches", "no new kernels are left: run it fewer times or for less long");
        }
    }
    CHECK_CUDA(cudaStreamDestroy(stream));
    return unused;
}

int disturb_as_neighbour(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (bool first = true; poll(&input, 1, 0) == 0; first = false) {
        launch_narrow_kernel(NULL, NEIGHBOUR_KERNEL_NS, NULL);
        CHECK_CUDA(cudaDeviceSynchronize());
        if (first && write(STDIN_FILENO, "!", 1) != 1)
            return 1;
    }
    return 0;
}

/* Returns once its first kernel has run. */
static void start_neighbour(void)
{
    char *arguments[] = {"service", NEIGHBOUR_ARGUMENT, NULL}, ready;
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) != 0 ||
        posix_spawn(&neighbour, "/proc/self/exe", &actions, NULL, arguments, environ) != 0 ||
        close(ends[1]) != 0 || read(ends[0], &ready, 1) != 1)
        stop("beside-a-process", "the other process did not start");
    posix_spawn_file_actions_destroy(&actions);
    to_neighbour = ends[0];
}

void disturb_begin(enum disturbance disturbance)
{
    current = disturbance;
    must_stop = false;
    if (current == BY_ANOTHER_PROCESS)
        start_neighbour();
    else if (current != UNDISTURBED)
        thread = start_thread(disturb_regularly, NULL);
}

void disturb_end(void)
{
    must_stop = true;
    if (current == BY_ANOTHER_PROCESS) {
        close(to_neighbour);
        waitpid(neighbour, NULL, 0);
    } else if (current != UNDISTURBED) {
        pthread_join(thread, NULL);
    }
}
