// SPDX-License-Identifier: MIT
/*
 * A DTLS handshake by Mbed TLS over lossy UDP, with its timers on a wheel.
 *
 * The first three ClientHellos are lost, and so is the client's first Finished.
 * Mbed TLS must resend after 100, 200 and 400 ms, start again from 100 ms for
 * the later flight, and complete. set_delay() and get_delay() are all the glue.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>

#include <ktwheel.h>
#include <mbedtls/ssl.h>

#include "example.h"
#include "udp.h"

#define TIMEOUT_MS 100
#define LOST_HELLOS 3

/* Where a datagram gives the type of its first handshake message. */
#define MESSAGE_TYPE_OFFSET 13

struct peer {
	mbedtls_ssl_context ssl;
	mbedtls_ssl_config config;
	int socket;
	struct ktw_timer timer;
	uint64_t intermediate_ns;
	bool expired;
	bool connected;
};

static struct ktw *wheel;
static struct peer client, server;
static unsigned int hellos, key_exchanges;

static void set_delay(void *data, uint32_t intermediate_ms, uint32_t final_ms)
{
	uint64_t now = ktw_now(wheel);
	struct peer *peer = data;

	peer->expired = false;
	peer->intermediate_ns = now + intermediate_ms * KTW_MSEC;
	if (final_ms)
		MUST(ktw_arm_at(&peer->timer, now + final_ms * KTW_MSEC));
	else
		ktw_cancel(&peer->timer);
}

/* Returns -1 if cancelled, and otherwise how many of the two delays have passed. */
static int get_delay(void *data)
{
	struct peer *peer = data;

	if (peer->expired)
		return 2;
	if (!ktw_pending(&peer->timer))
		return -1;
	return ktw_now(wheel) >= peer->intermediate_ns;
}

static void advance(struct peer *peer)
{
	int result = mbedtls_ssl_handshake(&peer->ssl);

	if (result && result != MBEDTLS_ERR_SSL_WANT_READ)
		errx(1, "the handshake failed with -%#x", -result);
	peer->connected = !result;
}

static void on_timeout(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		       void *data)
{
	struct peer *peer = data;

	peer->expired = true;
	advance(peer);
}

/* Watches the client's flights, checks their times and picks those to lose. */
static bool is_lost(const unsigned char *datagram)
{
	static uint64_t last_ns;
	uint64_t now = ktw_now(wheel), waited_ms = (now - last_ns) / KTW_MSEC;

	last_ns = now;
	if (datagram[MESSAGE_TYPE_OFFSET] == MBEDTLS_SSL_HS_CLIENT_HELLO) {
		if (hellos) {
			printf("ClientHello resent after %" PRIu64 " ms\n",
			       waited_ms);
			EXPECT(waited_ms >= (uint64_t)TIMEOUT_MS
						    << (hellos - 1));
		}
		return hellos++ < LOST_HELLOS;
	}
	if (key_exchanges)
		printf("Finished resent after %" PRIu64 " ms\n", waited_ms);
	EXPECT(!key_exchanges || waited_ms >= TIMEOUT_MS);
	return !key_exchanges++;
}

static int send_datagram(void *data, const unsigned char *buffer, size_t size)
{
	struct peer *peer = data;

	if (peer == &client && is_lost(buffer))
		return size;
	if (send(peer->socket, buffer, size, 0) < 0)
		err(1, "send");
	return size;
}

static int receive_datagram(void *data, unsigned char *buffer, size_t size)
{
	struct peer *peer = data;
	ssize_t length = recv(peer->socket, buffer, size, 0);

	if (length < 0 && errno != EAGAIN)
		err(1, "recv");
	return length < 0 ? MBEDTLS_ERR_SSL_WANT_READ : length;
}

/*
 * This does not wait for entropy, which a guest that has just booted may lack. Do not
 * make real keys with it.
 */
static int get_random(void *data, unsigned char *buffer, size_t size)
{
	return getrandom(buffer, size, GRND_INSECURE) != (ssize_t)size;
}

static void peer_open(struct peer *peer, int role, int fd, uint32_t timeout_ms)
{
	static const int suites[] = { MBEDTLS_TLS_PSK_WITH_AES_128_GCM_SHA256,
				      0 };
	static const unsigned char key[] = "only an example", name[] = "client";
	mbedtls_ssl_config *config = &peer->config;

	peer->socket = fd;
	MUST(ktw_timer_init(&peer->timer, wheel, 0, on_timeout, peer));

	mbedtls_ssl_config_init(config);
	EXPECT(!mbedtls_ssl_config_defaults(config, role,
					    MBEDTLS_SSL_TRANSPORT_DATAGRAM,
					    MBEDTLS_SSL_PRESET_DEFAULT));
	EXPECT(!mbedtls_ssl_conf_psk(config, key, sizeof(key), name,
				     sizeof(name)));
	mbedtls_ssl_conf_ciphersuites(config, suites);
	mbedtls_ssl_conf_rng(config, get_random, NULL);
	mbedtls_ssl_conf_dtls_cookies(config, NULL, NULL, NULL);
	mbedtls_ssl_conf_handshake_timeout(config, timeout_ms, 60000);

	mbedtls_ssl_init(&peer->ssl);
	EXPECT(!mbedtls_ssl_setup(&peer->ssl, config));
	mbedtls_ssl_set_bio(&peer->ssl, peer, send_datagram, receive_datagram,
			    NULL);
	mbedtls_ssl_set_timer_cb(&peer->ssl, peer, set_delay, get_delay);
}

static void peer_close(struct peer *peer)
{
	EXPECT(!ktw_pending(&peer->timer));
	mbedtls_ssl_free(&peer->ssl);
	mbedtls_ssl_config_free(&peer->config);
	ktw_timer_destroy(&peer->timer);
}

int main(void)
{
	int sockets[2];

	udp_pair(sockets);
	MUST(ktw_open(&wheel, NULL));
	peer_open(&client, MBEDTLS_SSL_IS_CLIENT, sockets[0], TIMEOUT_MS);
	/* The server's time-out is long, so that only the client resends. */
	peer_open(&server, MBEDTLS_SSL_IS_SERVER, sockets[1], 60000);

	advance(&client);
	while (!client.connected || !server.connected) {
		struct pollfd fds[] = {
			{ .fd = client.socket, .events = POLLIN },
			{ .fd = server.socket, .events = POLLIN },
			{ .fd = ktw_fd(wheel), .events = POLLIN },
		};

		EXPECT(poll(fds, 3, 30000) > 0);
		if (fds[0].revents)
			advance(&client);
		else if (fds[1].revents)
			advance(&server);
		else
			MUST(ktw_dispatch(wheel, 0));
	}
	EXPECT(hellos > LOST_HELLOS && key_exchanges > 1);
	printf("connected with %s\n", mbedtls_ssl_get_version(&client.ssl));

	peer_close(&client);
	peer_close(&server);
	ktw_close(wheel);
	return 0;
}
