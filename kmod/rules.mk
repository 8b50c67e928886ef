# SPDX-License-Identifier: GPL-2.0-only

MODULE_BUILD ?= build/module
KERNEL_RELEASE = $(shell cut -d\" -sf2 $(KDIR)/include/generated/utsrelease.h)
KERNEL_API ?= $(PREFIX)/src/ktwheel-api/$(KERNEL_RELEASE)

.PHONY: module install-kernel-api

module:
	+kmod/build-module $(KDIR) $(MODULE_BUILD) Kbuild kmod uapi

# What another module needs to call this one.
install-kernel-api: module
	install -Dm644 -t $(DESTDIR)$(KERNEL_API)/include/ktwheel \
		kmod/include/ktwheel/*.h
	install -Dm644 -t $(DESTDIR)$(KERNEL_API)/include/linux uapi/linux/*.h
	install -m644 -t $(DESTDIR)$(KERNEL_API) $(MODULE_BUILD)/Module.symvers
