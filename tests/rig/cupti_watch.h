/* Watches, through CUPTI, what the whole process asks of NVIDIA's driver. */
#ifndef TESTS_RIG_CUPTI_WATCH_H
#define TESTS_RIG_CUPTI_WATCH_H

#include <stdbool.h>

/* False if CUPTI cannot watch here. */
bool cupti_watch(void);

/* Each use is printed, too. */
long cupti_default_stream_uses(void);
#endif
