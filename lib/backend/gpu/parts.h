/* The parts of the GPU backend that have files of their own. Each fills in its rows of the table. */
#ifndef SLUICE_BACKEND_GPU_PARTS_H
#define SLUICE_BACKEND_GPU_PARTS_H

#include "backend/backend.h"

void heaps_start(struct backend *table);
void handles_start(struct backend *table);
void compiler_start(struct backend *table);

#endif
