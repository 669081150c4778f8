/* What a program would do with a BLAS or sparse handle. The library is the copy that Sluice has loaded. */
#ifndef TESTS_RIG_LIBRARIES_H
#define TESTS_RIG_LIBRARIES_H

#include "rig.h"

enum pointer_mode {
    RESULT_ON_HOST,
    RESULT_ON_DEVICE
};

/* Skips the program if either library is missing. Call it before any other of these. */
void libraries_find(void);

bool library_has(sluice_library library, const char *function);

/* For getters and setters of an int, such as "GetPointerMode". Like the rest, the setter returns 0 for
 * success and may be called on any thread. */
int library_get(sluice_library library, const char *function, void *handle);
int library_set(sluice_library library, const char *function, void *handle, int value);
void *library_stream(sluice_library library, void *handle);

void *library_create_unbound(sluice_library library);
void library_destroy(sluice_library library, void *handle);

int blas_dot(void *handle, int count, const double *x, const double *y, double *result);

/* `product = a * b`, all square. Only the real libraries have it. */
int blas_multiply(void *handle, int size, const double *a, const double *b, double *product);

/* From where each row's entries start to the row of each entry. */
int sparse_expand_rows(void *handle, const int *starts, int count, int rows, int *out);

#endif
