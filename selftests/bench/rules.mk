# SPDX-License-Identifier: GPL-2.0-only

BENCH_DIRS := selftests/bench $(addprefix selftests/bench/,subjects traffic workloads)
BENCH_SOURCES := $(sort $(wildcard $(BENCH_DIRS:=/*.c)))
BENCH_HEADERS := $(wildcard $(BENCH_DIRS:=/*.h)) \
	userlib/examples/udp.h userlib/tools/common/trace/trace.h
NATIVE_FILES := $(wildcard selftests/bench/native/*.[ch]) selftests/random.h
BENCH_PACKAGES := libev libuv libcsv
BENCH_INCLUDES = $(foreach name,$(BENCH_PACKAGES),$(call package_flags,$(name)))
BENCH_LIBS = $(foreach name,$(BENCH_PACKAGES),$(call package_libs,$(name)))

.PHONY: bench bench-programs

bench:
	selftests/bench/run $(BENCH_FLAGS)

bench-programs: build/bench/bench build/bench/native build/selftests/irqoff

build/obj/bench/%.o: selftests/bench/%.c $(BENCH_HEADERS) $(PUBLIC_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(BENCH_INCLUDES) -c -o $@ $<

build/bench/count.so: selftests/vm/count.c selftests/vm/qemu-plugin.h
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC -o $@ $<

build/bench/bench: $(BENCH_SOURCES:selftests/bench/%.c=build/obj/bench/%.o) \
		$(call tool_objects,$(TRACE_SOURCES)) build/libktwheel.a
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -Wl,-z,now -o $@ $^ $(BENCH_LIBS)

build/bench/native: build/libktwheel.a
build/bench/native-released: build/released/build/libktwheel.a
build/bench/native build/bench/native-released: $(NATIVE_FILES) $(PUBLIC_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -fno-strict-aliasing -Wl,--wrap=clock_gettime -o $@ \
		$(filter %.c,$^) $(filter %.a,$^)
