// SPDX-License-Identifier: MIT
/*
 * Every handshake has messages of the same sizes, because Ed25519 and X25519
 * have keys and signatures of fixed length and the certificate's serial number
 * is fixed. Sizes that varied, as ECDSA's do, could change the times at which
 * a seeded simulation sends its packets.
 */
#include <err.h>
#include <string.h>
#include <time.h>

#include <gnutls/crypto.h>
#include <gnutls/x509.h>

#include "tls.h"

#define HOST "localhost"
#define PROTOCOL "ktwheel-example"
#define DAY_SECONDS (24 * 60 * 60)
/* QUIC needs TLS 1.3 and forbids its compatibility mode. */
#define PRIORITIES                                                \
	"NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+AES-128-GCM:" \
	"-GROUP-ALL:+GROUP-X25519:%DISABLE_TLS13_COMPAT_MODE"

#define MUST_TLS(call) must_tls(call, #call)

static void must_tls(int result, const char *call)
{
	if (result < 0)
		errx(1, "%s: %s", call, gnutls_strerror(result));
}

static gnutls_x509_crt_t make_certificate(gnutls_x509_privkey_t key)
{
	const unsigned char serial = 1;
	time_t now = time(NULL);
	gnutls_x509_crt_t crt;

	MUST_TLS(gnutls_x509_crt_init(&crt));
	MUST_TLS(gnutls_x509_crt_set_version(crt, 3));
	MUST_TLS(gnutls_x509_crt_set_serial(crt, &serial, sizeof(serial)));
	MUST_TLS(gnutls_x509_crt_set_dn(crt, "CN=" HOST, NULL));
	MUST_TLS(gnutls_x509_crt_set_subject_alt_name(crt, GNUTLS_SAN_DNSNAME,
						      HOST, strlen(HOST),
						      GNUTLS_FSAN_SET));
	MUST_TLS(gnutls_x509_crt_set_activation_time(crt, now));
	MUST_TLS(gnutls_x509_crt_set_expiration_time(crt, now + DAY_SECONDS));
	MUST_TLS(gnutls_x509_crt_set_key(crt, key));
	MUST_TLS(gnutls_x509_crt_sign2(crt, crt, key, GNUTLS_DIG_SHA512, 0));
	return crt;
}

/* The servers present one self-signed certificate, and the clients trust it. */
static gnutls_certificate_credentials_t make_credentials(void)
{
	gnutls_certificate_credentials_t credentials;
	gnutls_x509_privkey_t key;
	gnutls_x509_crt_t crt;

	MUST_TLS(gnutls_x509_privkey_init(&key));
	MUST_TLS(gnutls_x509_privkey_generate(key, GNUTLS_PK_EDDSA_ED25519,
					      GNUTLS_CURVE_TO_BITS(
						      GNUTLS_ECC_CURVE_ED25519),
					      0));
	crt = make_certificate(key);
	MUST_TLS(gnutls_certificate_allocate_credentials(&credentials));
	MUST_TLS(gnutls_certificate_set_x509_key(credentials, &crt, 1, key));
	MUST_TLS(gnutls_certificate_set_x509_trust(credentials, &crt, 1));
	gnutls_x509_crt_deinit(crt);
	gnutls_x509_privkey_deinit(key);
	return credentials;
}

gnutls_session_t tls_open_session(bool server)
{
	static gnutls_certificate_credentials_t credentials;
	const gnutls_datum_t protocol = {
		.data = (unsigned char *)PROTOCOL,
		.size = strlen(PROTOCOL),
	};
	unsigned int role = server ? GNUTLS_SERVER : GNUTLS_CLIENT;
	gnutls_session_t session;

	if (!credentials)
		credentials = make_credentials();
	MUST_TLS(gnutls_init(&session, role | GNUTLS_NO_TICKETS));
	MUST_TLS(gnutls_priority_set_direct(session, PRIORITIES, NULL));
	MUST_TLS(gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE,
					credentials));
	MUST_TLS(gnutls_alpn_set_protocols(session, &protocol, 1,
					   GNUTLS_ALPN_MANDATORY));
	/* QUIC limits the handshake, on a clock that may be a simulated one. */
	gnutls_handshake_set_timeout(session, 0);
	if (!server)
		gnutls_session_set_verify_cert(session, HOST, 0);
	return session;
}

void tls_random(void *buffer, size_t size)
{
	MUST_TLS(gnutls_rnd(GNUTLS_RND_RANDOM, buffer, size));
}
