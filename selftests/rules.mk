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
names = $(basename $(notdir $(wildcard selftests/$(1)/*.c)))

TEST_PROGRAMS := $(addprefix $(T)/host/wheel_test_,8 32 128 512) \
	$(addprefix $(T)/guest/device_,$(call names,device)) \
	$(addprefix $(T)/guest/lib_,$(call names,lib)) \
	$(addprefix $(T)/host/asan_,$(filter-out backend_test cost_icount_test,$(call names,lib))) \
	$(T)/host/tsan_thread_test $(T)/guest/device_abi_test_32 \
	$(T)/guest/lib_timer_test_32 $(T)/wheel_fuzz $(T)/stress $(T)/irqoff

$(T)/host/wheel_test_%: selftests/host/wheel_test.c $(MODEL) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) $(ASAN) -DKTWHEEL_SLOTS=$*

$(T)/wheel_fuzz: CC = clang
$(T)/wheel_fuzz: selftests/host/wheel_fuzz.c $(MODEL) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) $(ASAN) -fsanitize=fuzzer

$(T)/guest/device_%: selftests/device/%.c $(TEST_HEADERS)
	$(BUILD_TEST) -luring

$(T)/guest/device_suspend_test: build/libktwheel.a

$(T)/guest/device_%_32: selftests/device/%.c $(TEST_HEADERS)
	$(BUILD_TEST) -m32 -static

$(T)/guest/lib_%: selftests/lib/%.c build/libktwheel.a $(TEST_HEADERS)
	$(BUILD_TEST)

$(T)/guest/lib_%_32: selftests/lib/%.c $(LIB_SOURCES) $(TEST_HEADERS)
	$(BUILD_TEST) $(LIB_FLAGS) -m32 -static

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

.PHONY: lint test test-programs stress fuzz

test-programs: library build/ktwheel examples bench-programs $(TEST_PROGRAMS)

lint:
	.ci/lint

test:
	@selftests/run-all

stress:
	@selftests/stress/run '$(DURATION)' '$(SEED)'

fuzz:
	selftests/vm/packages build test
	$(MAKE) $(T)/wheel_fuzz
	$(T)/wheel_fuzz -artifact_prefix=build/ -max_total_time=300 $(FUZZ_FLAGS)
