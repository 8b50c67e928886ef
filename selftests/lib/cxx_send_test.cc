// SPDX-License-Identifier: GPL-2.0-only
/* ktwheel::sender and ktwheel::datagram. send_test.c tests what the calls do. */
#include <arpa/inet.h>
#include <ktwheel.hpp>
#include <poll.h>

#include <string>

#include "harness.hpp"

using namespace std::chrono_literals;

/* A wheel, and a socket on loopback that sends to itself. */
struct loopback {
	loopback()
	{
		socklen_t size = sizeof(address);

		REQUIRE(!bind(fd, reinterpret_cast<sockaddr *>(&address),
			      size));
		REQUIRE(!getsockname(fd, reinterpret_cast<sockaddr *>(&address),
				     &size));
	}

	std::string receive()
	{
		char bytes[100];
		ssize_t size;

		while ((size = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT)) <
		       0)
			wheel.wait_for(1ms);
		return std::string(bytes, size);
	}

	sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	ktwheel::wheel wheel{ backend_options };
	ktwheel::sender sender{ wheel, fd };
};

TEST(each_way_of_sending_keeps_its_times)
{
	loopback rig;
	ktwheel::datagram datagram(rig.sender);
	const auto start = rig.wheel.now();

	datagram.set("once", 4, rig.address);
	datagram.send_in(5ms);
	REQUIRE(rig.receive() == "once" && rig.wheel.now() >= start + 5ms);
	datagram.send_at(start + 1h);
	REQUIRE(ktwheel::time_point(std::chrono::nanoseconds(
			datagram.info().deadline_ns)) == start + 1h);
	datagram.send_every(start + 10ms, 10ms);
	rig.receive();
	rig.receive();
	REQUIRE(rig.wheel.now() >= start + 20ms);
	datagram.send_between(start, 1h, 2h);
	while (datagram.info().deadline_ns <
	       uint64_t((start + 1h).time_since_epoch().count()))
		rig.wheel.wait_for(1ms);
	REQUIRE(datagram.stop() && !datagram.stop());
	REQUIRE((datagram.info().reason == KTW_SEND_BY_MODULE) ==
		(backend_options.backend == KTW_BACKEND_KERNEL));
}

TEST(callback_gets_an_error_code_and_may_destroy_its_datagram)
{
	loopback rig;
	ktwheel::datagram datagram;
	ktwheel::retry_policy policy;
	std::error_code seen;

	datagram =
		ktwheel::datagram(rig.sender, [&, text = std::string(50, 'x')](
						      std::error_code error) {
			datagram = {};
			REQUIRE(text.size() == 50);
			seen = error;
		});
	policy.first = 1ms;
	policy.max_attempts = 2;
	datagram.set("again", 5, rig.address);
	datagram.send_until_acked(policy);
	while (!seen)
		rig.wheel.wait();
	REQUIRE(seen == std::errc::timed_out);
	REQUIRE(rig.receive() == "again" && rig.receive() == "again");
}

TEST(errors_are_thrown_and_any_order_of_destruction_is_safe)
{
	auto owned = std::make_unique<loopback>();
	ktwheel::datagram datagram(owned->sender);
	ktwheel::sender moved = std::move(owned->sender);

	REQUIRE(error_of([&] { ktwheel::sender(owned->wheel, -1); }) == EBADF);
	REQUIRE(error_of([&] { ktwheel::datagram{ owned->sender }; }) ==
		EINVAL);
	REQUIRE(error_of([&] { datagram.set("", 0); }) == EDESTADDRREQ);
	datagram.set("beat", 4, owned->address);
	datagram.send_every(owned->wheel.now(), 1ms);
	owned.reset();
	REQUIRE(error_of([&] { datagram.send_in(1ms); }) == EINVAL);
	moved = {};
	REQUIRE(!datagram.stop() && !ktwheel::datagram().stop());
}
