# SPDX-License-Identifier: GPL-2.0-only

VERSION := $(shell sed -n 's/^KTWHEEL_VERSION := //p' Kbuild)
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local

# The tools follow CROSS_COMPILE, or else CC, unless they are given.
ifeq ($(origin CC),default)
CC := $(if $(CROSS_COMPILE),$(CROSS_COMPILE)gcc,cc)
endif
TOOL_PREFIX := $(or $(CROSS_COMPILE),$(patsubst %gcc,%,$(filter %-gcc,$(CC))))
ifeq ($(origin CXX),default)
CXX := $(if $(findstring clang,$(CC)),$(shell echo '$(CC)' | \
	sed -E 's/clang(-[0-9]+)?( |$$)/clang++\1\2/'),$(TOOL_PREFIX)g++)
endif
tool = $(if $(CROSS_COMPILE),$(CROSS_COMPILE)$(1),$(shell $(CC) -print-prog-name=$(1)))
ifeq ($(origin AR),default)
AR = $(call tool,ar)
endif
OBJCOPY ?= $(call tool,objcopy)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes -Wshadow
# A program that passes a time_t to another library must leave its size alone.
TIME_BITS := -D_TIME_BITS=64
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(TIME_BITS) \
	$(WARNINGS) -Iuserlib/include -Iuapi $(LINUX_HEADERS) $(CPPFLAGS) $(CFLAGS) -pthread

.DELETE_ON_ERROR:
.PHONY: all clean

all: library module-if-possible

clean:
	rm -rf build

include kmod/rules.mk userlib/rules.mk userlib/pkg-config.mk
include userlib/tools/rules.mk userlib/examples/rules.mk userlib/man/rules.mk
include kmod/install.mk userlib/install.mk debian/rules.mk
include selftests/bench/rules.mk selftests/abi/rules.mk
include selftests/bench/quic/rules.mk
include selftests/install/rules.mk selftests/rules.mk
