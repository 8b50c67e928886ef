/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The few kernel names that the wheel uses, for builds in user space too. */
#ifndef _KTWHEEL_PORT_H
#define _KTWHEEL_PORT_H

#ifdef __KERNEL__

#include <linux/bitops.h>
#include <linux/limits.h>
#include <linux/math64.h>
#include <linux/prefetch.h>
#include <linux/string.h>
#include <linux/types.h>

#include "trace.h"

#else

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#define S64_MAX INT64_MAX
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define WRITE_ONCE(x, value) ((x) = (value))
/* In the library, nobody reads a node's place without the lock. */
#define smp_store_release(pointer, value) (*(pointer) = (value))
#define OPTIMIZER_HIDE_VAR(x) __asm__("" : "+r"(x))
#define prefetchw(address) __builtin_prefetch(address, 1)
#define container_of(pointer, type, member) \
	((type *)((char *)(pointer)-offsetof(type, member)))
#define div64_u64(a, b) ((a) / (b))
#define __ffs64(x) ((unsigned int)__builtin_ctzll(x))
#define __fls(x) (63 ^ (unsigned long)__builtin_clzll(x))

#define noinline __attribute__((__noinline__))

#define trace_ktwheel_arm(...) ((void)0)
#define trace_ktwheel_cancel(...) ((void)0)
#define trace_ktwheel_cascade(...) ((void)0)
#define trace_ktwheel_expire(...) ((void)0)

#endif /* __KERNEL__ */

#endif /* _KTWHEEL_PORT_H */
