# SPDX-License-Identifier: GPL-2.0-only

MODULE_BUILD ?= build/module
KERNEL_RELEASE = $(shell cut -d\" -sf2 $(KDIR)/include/generated/utsrelease.h)
KERNEL_API ?= $(PREFIX)/src/ktwheel-api/$(KERNEL_RELEASE)

# Why the module cannot be built against KDIR, or nothing if it can.
HEADERS_PROBLEM := $(shell kmod/install/check-headers '$(KDIR)' \
	$$($(CC) -dumpmachine 2>/dev/null))

.PHONY: module module-if-possible kernel-headers install-kernel-api

kernel-headers:
	$(if $(HEADERS_PROBLEM),$(error $(HEADERS_PROBLEM)))

ifeq ($(HEADERS_PROBLEM),)
module-if-possible: module
else
module-if-possible:
	@echo 'Not building the module. $(HEADERS_PROBLEM).'
endif

module: kernel-headers
	+kmod/build-module $(KDIR) $(MODULE_BUILD) Kbuild kmod uapi

# What another module needs to call this one.
install-kernel-api: module
	install -Dm644 -t $(DESTDIR)$(KERNEL_API)/include/ktwheel \
		kmod/include/ktwheel/*.h
	install -Dm644 -t $(DESTDIR)$(KERNEL_API)/include/linux uapi/linux/*.h
	install -m644 -t $(DESTDIR)$(KERNEL_API) $(MODULE_BUILD)/Module.symvers
