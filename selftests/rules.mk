# SPDX-License-Identifier: GPL-2.0-only

T := build/selftests
KSELFTEST = $(shell selftests/vm/kernel tools)/tools/testing/selftests
TEST_HEADERS := $(wildcard selftests/*.h selftests/device/*.h selftests/lib/*.h \
	selftests/host/*.h) $(LIB_HEADERS)
# The harness compares signed with unsigned, and leaves fields to default.
BUILD_TEST = mkdir -p $(@D) && $(COMPILE) -Iselftests -isystem $(KSELFTEST) \
	-Wno-sign-compare -Wno-shadow -Wno-missing-prototypes \
	-Wno-missing-field-initializers -Werror -o $@ $(filter %.c %.a,$^)
ASAN := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

MODEL := selftests/host/model.c selftests/host/invariants.c $(WHEEL_SOURCES)

TEST_PROGRAMS := $(sort $(filter $(T)/%,$(shell selftests/list)))

# An arm64 kernel with 16 KiB pages cannot run 32-bit programs. For it, the
# programs that end in _32 are 64-bit, and differ only in being static.
M32 = $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),-m32)

$(T)/host/wheel_test_%: selftests/host/wheel_test.c $(MODEL) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) $(ASAN) -DKTWHEEL_SLOTS=$*

$(T)/wheel_fuzz: CC = clang
$(T)/wheel_fuzz: selftests/host/wheel_fuzz.c $(MODEL) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) $(ASAN) -fsanitize=fuzzer

$(T)/guest/device_%: selftests/device/%.c $(TEST_HEADERS)
	$(BUILD_TEST) -luring

# A test of the device may use the library too.
$(patsubst selftests/device/%.c,$(T)/guest/device_%, \
	$(shell grep -l '<ktwheel.h>' selftests/device/*.c)): build/libktwheel.a

$(T)/guest/device_%_32: selftests/device/%.c $(TEST_HEADERS)
	$(BUILD_TEST) $(M32) -static

$(T)/guest/lib_%: selftests/lib/%.c build/libktwheel.a $(TEST_HEADERS)
	$(BUILD_TEST)

CXX_TEST_HEADERS := selftests/lib/harness.hpp $(CXX_HEADERS)
BUILD_CXX_TEST = mkdir -p $(@D) && $(CXX) -std=c++17 -O2 -Wall -Wextra -Werror \
	-Iuserlib/include -pthread -o $@ $(filter %.cc %.a %.o,$^)

$(T)/guest/lib_%: selftests/lib/%.cc build/libktwheel.a $(CXX_TEST_HEADERS)
	$(BUILD_CXX_TEST)

$(T)/host/asan_%: selftests/lib/%.cc $(T)/asan.o $(CXX_TEST_HEADERS)
	$(BUILD_CXX_TEST) $(ASAN)

$(T)/host/tsan_%: selftests/lib/%.cc $(T)/tsan.o $(CXX_TEST_HEADERS)
	$(BUILD_CXX_TEST) -O1 -fsanitize=thread

$(T)/guest/lib_%_32: selftests/lib/%.c $(LIB_SOURCES) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) $(M32) -static

# These two are 32-bit, but cannot be in that group, whose tests are safe on any machine.
$(T)/guest/device_replay_test: selftests/device/replay_test.c kmod/replay/request.h $(TEST_HEADERS)
	$(BUILD_TEST) -Ikmod $(M32) -static

$(T)/guest/lib_year2038_test: selftests/lib/year2038_test.c $(LIB_SOURCES) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) $(M32) -static

$(T)/asan.o $(T)/tsan.o: $(LIB_SOURCES) $(LIB_HEADERS)
	mkdir -p $(@D)
	$(COMPILE) $(LIB_FLAGS) $(SANITIZE) -r -nostdlib -o $@ $(LIB_SOURCES)

$(T)/asan.o: SANITIZE = $(ASAN)
$(T)/host/asan_%: selftests/lib/%.c $(T)/asan.o $(TEST_HEADERS)
	$(BUILD_TEST) $(T)/asan.o $(ASAN)

$(T)/tsan.o: SANITIZE = -fsanitize=thread
$(T)/host/tsan_%: selftests/lib/%.c $(T)/tsan.o $(TEST_HEADERS)
	$(BUILD_TEST) $(T)/tsan.o -fsanitize=thread

$(T)/stress: $(wildcard selftests/stress/*.[ch]) build/libktwheel.a $(TEST_HEADERS)
	$(BUILD_TEST)

$(T)/irqoff: selftests/kmod/irqoff.c $(TEST_HEADERS)
	$(BUILD_TEST)

$(T)/tcp-load: selftests/experiment/tcp-load.c
	$(BUILD_TEST)

$(T)/old_module: selftests/released/old_module.c build/libktwheel.a $(TEST_HEADERS)
	$(BUILD_TEST)

.PHONY: lint test test-all test-programs guest-programs script-programs
.PHONY: host-script-programs stress fuzz experiment

test-programs: guest-programs host-script-programs $(TEST_PROGRAMS) $(T)/old_module $(T)/tcp-load

guest-programs: script-programs $(filter $(T)/guest/%,$(TEST_PROGRAMS))

# What the tests that are scripts may run in a guest, and on the host.
script-programs: library build/ktwheel examples bench-programs $(T)/stress $(T)/irqoff
host-script-programs: script-programs $(T)/wheel_fuzz

lint:
	.ci/lint

test:
	@selftests/run-all quick

test-all: test
	@selftests/run-all rest

stress:
	@selftests/stress/run '$(DURATION)' '$(SEED)'

experiment:
	@selftests/experiment/run

fuzz:
	selftests/vm/packages build test
	$(MAKE) $(T)/wheel_fuzz
	$(T)/wheel_fuzz -artifact_prefix=build/ -max_total_time=300 $(FUZZ_FLAGS)
