# SPDX-License-Identifier: GPL-2.0-only

# The release. The Makefile and the packaging read it from here.
KTWHEEL_VERSION := 1.2.0

obj-m := ktwheel.o ktwheel_replay.o
ktwheel-y := kmod/main.o kmod/params.o kmod/wheel/file.o kmod/wheel/wheel.o
ktwheel-y += kmod/api/api.o kmod/api/callbacks.o kmod/api/cancel.o
ktwheel-$(CONFIG_DEBUG_OBJECTS_TIMERS) += kmod/api/debug.o
ktwheel-y += $(addprefix kmod/engine/, alarm.o debugfs.o drive.o engine.o \
	ration.o sleep.o)
ktwheel-y += $(addprefix kmod/device/, describe.o fops.o ioctl.o map.o ops.o \
	quota.o read.o shared.o table.o wait.o)
ktwheel_replay-y := $(addprefix kmod/replay/, main.o play.o registry.o systems.o)

obj-$(CONFIG_INET:y=m) += ktwheel_send.o
ktwheel_send-y := $(addprefix kmod/send/, datagram.o expire.o ioctl.o ip.o ipv4.o \
	lease.o main.o outbox.o packet.o slots.o socket.o user.o)
ktwheel_send-$(CONFIG_IPV6:m=y) += kmod/send/ipv6.o

include $(src)/kmod/compat.mk
ccflags-y := -I$(src)/kmod -I$(src)/kmod/include -I$(src)/uapi \
	-DKTWHEEL_VERSION='"$(KTWHEEL_VERSION)"' \
	$(if $(KTWHEEL_SLOTS),-DKTWHEEL_SLOTS=$(KTWHEEL_SLOTS)) \
	$(KTWHEEL_HAVE)
