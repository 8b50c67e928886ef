# SPDX-License-Identifier: MIT

TOOL_SOURCES := userlib/tools/main.c userlib/tools/common/trace/names.c \
	$(wildcard $(patsubst %,userlib/tools/%/*.c,common check latency stat))
TOOL_HEADERS := $(wildcard userlib/tools/*/*.h userlib/tools/*/*/*.h) \
	kmod/replay/request.h $(PUBLIC_HEADERS)
TRACE_SOURCES := $(wildcard userlib/tools/common/trace/*.c)
tool_objects = $(patsubst userlib/%.c,build/obj/%.o,$(sort $(1)))

# $(call if_usable,HEADER,FLAGS,LIBRARIES) is LIBRARIES, if this compiler can use them.
if_usable = $(if $(shell echo 'int main(void) { return 0; }' | $(COMPILE) $(2) \
	$(LDFLAGS) -include $(1) -x c - -o /dev/null $(3) 2>/dev/null && echo yes),$(3))

# This file holds what the search for libraries found. "make install" reads it and does
# not search again, because sudo drops variables such as PKG_CONFIG_PATH.
FOUND := build/obj/tools/found.mk
FOUND_LINES = $(foreach name,RECORD_FLAGS RECORD_LIBS CSV_FLAGS CSV_LIBS, \
	'$(name) := $(strip $($(name)))')

ifeq ($(filter-out install%,$(or $(MAKECMDGOALS),all))$(wildcard $(FOUND)),$(FOUND))
include $(FOUND)
else
RECORD_FLAGS := $(or $(call package_flags,libtracefs libtraceevent), \
	$(addprefix -isystem $(shell $(CC) -print-sysroot 2>/dev/null)/usr/include/, \
		tracefs traceevent))
RECORD_LIBS := $(call if_usable,tracefs.h,$(RECORD_FLAGS), \
	$(call package_libs,libtracefs libtraceevent))
CSV_FLAGS := $(call package_flags,libcsv)
CSV_LIBS := $(call if_usable,csv.h,$(CSV_FLAGS),$(call package_libs,libcsv))

# Installing a library, or choosing another copy of it, rebuilds the command.
ifneq ($(shell printf '%s\n' $(FOUND_LINES) | cmp -s - $(FOUND) && echo same),same)
.PHONY: $(FOUND)
endif
$(FOUND):
	@mkdir -p $(@D) && printf '%s\n' $(FOUND_LINES) >$@
endif

TOOL_FLAGS := -Ikmod -iquote userlib/tools $(RECORD_FLAGS) $(CSV_FLAGS)

ifneq ($(RECORD_LIBS),)
TOOL_SOURCES += $(wildcard userlib/tools/record/*.c)
else
TOOLS_LEFT_OUT += record
TOOLS_NEED += libtracefs-dev libtraceevent-dev
TOOL_FLAGS += -DRECORD_NEEDS='"libtracefs-dev and libtraceevent-dev"'
endif

ifneq ($(CSV_LIBS),)
TOOL_SOURCES += $(wildcard userlib/tools/replay/*.c) $(TRACE_SOURCES)
else
TOOLS_LEFT_OUT += replay
TOOLS_NEED += libcsv-dev
TOOL_FLAGS += -DREPLAY_NEEDS='"libcsv-dev"'
endif

all: build/ktwheel

build/ktwheel: $(call tool_objects,$(TOOL_SOURCES)) build/libktwheel.a
	$(if $(TOOLS_NEED),@echo 'Building ktwheel without: $(TOOLS_LEFT_OUT).' \
		'Install for $(CC): $(TOOLS_NEED).')
	$(COMPILE) $(LDFLAGS) -o $@ $^ $(RECORD_LIBS) $(CSV_LIBS)

build/obj/tools/%.o: userlib/tools/%.c $(TOOL_HEADERS) $(FOUND) \
		| $(if $(LINUX_HEADERS),build/linux-headers)
	@mkdir -p $(@D)
	$(COMPILE) $(TOOL_FLAGS) -c -o $@ $<
