# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst userlib/%.c,build/%,$(wildcard userlib/examples/*.c))

# The benchmark's recorder is built from these files too.
QUIC_SHARED := $(addprefix userlib/examples/quic/,exchange.c exchange.h \
	seeded.h tls.c tls.h transport.c transport.h)
QUIC_LIBS := -lngtcp2_crypto_gnutls -lngtcp2 -lgnutls

.PHONY: examples demo
examples: $(EXAMPLES) build/examples/asio build/examples/quic

build/examples/libuv: EXAMPLE_LIBS := -luv
build/examples/io_uring: EXAMPLE_LIBS := -luring
build/examples/curl: EXAMPLE_LIBS := -lcurl
build/examples/dtls: EXAMPLE_LIBS := -lmbedtls -lmbedx509 -lmbedcrypto

$(EXAMPLES): build/%: userlib/%.c $(wildcard userlib/examples/*.h) \
		build/libktwheel.a
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< build/libktwheel.a $(EXAMPLE_LIBS)

build/examples/asio: userlib/examples/asio.cc userlib/examples/example.h \
		userlib/include/ktwheel.hpp build/libktwheel.a
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -Wall -Wextra -Iuserlib/include $(CPPFLAGS) \
		$(or $(CXXFLAGS),-O2) -pthread $(LDFLAGS) -o $@ $< build/libktwheel.a

build/examples/quic: $(wildcard userlib/examples/quic/*.[ch]) \
		$(wildcard userlib/examples/*.h) build/libktwheel.a
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $(filter %.c %.a,$^) $(QUIC_LIBS)

# The compiler may be among the missing packages, so build in a second step.
demo:
	@selftests/vm/packages build guest demo
	@$(MAKE) -s build/examples/quic
	selftests/vm/run --add build/examples/quic \
		env KTW_BACKEND=kernel build/examples/quic
