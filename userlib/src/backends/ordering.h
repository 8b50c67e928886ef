/* SPDX-License-Identifier: MIT */
/* Accesses to memory that the module uses at the same time. */
#ifndef KTW_ORDERING_H
#define KTW_ORDERING_H

/* These take a C11 memory order, such as RELAXED. */
#define LOAD(variable, order) __atomic_load_n(&(variable), __ATOMIC_##order)
#define STORE(variable, value, order) \
	__atomic_store_n(&(variable), value, __ATOMIC_##order)

/*
 * On arm64 a SEQ_CST store and load are STLR and LDAR, which hardware keeps in order.
 * QEMU does not when it emulates several CPUs at once, and timers would then be lost.
 */
static inline void order_store_before_load(void)
{
#ifdef __aarch64__
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/* Stores @value in @stored, and returns @loaded as read after a full barrier. */
#define STORE_THEN_LOAD(stored, value, loaded)                     \
	(STORE(stored, value, SEQ_CST), order_store_before_load(), \
	 LOAD(loaded, SEQ_CST))

#endif /* KTW_ORDERING_H */
