# SPDX-License-Identifier: MIT

# The overview, and a page for each kernel-doc comment of the header.
LIBRARY_PAGES = libktwheel $(shell $(KDOC) names userlib/include/ktwheel.h)
KDOC = VERSION=$(VERSION) userlib/man/kdoc
KDOC_INPUTS := userlib/man/kdoc Kbuild

.PHONY: man lint-man

man: build/man/ktwheel.1 build/man/libktwheel.3 build/man/ktwheel.4 build/man/ktwheel_send.4

build/man/ktwheel.1: userlib/man/ktwheel.1
	install -Dm644 $< $@

build/man/libktwheel.3: userlib/include/ktwheel.h userlib/man/libktwheel.3.in $(KDOC_INPUTS)
	@mkdir -p $(@D) && rm -f $(@D)/*.3
	$(KDOC) pages $< $(@D)
	$(KDOC) fill $< $(word 2,$^) >$@

build/man/%.4: uapi/linux/%.h userlib/man/%.4.in $(KDOC_INPUTS)
	@mkdir -p $(@D)
	$(KDOC) fill $< $(word 2,$^) >$@

lint-man: man
	selftests/vm/packages lint
	userlib/man/lint build/man
