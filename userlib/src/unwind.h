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

#ifdef __GCC_HAVE_DWARF2_CFI_ASM
/* For a function that is never inlined. 0x1b says that the address is relative. */
#define ABANDON_DISPATCH_IF_UNWOUND() \
	asm volatile(".cfi_personality 0x1b, unwind_personality")
#else
#define ABANDON_DISPATCH_IF_UNWOUND() ((void)0)
#endif

#endif /* KTW_UNWIND_H */
