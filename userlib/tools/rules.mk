# SPDX-License-Identifier: MIT

TOOL_SOURCES := userlib/tools/main.c userlib/tools/common/trace/names.c \
	$(wildcard $(patsubst %,userlib/tools/%/*.c,common check latency stat))
TOOL_HEADERS := $(wildcard userlib/tools/*/*.h userlib/tools/*/*/*.h) \
	kmod/replay/request.h $(PUBLIC_HEADERS)
TRACE_SOURCES := $(wildcard userlib/tools/common/trace/*.c)
tool_objects = $(patsubst userlib/%.c,build/obj/%.o,$(sort $(1)))

# A cross build may have no pkg-config to say where libtracefs looks for these.
TOOL_FLAGS := -Ikmod -iquote userlib/tools \
	-isystem $(shell $(CC) -print-sysroot 2>/dev/null)/usr/include/traceevent

# $(call can_build,HEADER,LIBRARIES) is empty unless this compiler finds them.
can_build = $(shell echo 'int main(void) { return 0; }' | $(COMPILE) $(TOOL_FLAGS) \
	$(LDFLAGS) -include $(1) -x c - -o /dev/null $(2) 2>/dev/null && echo yes)

RECORD_LIBS := -ltracefs -ltraceevent
ifneq ($(call can_build,tracefs/tracefs.h,$(RECORD_LIBS)),)
TOOL_SOURCES += $(wildcard userlib/tools/record/*.c)
TOOL_LIBS += $(RECORD_LIBS)
else
TOOLS_LEFT_OUT += record
TOOLS_NEED += libtracefs-dev libtraceevent-dev
TOOL_FLAGS += -DRECORD_NEEDS='"libtracefs-dev and libtraceevent-dev"'
endif

ifneq ($(call can_build,csv.h,-lcsv),)
TOOL_SOURCES += $(wildcard userlib/tools/replay/*.c) $(TRACE_SOURCES)
TOOL_LIBS += -lcsv
else
TOOLS_LEFT_OUT += replay
TOOLS_NEED += libcsv-dev
TOOL_FLAGS += -DREPLAY_NEEDS='"libcsv-dev"'
endif

all: build/ktwheel

build/ktwheel: $(call tool_objects,$(TOOL_SOURCES)) build/libktwheel.a
	$(if $(TOOLS_NEED),@echo 'Building ktwheel without: $(TOOLS_LEFT_OUT).' \
		'Install for $(CC): $(TOOLS_NEED).')
	$(COMPILE) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS)

build/obj/tools/%.o: userlib/tools/%.c $(TOOL_HEADERS) | $(if $(LINUX_HEADERS),build/linux-headers)
	@mkdir -p $(@D)
	$(COMPILE) $(TOOL_FLAGS) -c -o $@ $<

# Named for what is left out, so that installing a library rebuilds the command.
build/obj/tools/main.o: build/obj/tools/without$(subst $() ,,$(TOOLS_LEFT_OUT:%=-%))
build/obj/tools/without build/obj/tools/without-record build/obj/tools/without-replay \
build/obj/tools/without-record-replay:
	@mkdir -p $(@D) && rm -f $(@D)/without* && touch $@
