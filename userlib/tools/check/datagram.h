/* SPDX-License-Identifier: MIT */
/* Finding out who sends this user's datagrams. */
#ifndef TOOLS_CHECK_DATAGRAM_H
#define TOOLS_CHECK_DATAGRAM_H

#include <stdbool.h>

/**
 * struct datagram_verdict - the result
 * @by_module: the module has sent the datagram
 * @reason: what happened, as a clause; the caller frees it
 * @advice: what to do, or NULL
 */
struct datagram_verdict {
	bool by_module;
	char *reason;
	const char *advice;
};

/* Sends one datagram to a socket of the process's own, on loopback. */
struct datagram_verdict datagram_try(void);

#endif /* TOOLS_CHECK_DATAGRAM_H */
