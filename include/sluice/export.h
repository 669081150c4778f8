/** @file
 * Linkage and attributes that the other headers share.
 */
#ifndef SLUICE_EXPORT_H
#define SLUICE_EXPORT_H

#include <stddef.h>
#include <stdint.h>

#define SLUICE_API __attribute__((visibility("default")))

/** Marks a call whose result says whether its output may be used at all. */
#define SLUICE_MUST_CHECK __attribute__((warn_unused_result))

#ifdef __cplusplus
#define SLUICE_BEGIN_DECLS extern "C" {
#define SLUICE_END_DECLS }
#else
#define SLUICE_BEGIN_DECLS
#define SLUICE_END_DECLS
#endif

#endif
