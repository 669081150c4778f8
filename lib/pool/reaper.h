/* The pool's polling thread. It backs off while nobody waits, and parks when nothing drains. */
#ifndef SLUICE_POOL_REAPER_H
#define SLUICE_POOL_REAPER_H

#include "pool/pool.h"

sluice_status reaper_start(sluice_pool *pool);

/* Joins the thread, if there is one. */
void reaper_stop(sluice_pool *pool);

/* Under the lock. Wakes the reaper if the lane needs it sooner than it promised to come. */
void reaper_summon(struct lane *lane);

#endif
