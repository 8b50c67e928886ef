# SPDX-License-Identifier: GPL-2.0-only

bench-programs: build/bench/record-quic

build/bench/record-quic: $(wildcard selftests/bench/quic/*.[ch]) $(QUIC_SHARED)
	@mkdir -p $(@D)
	$(COMPILE) -Iuserlib/examples $(LDFLAGS) -o $@ $(filter %.c,$^) $(QUIC_LIBS)
