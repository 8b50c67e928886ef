# SPDX-License-Identifier: GPL-2.0-only

bench-programs: build/bench/record-quic

build/bench/record-quic: USES := $(QUIC_PACKAGES)
build/bench/record-quic: private TIME_BITS :=
build/bench/record-quic: $(wildcard selftests/bench/quic/*.[ch]) $(QUIC_SHARED)
	@mkdir -p $(@D)
	$(BUILD_PROGRAM) -Iuserlib/examples
