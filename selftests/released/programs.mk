# SPDX-License-Identifier: GPL-2.0-only
# Read after the release's own Makefile, whose rules and variables it uses.

STATIC_TESTS := $(filter $(T)/guest/%,$(GUEST_PROGRAMS))
DYNAMIC_TESTS := $(subst /guest/,/dynamic/,$(filter $(T)/guest/lib_%_test,$(STATIC_TESTS)))

released-programs: $(STATIC_TESTS) $(DYNAMIC_TESTS)

# Linked with the release's shared library, and later run with the present one.
$(T)/dynamic/lib_%: selftests/lib/%.c build/libktwheel.so
	$(BUILD_TEST) -Lbuild -lktwheel

$(T)/dynamic/lib_%: selftests/lib/%.cc build/libktwheel.so
	$(BUILD_CXX_TEST) -Lbuild -lktwheel
