# SPDX-License-Identifier: GPL-2.0-only
#
# The kselftest collection "ktwheel": the tests that are safe on any machine that
# has the module loaded. The kernel's lib.mk provides the targets all, run_tests,
# install and emit_tests. kselftest-install adds the kernel's runner, to make a
# directory that can be copied to another machine.

BUILT := $(abspath ../build)
SAFE := $(sort $(shell ./list module 32-bit sandbox | cut -d' ' -f3))
PROGRAMS := $(filter build/%,$(SAFE))

# The project's Makefile builds these, and runs them in "make test" too.
TEST_CUSTOM_PROGS := $(PROGRAMS:build/%=$(BUILT)/%)
TEST_PROGS := $(patsubst selftests/%,%,$(filter %.sh,$(SAFE)))
TEST_FILES := tap.sh $(BUILT)/examples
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
	$(MAKE) -C .. examples $(PROGRAMS)

kselftest-install: ROOT = $(or $(INSTALL_PATH),$(BUILT)/kselftest)
kselftest-install:
	$(MAKE) install INSTALL_PATH=$(ROOT)/$(COLLECTION)
	install -t $(ROOT) $(KSELFTEST)/run_kselftest.sh
	install -D -t $(ROOT)/kselftest $(KSELFTEST)/kselftest/runner.sh \
		$(KSELFTEST)/kselftest/prefix.pl
	$(MAKE) -s emit_tests >$(ROOT)/kselftest-list.txt
