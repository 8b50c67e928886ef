// SPDX-License-Identifier: MIT
/* This is the only file that uses ngtcp2. It works with versions 0.12 and 1. */
#include <err.h>
#include <netinet/in.h>
#include <stdlib.h>

#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>

#include "tls.h"
#include "transport.h"

#define ID_BYTES 16
#define WINDOW_BYTES (1 << 20)
#define MAX_STREAMS 100
#define NO_STREAM (-1)

struct transport {
	struct transport_options options;
	transport_reader *reader;
	void *reader_data;
	/* A server has no connection until its client's first packet comes. */
	ngtcp2_conn *conn;
	gnutls_session_t session;
	ngtcp2_crypto_conn_ref conn_ref;
	int64_t stream;
	/* The part of the message that ngtcp2 has not yet taken. */
	ngtcp2_vec unsent;
};

/* The owner carries the packets, so ngtcp2 needs no real addresses. */
static struct sockaddr_in no_address = { .sin_family = AF_INET };
static const ngtcp2_path path = {
	.local = { (struct sockaddr *)&no_address, sizeof(no_address) },
	.remote = { (struct sockaddr *)&no_address, sizeof(no_address) },
};

static void must_quic(ngtcp2_ssize result, const char *action)
{
	if (result < 0)
		errx(1, "cannot %s: %s", action, ngtcp2_strerror(result));
}

static ngtcp2_cid random_id(size_t size)
{
	ngtcp2_cid id = { .datalen = size };

	tls_random(id.data, size);
	return id;
}

static void on_random(uint8_t *bytes, size_t size, const ngtcp2_rand_ctx *ctx)
{
	tls_random(bytes, size);
}

static int on_new_id(ngtcp2_conn *conn, ngtcp2_cid *id, uint8_t *token,
		     size_t size, void *data)
{
	*id = random_id(size);
	tls_random(token, NGTCP2_STATELESS_RESET_TOKENLEN);
	return 0;
}

static int on_stream_data(ngtcp2_conn *conn, uint32_t flags, int64_t stream,
			  uint64_t offset, const uint8_t *bytes, size_t size,
			  void *data, void *stream_data)
{
	struct transport *transport = data;

	transport->stream = stream;
	transport->reader(transport->reader_data, bytes, size,
			  flags & NGTCP2_STREAM_DATA_FLAG_FIN);
	ngtcp2_conn_extend_max_offset(conn, size);
	return ngtcp2_conn_extend_max_stream_offset(conn, stream, size);
}

static int on_stream_close(ngtcp2_conn *conn, uint32_t flags, int64_t stream,
			   uint64_t error, void *data, void *stream_data)
{
	struct transport *transport = data;

	if (transport->options.server)
		ngtcp2_conn_extend_max_streams_bidi(conn, 1);
	if (transport->stream == stream)
		transport->stream = NO_STREAM;
	return 0;
}

static const ngtcp2_callbacks callbacks = {
	.rand = on_random,
	.get_new_connection_id = on_new_id,
	.recv_stream_data = on_stream_data,
	.stream_close = on_stream_close,
	.client_initial = ngtcp2_crypto_client_initial_cb,
	.recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
	.recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
	.recv_retry = ngtcp2_crypto_recv_retry_cb,
	.encrypt = ngtcp2_crypto_encrypt_cb,
	.decrypt = ngtcp2_crypto_decrypt_cb,
	.hp_mask = ngtcp2_crypto_hp_mask_cb,
	.update_key = ngtcp2_crypto_update_key_cb,
	.delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
	.delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
	.get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
	.version_negotiation = ngtcp2_crypto_version_negotiation_cb,
};

static ngtcp2_conn *conn_of_session(ngtcp2_crypto_conn_ref *ref)
{
	struct transport *transport = ref->user_data;

	return transport->conn;
}

static void attach_tls(struct transport *transport)
{
	bool server = transport->options.server;
	gnutls_session_t session = tls_open_session(server);

	if (server ? ngtcp2_crypto_gnutls_configure_server_session(session) :
		     ngtcp2_crypto_gnutls_configure_client_session(session))
		errx(1, "cannot prepare a TLS session for QUIC");
	transport->session = session;
	transport->conn_ref.get_conn = conn_of_session;
	transport->conn_ref.user_data = transport;
	gnutls_session_set_ptr(session, &transport->conn_ref);
	ngtcp2_conn_set_tls_native_handle(transport->conn, session);
}

