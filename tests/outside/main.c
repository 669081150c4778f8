/* A program that knows Sluice only as its build system finds it. */
#include <sluice/sluice.h>

#include <stdio.h>

SLUICE_KERNEL(root, (SLUICE_INOUT(double, x)), x = sqrt(x);)

int main(void)
{
    double x = 49;
    sluice_exec exec;
    if (sluice_exec_open(NULL, SLUICE_NORMAL, SLUICE_FOREVER, &exec) != SLUICE_OK ||
        sluice_launch(&exec, root, sluice_range1(1), sluice_array(&x, 1)) != SLUICE_OK ||
        sluice_exec_finish(&exec) != SLUICE_OK)
        puts(sluice_last_error());
    return x != 7;
}
