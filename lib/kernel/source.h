/* What a run-time compiler is given. Each result is from malloc(), or NULL if that failed. */
#ifndef SLUICE_KERNEL_SOURCE_H
#define SLUICE_KERNEL_SOURCE_H

#include <sluice/detail/descriptor.h>

char *source_of(const sluice_kernel *kernel);

/* The name of the function that the source defines. */
char *source_entry_name(const sluice_kernel *kernel);

#endif
