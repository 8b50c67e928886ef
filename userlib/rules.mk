# SPDX-License-Identifier: MIT

SONAME := libktwheel.so.1

WHEEL_SOURCES := $(wildcard kmod/wheel/*.c)
LIB_SOURCES := $(wildcard userlib/src/*.c userlib/src/*/*.c) $(WHEEL_SOURCES)
UAPI_HEADERS := $(wildcard uapi/linux/*.h)
PUBLIC_HEADERS := userlib/include/ktwheel.h $(UAPI_HEADERS)
CXX_PARTS := $(wildcard userlib/include/ktwheel/*.hpp)
CXX_HEADERS := userlib/include/ktwheel.hpp $(CXX_PARTS)
LIB_HEADERS := $(PUBLIC_HEADERS) kmod/include/ktwheel/node.h kmod/send/schedule.h \
	$(wildcard userlib/src/*.h userlib/src/*/*.h kmod/wheel/*.h)
# Exceptions pass through the library, so it needs unwind tables; see src/unwind.h.
# With -fexceptions, pthread_cleanup_push() would make it depend on libgcc_s.
UNWIND_FLAGS := -funwind-tables -fasynchronous-unwind-tables -fno-exceptions
# The public timer is opaque storage, and a list link is the start of its node.
# Storing two pointers as a vector takes more instructions than it saves.
LIB_FLAGS := -Ikmod -Ikmod/include -DKTWHEEL_VERSION='"$(VERSION)"' \
	-fno-strict-aliasing -fno-tree-vectorize $(UNWIND_FLAGS)
LIB_OBJECTS := $(LIB_SOURCES:%.c=build/obj/%.o)

# $(call accepted,FLAGS) is those of the flags that the compiler knows.
accepted = $(foreach flag,$(1),$(shell $(CC) -Werror $(flag) -fsyntax-only \
	-xc /dev/null 2>/dev/null && echo $(flag)))

# These overrule CFLAGS. With link-time optimisation, objcopy could not hide the private
# names, and only one compiler could link the archive. The linker's version script
# chooses what is exported, from among the visible names.
OBJECT_FLAGS := -fPIC -fno-semantic-interposition -fno-lto -fvisibility=default
# src/unwind.h adds a directive to those that the compiler gives the assembler for a
# function, which must therefore stay in one piece. On 32-bit Arm, clang's own assembler
# refuses that directive.
OBJECT_FLAGS += $(call accepted,-fdwarf2-cfi-asm -fno-reorder-blocks-and-partition \
	-fno-split-machine-functions)
ifneq ($(filter arm-% armv% armeb% thumb%,$(shell $(CC) $(CFLAGS) -dumpmachine 2>/dev/null)),)
OBJECT_FLAGS += $(call accepted,-fno-integrated-as)
endif

# Packagers give one set of flags for programs and libraries alike.
PROGRAM_ONLY := -pie -no-pie -static -static-pie -Wl,-pie -Wl,--pie
# These would add a run-time library to the archive, or need a whole program.
FINAL_LINK_ONLY := $(PROGRAM_ONLY) -Wl,% -fsanitize% --coverage -fprofile-%
# Clang leaves the functions of a sanitizer for the program to supply.
NO_UNDEFINED := $(if $(filter -fsanitize=%,$(CFLAGS)),,-z defs)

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
	$(COMPILE) $(LIB_FLAGS) $(OBJECT_FLAGS) -c -o $@ $<

# One object, so that the archive too shows only the public names. The compiler's
# thunks stay global, because the linker keeps one copy of each for the whole program.
build/libktwheel.a: $(LIB_OBJECTS)
	$(CC) $(filter-out $(FINAL_LINK_ONLY),$(CFLAGS)) -fno-lto -r -nostdlib \
		-o build/obj/ktwheel.o $^
	$(OBJCOPY) --wildcard --keep-global-symbol='ktw_*' \
		--keep-global-symbol='__x86[._]*' --keep-global-symbol='__llvm_*' \
		build/obj/ktwheel.o
	$(AR) rcsD $@ build/obj/ktwheel.o

# It is never unloaded, because a thread whose callback has closed its wheel goes
# on running the code of the library.
build/libktwheel.so.$(VERSION): $(LIB_OBJECTS) userlib/src/libktwheel.map
	$(CC) $(filter-out $(PROGRAM_ONLY),$(CFLAGS) $(LDFLAGS)) -shared -pthread \
		-o $@ $(LIB_OBJECTS) $(NO_UNDEFINED) \
		-Wl,-soname,$(SONAME),-z,now,-z,nodelete,-Bsymbolic-functions \
		-Wl,--version-script,userlib/src/libktwheel.map

build/libktwheel.so: build/libktwheel.so.$(VERSION)
	ln -sf $(<F) build/$(SONAME)
	ln -sf $(SONAME) $@
