/* SPDX-License-Identifier: GPL-2.0-only */
/* Compare-and-swap on a word that a process can write to. */
#ifndef _KTWHEEL_SWAP_H
#define _KTWHEEL_SWAP_H

#include <linux/atomic.h>

/*
 * As try_cmpxchg(), but it may also fail with *@old unchanged.
 *
 * On arm64 without the LSE instructions, cmpxchg() repeats an exclusive load and
 * store until no other CPU has written near the word in between. A process could
 * keep that going with interrupts off, so this gives up after a few tries.
 */
static __always_inline bool ktwheel_try_swap(u64 *word, u64 *old, u64 new)
{
#ifdef CONFIG_ARM64
	unsigned int tries = 16, failed;
	u64 expected = *old;

	do {
		failed = 1;
		asm volatile("	ldxr	%[found], %[word]\n"
			     "	cmp	%[found], %[expected]\n"
			     "	b.ne	1f\n"
			     "	stlxr	%w[failed], %[new], %[word]\n"
			     "1:"
			     : [found] "=&r"(*old), [failed] "+&r"(failed),
			       [word] "+Q"(*word)
			     : [expected] "r"(expected), [new] "r"(new)
			     : "cc", "memory");
	} while (failed && *old == expected && --tries);
	/* With the store's release, this orders it fully, as cmpxchg() is. */
	smp_mb();
	return !failed;
#else
	u64 expected = *old;

	*old = cmpxchg(word, expected, new);
	return *old == expected;
#endif
}

#endif /* _KTWHEEL_SWAP_H */
