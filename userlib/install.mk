# SPDX-License-Identifier: MIT

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig

# The loader's cache is root's, and a staged installation must not touch it.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:,PATH="$$PATH:/sbin" ldconfig)

INSTALLED = $(BINDIR)/ktwheel $(PKGCONFIGDIR)/ktwheel.pc \
	$(addprefix $(INCLUDEDIR)/,ktwheel.h linux/ktwheel.h) \
	$(addprefix $(LIBDIR)/,libktwheel.a libktwheel.so $(SONAME) libktwheel.so.$(VERSION)) \
	$(addprefix $(MANDIR)/,man1/ktwheel.1 man4/ktwheel.4 $(LIBRARY_PAGES:%=man3/%.3))

# Written from ${prefix} where possible, so that pkg-config can relocate it.
pc_path = $(patsubst $(PREFIX)/%,$${prefix}/%,$(1))

.PHONY: install install-library install-command install-man uninstall

install: install-library install-command install-man

install-library: library
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)" userlib/include/ktwheel.h
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)/linux" uapi/linux/ktwheel.h
	install -Dm644 -t "$(DESTDIR)$(LIBDIR)" build/libktwheel.a
	install -m755 -t "$(DESTDIR)$(LIBDIR)" build/libktwheel.so.$(VERSION)
	cp -Pf build/$(SONAME) build/libktwheel.so "$(DESTDIR)$(LIBDIR)"
	sed -e '/^#/d; s|@VERSION@|$(VERSION)|; s|@PREFIX@|$(PREFIX)|' \
		-e 's|@LIBDIR@|$(call pc_path,$(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(call pc_path,$(INCLUDEDIR))|' userlib/ktwheel.pc.in | \
		install -Dm644 /dev/stdin "$(DESTDIR)$(PKGCONFIGDIR)/ktwheel.pc"
	$(LDCONFIG)

install-command: build/ktwheel
	install -Dm755 -t "$(DESTDIR)$(BINDIR)" $<

install-man: man
	install -Dm644 -t "$(DESTDIR)$(MANDIR)/man1" build/man/*.1
	install -Dm644 -t "$(DESTDIR)$(MANDIR)/man3" build/man/*.3
	install -Dm644 -t "$(DESTDIR)$(MANDIR)/man4" build/man/*.4

uninstall:
	rm -f $(INSTALLED:%="$(DESTDIR)%")
	rmdir "$(DESTDIR)$(INCLUDEDIR)/linux" "$(DESTDIR)$(PKGCONFIGDIR)" \
		"$(DESTDIR)$(MANDIR)"/man[134] 2>/dev/null || true
	$(LDCONFIG)
