// SPDX-License-Identifier: MIT
/*
 * A wheel in an Asio program: an echo server that closes idle connections.
 *
 * wheel_watcher is all the glue. Each connection owns a ktwheel::timer where it
 * would otherwise own an asio::steady_timer. Moving that timer's deadline runs no
 * handler and allocates nothing.
 */
#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#include <ktwheel.hpp>

#include "example.h"

using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr int clients = 8;
constexpr auto first_request_timeout = 2min;
constexpr auto idle_timeout = 20ms;

/*
 * Runs a wheel's callbacks as handlers of an io_context. A wheel belongs to one
 * thread, so only one thread may run that io_context.
 */
class wheel_watcher
{
public:
	wheel_watcher(asio::io_context &io, ktwheel::wheel &wheel)
		: wheel_(wheel), descriptor_(io, wheel.fd())
	{
		wait();
	}

	/* The descriptor is the wheel's, so Asio must not close it. */
	~wheel_watcher()
	{
		descriptor_.release();
	}

private:
	void wait()
	{
		const auto ready = [this](std::error_code error) {
			if (error)
				return;
			/* This comes first, because a callback may throw. */
			wait();
			wheel_.dispatch();
		};

		descriptor_.async_wait(descriptor_.wait_read, ready);
	}

	ktwheel::wheel &wheel_;
	asio::posix::stream_descriptor descriptor_;
};

/*
 * Only its pending read or write keeps a connection alive. The timer can capture
 * a plain "this", because it is destroyed with the connection and never fires
 * afterwards.
 */
class connection : public std::enable_shared_from_this<connection>
{
public:
	connection(tcp::socket socket, ktwheel::wheel &wheel)
		: socket_(std::move(socket)),
		  timer_(wheel, [this] { socket_.close(); })
	{
		timer_.arm_in(first_request_timeout);
	}

	void read()
	{
		const auto self = shared_from_this();
		const auto done = [self](std::error_code error, size_t size) {
			if (!error)
				self->echo(size);
		};

		socket_.async_read_some(asio::buffer(buffer_), done);
	}

private:
	void echo(size_t size)
	{
		const auto self = shared_from_this();
		const auto done = [self](std::error_code error, size_t) {
			if (error)
				return;
			self->timer_.arm_in(idle_timeout);
			self->read();
		};

		asio::async_write(socket_, asio::buffer(buffer_, size), done);
	}

	tcp::socket socket_;
	ktwheel::timer timer_;
	std::array<char, 256> buffer_;
};

static void accept_next(tcp::acceptor &acceptor, ktwheel::wheel &wheel)
{
	acceptor.async_accept([&](std::error_code error, tcp::socket socket) {
		EXPECT(!error);
		std::make_shared<connection>(std::move(socket), wheel)->read();
		accept_next(acceptor, wheel);
	});
}

/* Each client sends one request, and then reads until the server hangs up. */
static void run_clients(const tcp::endpoint &server)
{
	const std::string request = "hello";
	const auto start = std::chrono::steady_clock::now();
	asio::io_context io;
	std::vector<tcp::socket> sockets;

	for (int i = 0; i < clients; i++) {
		sockets.emplace_back(io).connect(server);
		asio::write(sockets.back(), asio::buffer(request));
	}
	for (tcp::socket &socket : sockets) {
		std::error_code error;
		std::string reply;

		asio::read(socket, asio::dynamic_buffer(reply), error);
		EXPECT(reply == request && error == asio::error::eof);
		EXPECT(std::chrono::steady_clock::now() >=
		       start + idle_timeout);
	}
	std::printf("%d connections echoed, and closed when idle\n", clients);
}

int main()
{
	alarm(60); /* a lost timer must not hang the example */

	asio::io_context io;
	ktwheel::wheel wheel;
	wheel_watcher watcher(io, wheel);
	tcp::acceptor acceptor(io, { asio::ip::address_v4::loopback(), 0 });
	std::thread client([&io, server = acceptor.local_endpoint()] {
		run_clients(server);
		io.stop();
	});

	accept_next(acceptor, wheel);
	io.run();
	client.join();
	return 0;
}
