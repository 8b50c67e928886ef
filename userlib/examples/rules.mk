# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst userlib/%.c,build/%,$(wildcard userlib/examples/*.c))

# The benchmark's recorder is built from these files too.
QUIC_SHARED := $(addprefix userlib/examples/quic/,exchange.c exchange.h \
	seeded.h tls.c tls.h transport.c transport.h)
QUIC_PACKAGES := libngtcp2_crypto_gnutls libngtcp2 gnutls

.PHONY: examples demo demo-bfd
examples: $(EXAMPLES) build/examples/asio build/examples/quic

build/examples/libuv: USES := libuv
build/examples/io_uring: USES := liburing
build/examples/curl: USES := libcurl
build/examples/dtls: USES := mbedtls mbedx509 mbedcrypto
build/examples/quic: USES := $(QUIC_PACKAGES)
build/examples/dtls build/examples/quic: private TIME_BITS :=

# Builds a program from its prerequisites and the packages that USES names.
BUILD_PROGRAM = $(COMPILE) $(if $(USES),$(call package_flags,$(USES))) $(LDFLAGS) \
	-o $@ $(filter %.c %.a,$^) $(if $(USES),$(call package_libs,$(USES)))

$(EXAMPLES): build/%: userlib/%.c $(wildcard userlib/examples/*.h) \
		build/libktwheel.a
	@mkdir -p $(@D)
	$(BUILD_PROGRAM)

build/examples/asio: userlib/examples/asio.cc userlib/examples/example.h \
		$(CXX_HEADERS) build/libktwheel.a
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -Wall -Wextra -D_FILE_OFFSET_BITS=64 -Iuserlib/include \
		$(call package_flags,asio) $(CPPFLAGS) \
		$(or $(CXXFLAGS),-O2 $(filter -m% -fsanitize=%,$(CFLAGS))) \
		-pthread $(LDFLAGS) -o $@ $< build/libktwheel.a

build/examples/quic: $(wildcard userlib/examples/quic/*.[ch]) \
		$(wildcard userlib/examples/*.h) build/libktwheel.a
	@mkdir -p $(@D)
	$(BUILD_PROGRAM)

# The compiler may be among the missing packages, so build in a second step.
demo:
	@selftests/vm/packages build guest demo
	@$(MAKE) -s build/examples/quic
	selftests/vm/run --add build/examples/quic \
		env KTW_BACKEND=kernel build/examples/quic

demo-bfd:
	@selftests/bfd/run
