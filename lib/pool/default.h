#ifndef SLUICE_POOL_DEFAULT_H
#define SLUICE_POOL_DEFAULT_H

#include "pool/pool.h"

/* The pool is being destroyed, so it is not the default any more, if it was. */
void default_pool_forget(sluice_pool *pool);

#endif
