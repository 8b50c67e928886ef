/* SPDX-License-Identifier: MIT */
/*
 * Ends a dispatch when an exception, a cancellation or pthread_exit() unwinds it.
 *
 * The compiler's own clean-ups would make the library need libgcc. Instead, the
 * function that is to be noticed names a routine of ours as its personality. The
 * unwinder calls that as it passes, and nothing is run at any other time.
 */
#ifndef KTW_UNWIND_H
#define KTW_UNWIND_H

/* Without glibc, __always_inline is only a hint. */
#define IN_CALLERS_FRAME __attribute__((__always_inline__))

/* For a function that is never inlined itself. */
static inline IN_CALLERS_FRAME void unwind_abandons_dispatch(void)
{
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
	/* 0x1b says that the address is relative. */
	asm volatile(".cfi_personality 0x1b, unwind_personality");
#endif
}

#endif /* KTW_UNWIND_H */
