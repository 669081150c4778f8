/* Asynchronous acquires. On a lease pool each is a waiter like any other, with no thread behind it. */
#ifndef SLUICE_POOL_REQUEST_H
#define SLUICE_POOL_REQUEST_H

#include "pool/pool.h"

/* Under the lock. Times out those that are overdue, and returns the next deadline. */
int64_t requests_expire(struct lane *lane);

#endif
