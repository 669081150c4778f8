/* Just enough of NVIDIA's driver to be loaded and then started. */
#include <stdbool.h>

int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);

enum {
    NOT_INITIALISED = 3
};

static bool started;

int cuInit(unsigned flags)
{
    started = flags == 0;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return started ? 0 : NOT_INITIALISED;
}
