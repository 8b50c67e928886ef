# SPDX-License-Identifier: MIT

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
CMAKEDIR ?= $(LIBDIR)/cmake/ktwheel

# Only root can update the loader's cache, and a staged installation must not.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:,PATH="$$PATH:/sbin" ldconfig)

INSTALLED_HEADERS := $(wildcard userlib/include/*.h userlib/include/*.hpp)
INSTALLED = $(BINDIR)/ktwheel $(PKGCONFIGDIR)/ktwheel.pc \
	$(addprefix $(CMAKEDIR)/,ktwheel-config.cmake ktwheel-config-version.cmake) \
	$(addprefix $(INCLUDEDIR)/,$(notdir $(INSTALLED_HEADERS)) $(UAPI_HEADERS:uapi/%=%)) \
	$(addprefix $(INCLUDEDIR)/ktwheel/,$(notdir $(CXX_PARTS))) \
	$(addprefix $(LIBDIR)/,libktwheel.a libktwheel.so $(SONAME) libktwheel.so.$(VERSION)) \
	$(addprefix $(MANDIR)/,man1/ktwheel.1 man4/ktwheel.4 man4/ktwheel_send.4 \
		$(LIBRARY_PAGES:%=man3/%.3))

# These begin with ${prefix} where possible, so that pkg-config can relocate them.
PC_LIBDIR = $(LIBDIR:$(PREFIX)/%=$${prefix}/%)
PC_INCLUDEDIR = $(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)
# The fifth byte of an ELF file is 1 if it is 32-bit, and 2 if it is 64-bit.
POINTER_SIZE = $(shell expr 4 '*' $$(od -An -j4 -N1 -tu1 build/libktwheel.so))

# $(call install_template,FILE.in,DIRECTORY) installs FILE, with each @NAME@
# replaced by the variable of that name.
TEMPLATE_VARIABLES := VERSION SONAME PREFIX LIBDIR INCLUDEDIR CMAKEDIR \
	PC_LIBDIR PC_INCLUDEDIR POINTER_SIZE
install_template = sed $(foreach name,$(TEMPLATE_VARIABLES),-e 's|@$(name)@|$($(name))|g') $(1) | \
	install -Dm644 /dev/stdin "$(DESTDIR)$(2)/$(notdir $(1:.in=))"

.PHONY: install install-library install-command install-man uninstall unpackaged

install: install-library install-command install-man

install-library install-command install-man uninstall: | unpackaged

unpackaged:
	@debian/check-unpackaged "$(DESTDIR)" "$(BINDIR)/ktwheel" \
		"$(INCLUDEDIR)/ktwheel.h" "$(LIBDIR)/$(SONAME)" "$(MANDIR)/man?/*ktwheel.*"

# The shared library of another release is deleted, because ldconfig would
# otherwise go back to it after "make uninstall" or a downgrade.
install-library: library
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)" $(INSTALLED_HEADERS)
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)/ktwheel" $(CXX_PARTS)
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)/linux" $(UAPI_HEADERS)
	install -Dm644 -t "$(DESTDIR)$(LIBDIR)" build/libktwheel.a
	install -m755 -t "$(DESTDIR)$(LIBDIR)" build/libktwheel.so.$(VERSION)
	cp -Pf build/$(SONAME) build/libktwheel.so "$(DESTDIR)$(LIBDIR)"
	find "$(DESTDIR)$(LIBDIR)/" -maxdepth 1 -name '$(SONAME).*' \
		! -name libktwheel.so.$(VERSION) -delete
	$(call install_template,userlib/ktwheel.pc.in,$(PKGCONFIGDIR))
	$(call install_template,userlib/cmake/ktwheel-config.cmake.in,$(CMAKEDIR))
	$(call install_template,userlib/cmake/ktwheel-config-version.cmake.in,$(CMAKEDIR))
	$(LDCONFIG)

install-command: build/ktwheel
	install -Dm755 -t "$(DESTDIR)$(BINDIR)" $<

install-man: man
	install -Dm644 -t "$(DESTDIR)$(MANDIR)/man1" build/man/*.1
	install -Dm644 -t "$(DESTDIR)$(MANDIR)/man3" build/man/*.3
	install -Dm644 -t "$(DESTDIR)$(MANDIR)/man4" build/man/*.4

uninstall:
	rm -f $(INSTALLED:%="$(DESTDIR)%")
	rmdir "$(DESTDIR)$(INCLUDEDIR)/linux" "$(DESTDIR)$(INCLUDEDIR)/ktwheel" \
		"$(DESTDIR)$(PKGCONFIGDIR)" \
		"$(DESTDIR)$(CMAKEDIR)" "$(DESTDIR)$(LIBDIR)/cmake" \
		"$(DESTDIR)$(MANDIR)"/man[134] 2>/dev/null || true
	$(LDCONFIG)
