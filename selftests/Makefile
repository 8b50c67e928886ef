# SPDX-License-Identifier: GPL-2.0-only
#
# The kselftest collection "ktwheel": the tests that are safe on any machine that
# has the module loaded. The kernel's lib.mk provides the targets all, run_tests,
# install and emit_tests. kselftest-install adds the kernel's runner, to make a
# directory that can be copied to another machine.

BUILT := $(abspath ../build)
DEVICE_TESTS := abi arm batch clock driver life limit map observe read shared trim
LIBRARY_TESTS := backend handover order random retry sandbox survive thread timer trim

# The project's Makefile builds these, and runs them in "make test" too.
TEST_CUSTOM_PROGS := $(addprefix $(BUILT)/selftests/guest/, \
	$(DEVICE_TESTS:%=device_%_test) device_abi_test_32 \
	$(LIBRARY_TESTS:%=lib_%_test) lib_timer_test_32)
CXX_PROGS := $(addprefix $(BUILT)/selftests/guest/,lib_cxx_test lib_exception_test)
TEST_PROGS := cxx_test.sh examples_test.sh
TEST_FILES := tap.sh $(CXX_PROGS) $(BUILT)/examples
COLLECTION := ktwheel

KSELFTEST := $(shell vm/kernel tools)/tools/testing/selftests
include $(KSELFTEST)/lib.mk

# lib.mk adds to these for its own rules, which we do not use.
unexport CC CFLAGS LDFLAGS

# Outside the kernel's tree, run_tests does not find the settings by itself.
export kselftest_override_timeout := $(shell sed -n 's/^timeout=//p' settings)

.PHONY: programs kselftest-install

all: programs

programs:
	vm/packages build test
	$(MAKE) -C .. examples \
		$(patsubst $(BUILT)/%,build/%,$(TEST_CUSTOM_PROGS) $(CXX_PROGS))

kselftest-install: ROOT = $(or $(INSTALL_PATH),$(BUILT)/kselftest)
kselftest-install:
	$(MAKE) install INSTALL_PATH=$(ROOT)/$(COLLECTION)
	install -t $(ROOT) $(KSELFTEST)/run_kselftest.sh
	install -D -t $(ROOT)/kselftest $(KSELFTEST)/kselftest/runner.sh \
		$(KSELFTEST)/kselftest/prefix.pl
	$(MAKE) -s emit_tests >$(ROOT)/kselftest-list.txt
