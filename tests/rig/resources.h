/* Counts, and can refuse, what the library asks of the system: memory, threads and
 * descriptors. A program that is linked with resources.c puts its own functions in front of the C library's.
 */
#ifndef TESTS_RIG_RESOURCES_H
#define TESTS_RIG_RESOURCES_H

#include <stdbool.h>

/* Starts counting on this thread, and refuses the k-th request from now; 0 refuses none. */
void resources_watch(long k);

/* The same for every thread but this one. Returns whether an earlier refusal was still to come. */
bool resources_refuse_elsewhere(long k);

/* Stops, and returns how many requests there were. */
long resources_unwatch(void);

#endif
