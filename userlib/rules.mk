# SPDX-License-Identifier: MIT

SONAME := libktwheel.so.1

WHEEL_SOURCES := $(wildcard kmod/wheel/*.c)
LIB_SOURCES := $(wildcard userlib/src/*.c userlib/src/backends/*.c) \
	$(WHEEL_SOURCES)
PUBLIC_HEADERS := userlib/include/ktwheel.h uapi/linux/ktwheel.h
LIB_HEADERS := $(PUBLIC_HEADERS) kmod/include/ktwheel/node.h \
	$(wildcard userlib/src/*.h userlib/src/backends/*.h kmod/wheel/*.h)
# The public timer is opaque storage, and a list link is the start of its node.
# Storing two pointers as a vector takes more instructions than it saves.
LIB_FLAGS := -Ikmod -Ikmod/include -DKTWHEEL_VERSION='"$(VERSION)"' \
	-fno-strict-aliasing -fno-tree-vectorize
LIB_OBJECTS := $(LIB_SOURCES:%.c=build/obj/%.o)

.PHONY: library
library: build/libktwheel.a build/libktwheel.so

# Debian's musl-gcc does not look in /usr/include, which is glibc's. Give it the
# headers of Linux from there, and nothing else.
ifneq ($(filter musl-gcc,$(notdir $(CC))),)
LINUX_HEADERS := -idirafter build/linux-headers
$(LIB_OBJECTS): | build/linux-headers
endif

build/linux-headers:
	mkdir -p $@
	ln -s /usr/include/linux /usr/include/asm-generic $(firstword \
		$(wildcard /usr/include/$(shell $(CC) -print-multiarch)/asm) /usr/include/asm) $@

build/obj/%.o: %.c $(LIB_HEADERS) Kbuild
	@mkdir -p $(@D)
	$(COMPILE) $(LIB_FLAGS) -fPIC -fno-semantic-interposition -c -o $@ $<

# One object, so that the archive too shows only the public names.
build/libktwheel.a: $(LIB_OBJECTS)
	$(CC) $(CFLAGS) -r -nostdlib -o build/obj/ktwheel.o $^
	$(OBJCOPY) --wildcard --keep-global-symbol='ktw_*' \
		--keep-global-symbol='__x86.*' build/obj/ktwheel.o
	$(AR) rcsD $@ build/obj/ktwheel.o

# It is never unloaded, because a thread whose callback has closed its wheel goes
# on running the code of the library.
build/libktwheel.so.$(VERSION): $(LIB_OBJECTS) userlib/src/libktwheel.map
	$(CC) $(CFLAGS) -shared -pthread $(LDFLAGS) -o $@ $(LIB_OBJECTS) \
		-Wl,-soname,$(SONAME),-z,now,-z,defs,-z,nodelete,-Bsymbolic-functions \
		-Wl,--version-script,userlib/src/libktwheel.map

build/libktwheel.so: build/libktwheel.so.$(VERSION)
	ln -sf $(<F) build/$(SONAME)
	ln -sf $(SONAME) $@
