# SPDX-License-Identifier: GPL-2.0-only
# Tells compat.h what the kernel has.

# Defines HAVE_name if the kernel's header $(1) declares the function $(2).
have = $(if $(shell grep -ls '[ *]$(2)$(open)' $(srctree)/include/linux/$(1)),\
	-DHAVE_$(2))
open := (

KTWHEEL_HAVE := $(call have,hrtimer.h,hrtimer_setup) \
	$(call have,mm.h,vm_flags_set) \
	$(call have,poll.h,poll_does_not_wait) \
	$(call have,timer.h,timer_delete) \
	$(call have,timer.h,timer_delete_sync)
