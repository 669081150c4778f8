#include "complain.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>

int complain(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fflush(stdout);
    vwarnx(format, arguments);
    va_end(arguments);
    return status;
}