/* A server passes the header of its client's first packet; a client, NULL. */
static void create_conn(struct transport *transport, const ngtcp2_pkt_hd *first,
			uint64_t now)
{
	ngtcp2_cid own_id = random_id(ID_BYTES);
	ngtcp2_transport_params params;
	ngtcp2_settings settings;
	int result;

	ngtcp2_settings_default(&settings);
	settings.initial_ts = now;
	settings.handshake_timeout = transport->options.timeout_ns;
	settings.max_tx_udp_payload_size = TRANSPORT_MAX_PACKET;

	ngtcp2_transport_params_default(&params);
	params.max_idle_timeout = transport->options.timeout_ns;
	params.initial_max_data = WINDOW_BYTES;
	params.initial_max_stream_data_bidi_local = WINDOW_BYTES;
	params.initial_max_stream_data_bidi_remote = WINDOW_BYTES;

	if (first) {
		params.initial_max_streams_bidi = MAX_STREAMS;
		params.original_dcid = first->dcid;
#if NGTCP2_VERSION_NUM >= 0x010000
		params.original_dcid_present = 1;
#endif
		result = ngtcp2_conn_server_new(&transport->conn, &first->scid,
						&own_id, &path, first->version,
						&callbacks, &settings, &params,
						NULL, transport);
	} else {
		ngtcp2_cid peer_id = random_id(ID_BYTES);

		result = ngtcp2_conn_client_new(&transport->conn, &peer_id,
						&own_id, &path,
						NGTCP2_PROTO_VER_V1, &callbacks,
						&settings, &params, NULL,
						transport);
	}
	must_quic(result, "create a connection");
	attach_tls(transport);
}

struct transport *transport_open(const struct transport_options *options,
				 uint64_t now)
{
	struct transport *transport = calloc(1, sizeof(*transport));

	if (!transport)
		err(1, "cannot allocate a connection");
	transport->options = *options;
	transport->stream = NO_STREAM;
	if (!options->server)
		create_conn(transport, NULL, now);
	return transport;
}

void transport_close(struct transport *transport)
{
	if (transport->conn) {
		ngtcp2_conn_del(transport->conn);
		gnutls_deinit(transport->session);
	}
	free(transport);
}

void transport_set_reader(struct transport *transport, transport_reader *reader,
			  void *data)
{
	transport->reader = reader;
	transport->reader_data = data;
}

bool transport_is_ready(const struct transport *transport)
{
	return !transport->options.server && transport->stream == NO_STREAM &&
	       ngtcp2_conn_get_handshake_completed(transport->conn) &&
	       ngtcp2_conn_get_streams_bidi_left(transport->conn);
}

void transport_write(struct transport *transport, const void *bytes,
		     size_t size)
{
	if (!transport->options.server)
		must_quic(ngtcp2_conn_open_bidi_stream(transport->conn,
						       &transport->stream,
						       NULL),
			  "open a stream");
	transport->unsent = (ngtcp2_vec){ (uint8_t *)bytes, size };
}

void transport_receive(struct transport *transport, const uint8_t *packet,
		       size_t size, uint64_t now)
{
	const ngtcp2_pkt_info info = { 0 };
	ngtcp2_pkt_hd header;

	if (!transport->conn) {
		if (ngtcp2_accept(&header, packet, size))
			return;
		create_conn(transport, &header, now);
	}
	must_quic(ngtcp2_conn_read_pkt(transport->conn, &path, &info, packet,
				       size, now),
		  "read a packet");
}

bool transport_expire(struct transport *transport, uint64_t now)
{
	int result = ngtcp2_conn_handle_expiry(transport->conn, now);

	if (result == NGTCP2_ERR_IDLE_CLOSE ||
	    result == NGTCP2_ERR_HANDSHAKE_TIMEOUT)
		return false;
	must_quic(result, "handle an expiry");
	return true;
}

/* Returns the packet's size, or 0 if nothing can be sent now. */
static size_t write_packet(struct transport *transport, uint8_t *packet,
			   uint64_t now)
{
	ngtcp2_vec *unsent = &transport->unsent;
	ngtcp2_ssize size = 0, taken = 0;

	if (unsent->len)
		size = ngtcp2_conn_writev_stream(transport->conn, NULL, NULL,
						 packet, TRANSPORT_MAX_PACKET,
						 &taken,
						 NGTCP2_WRITE_STREAM_FLAG_FIN,
						 transport->stream, unsent, 1,
						 now);
	/* Acknowledgements and retransmissions go out without new data too. */
	if (!unsent->len || size == NGTCP2_ERR_STREAM_DATA_BLOCKED)
		size = ngtcp2_conn_write_pkt(transport->conn, NULL, NULL,
					     packet, TRANSPORT_MAX_PACKET, now);
	must_quic(size, "write a packet");
	if (taken > 0) {
		unsent->base += taken;
		unsent->len -= taken;
	}
	return size;
}

void transport_send(struct transport *transport, uint64_t now)
{
	const struct transport_options *options = &transport->options;
	uint8_t packet[TRANSPORT_MAX_PACKET];
	size_t limit = SIZE_MAX, size;

	if (!transport->conn)
		return;
	if (options->paced)
		limit = ngtcp2_conn_get_send_quantum(transport->conn);
	for (size_t sent = 0; sent < limit; sent += size) {
		size = write_packet(transport, packet, now);
		if (!size)
			break;
		options->transmit(options->owner, packet, size);
	}
	if (options->paced)
		ngtcp2_conn_update_pkt_tx_time(transport->conn, now);
}

uint64_t transport_deadline(const struct transport *transport)
{
	if (!transport->conn)
		return UINT64_MAX;
	return ngtcp2_conn_get_expiry(transport->conn);
}
