# SPDX-License-Identifier: GPL-2.0-only
# Read after a release's own Makefile, whose rules and variables it uses.

released-programs: $(addprefix $(T)/guest/device_,$(call names,device)) \
	$(addprefix $(T)/guest/lib_,$(call names,lib)) \
	$(addprefix $(T)/dynamic/lib_,$(call names,lib)) \
	$(T)/guest/device_abi_test_32 $(T)/guest/lib_timer_test_32

# Linked with the release's shared library, and later run with the new one.
$(T)/dynamic/lib_%: selftests/lib/%.c build/libktwheel.so
	$(BUILD_TEST) -Lbuild -lktwheel
