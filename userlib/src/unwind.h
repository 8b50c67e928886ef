/* SPDX-License-Identifier: MIT */
/*
 * Ends a dispatch when an exception, a cancellation or pthread_exit() unwinds it.
 *
 * The compiler's cleanup attribute would do this, but would make the library depend on
 * libgcc. Instead, a function that runs callbacks or sleeps names unwind_personality()
 * as its personality routine. The unwinder calls that routine whenever it unwinds the
 * function's frame. A normal call and return cost nothing.
 *
 * This needs the flags that userlib/rules.mk adds after CFLAGS. On 32-bit Arm, any code
 * with unwind tables depends on libgcc.
 */
#ifndef KTW_UNWIND_H
#define KTW_UNWIND_H

/* 32-bit Arm has unwind tables of its own, where other machines use DWARF's. */
#if defined(__arm__) && !defined(__ARM_DWARF_EH__)
#define UNWIND_ARM
#endif

/* Without glibc, __always_inline is only a hint. */
#define IN_CALLERS_FRAME __attribute__((__always_inline__))

/* Sets the personality routine of the calling function, which must be noinline. */
static inline IN_CALLERS_FRAME void unwind_abandons_dispatch(void)
{
#ifdef UNWIND_ARM
	asm volatile(".personality unwind_personality");
#else
	/* 0x1b is the DWARF encoding of a 32-bit address relative to this place. */
	asm volatile(".cfi_personality 0x1b, unwind_personality");
#endif
}

#endif /* KTW_UNWIND_H */
