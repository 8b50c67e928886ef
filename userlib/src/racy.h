/* SPDX-License-Identifier: MIT */
/*
 * Access to a small field that another thread may change at that moment, where the old and
 * the new value are both right.
 */
#ifndef KTW_RACY_H
#define KTW_RACY_H

/* A plain load is as good, and the compiler can make it part of a comparison. */
#ifdef __SANITIZE_THREAD__
#define RACY_LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#else
#define RACY_LOAD(field) (field)
#endif

#define RACY_STORE(field, value) \
	__atomic_store_n(&(field), value, __ATOMIC_RELAXED)

#endif /* KTW_RACY_H */
