/* SPDX-License-Identifier: MIT */
/* TLS 1.3 sessions for QUIC, with a key and a certificate made at run time. */
#ifndef QUIC_TLS_H
#define QUIC_TLS_H

#include <stdbool.h>

#include <gnutls/gnutls.h>

/* Free the session with gnutls_deinit(). Any failure ends the program. */
gnutls_session_t tls_open_session(bool server);

/* Fills the buffer with bytes that nobody can predict. */
void tls_random(void *buffer, size_t size);

#endif /* QUIC_TLS_H */
