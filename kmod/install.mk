# SPDX-License-Identifier: GPL-2.0-only

UDEV_RULES_DIR ?= /etc/udev/rules.d
MODULES_LOAD_DIR ?= /etc/modules-load.d
DKMS_SOURCE = $(DESTDIR)/usr/src/ktwheel-$(VERSION)

# With DESTDIR, files are staged and this system is left alone.
on_system = $(if $(DESTDIR),,$(1))

.PHONY: install-module uninstall-module install-dkms uninstall-dkms
.PHONY: install-device uninstall-device

# The device's targets run first, and check that no other way has installed the module.
install-module uninstall-module: WAY := module
install-dkms uninstall-dkms: WAY := dkms

install-module: kernel-headers module install-device install-kernel-api
	install -Dm644 -t "$(DESTDIR)/lib/modules/$(KERNEL_RELEASE)/updates" \
		$(addprefix $(MODULE_BUILD)/,ktwheel.ko ktwheel_replay.ko ktwheel_send.ko)
	$(call on_system,depmod $(KERNEL_RELEASE))
	$(call on_system,kmod/install/activate)

uninstall-module: uninstall-device
	kmod/install/remove-modules "$(DESTDIR)"
	rm -rf "$(DESTDIR)$(PREFIX)/src/ktwheel-api"

install-dkms: $(call on_system,kernel-headers) install-device
	$(call on_system,kmod/install/remove-dkms)
	kmod/install/dkms-source $(VERSION) "$(DKMS_SOURCE)"
	$(if $(DESTDIR),,kmod/with-kernel-flags $(KDIR) \
		dkms install ktwheel/$(VERSION) -k $(KERNEL_RELEASE) \
		--kernelsourcedir $(abspath $(KDIR)))
	$(call on_system,kmod/install/activate)

uninstall-dkms: uninstall-device
	$(call on_system,kmod/install/remove-dkms)
	rm -rf "$(DKMS_SOURCE)"

install-device: $(call on_system,kernel-headers)
	kmod/install/check-owner "$(WAY)" "$(DESTDIR)"
	install -Dm644 -t "$(DESTDIR)$(UDEV_RULES_DIR)" kmod/install/60-ktwheel.rules
	install -Dm644 kmod/install/modules-load.conf \
		"$(DESTDIR)$(MODULES_LOAD_DIR)/ktwheel.conf"

uninstall-device:
	kmod/install/check-owner "$(WAY)" "$(DESTDIR)"
	rm -f "$(DESTDIR)$(UDEV_RULES_DIR)/60-ktwheel.rules" \
		"$(DESTDIR)$(MODULES_LOAD_DIR)/ktwheel.conf"
	$(call on_system,kmod/install/deactivate)
	$(call on_system,! getent group ktwheel >/dev/null || groupdel ktwheel)
