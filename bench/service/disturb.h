/* Things that delay urgent work whatever the pool does. */
#ifndef BENCH_DISTURB_H
#define BENCH_DISTURB_H

#include "policy.h"

/* The argument with which the benchmark runs itself as the other process. */
#define NEIGHBOUR_ARGUMENT "--be-the-other-process"

void disturb_begin(enum disturbance disturbance);
void disturb_end(void);

/* Keeps one narrow kernel running until standard input ends. */
int disturb_as_neighbour(void);

#endif
