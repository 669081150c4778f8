/* A stand-in for NVRTC and hipRTC whose every call can be failed. Its image is an object file with no
 * sections. */
#include "state.h"

#include <elf.h>
#include <stdlib.h>

enum {
    OUT_OF_MEMORY = 1,
    ARCHITECTURE = 50
};

static int outcome(void)
{
    return enter() ? OUT_OF_MEMORY : 0;
}

static int version(int *major, int *minor)
{
    *major = *minor = 0;
    return outcome();
}

static int count_architectures(int *count)
{
    *count = 1;
    return outcome();
}

static int list_architectures(int *known)
{
    *known = ARCHITECTURE;
    return outcome();
}

static int create(void **program)
{
    int result = outcome();
    *program = result ? NULL : malloc(1);
    return result;
}

static int destroy(void **program)
{
    free(*program);
    return outcome();
}

static int measure_log(const void *program, size_t *size)
{
    (void)program;
    *size = 1;
    return outcome();
}

static int measure_image(const void *program, size_t *size)
{
    (void)program;
    *size = sizeof(Elf64_Ehdr);
    return outcome();
}

static int get_image(const void *program, Elf64_Ehdr *image)
{
    (void)program;
    *image = (Elf64_Ehdr){.e_ident = ELFMAG};
    return outcome();
}

/* clang-format off */
#define EXPORT_COMPILER(prefix, image)                                                                       \
    EXPORT(prefix##CreateProgram, create) EXPORT(prefix##DestroyProgram, destroy)                            \
    EXPORT(prefix##CompileProgram, outcome)                                                                  \
    EXPORT(prefix##GetProgramLogSize, measure_log) EXPORT(prefix##GetProgramLog, outcome)                    \
    EXPORT(prefix##Get##image##Size, measure_image) EXPORT(prefix##Get##image, get_image)

EXPORT_COMPILER(hiprtc, Code)
EXPORT_COMPILER(nvrtc, PTX) EXPORT(nvrtcVersion, version)
EXPORT(nvrtcGetNumSupportedArchs, count_architectures) EXPORT(nvrtcGetSupportedArchs, list_architectures)
    /* clang-format on */
