# SPDX-License-Identifier: MIT
#
# Finds the libraries that the command, the examples and the benchmark use.

# This machine's pkg-config serves a cross compiler only if it is told where to look.
ifneq ($(shell command -v $(TOOL_PREFIX)pkg-config),)
PKG_CONFIG ?= $(TOOL_PREFIX)pkg-config
else
PKG_CONFIG ?= $(if $(PKG_CONFIG_PATH)$(PKG_CONFIG_LIBDIR),pkg-config,false)
endif

# Before make 4.4, $(shell) does not get the variables of make's command line.
pkg_config = $(shell $(foreach name,$(filter PKG_CONFIG_%,$(.VARIABLES)),$(name)='$($(name))') \
	$(PKG_CONFIG) $(if $(filter -static -static-pie,$(CFLAGS) $(LDFLAGS)),--static) \
	$(1) 2>/dev/null)

# $(call package_flags,PACKAGES). Warnings about their headers are of no use here.
package_flags = $(patsubst -I%,-isystem %,$(call pkg_config,--cflags $(1)))

# $(call package_libs,PACKAGES). If pkg-config does not know the packages, this is
# -lNAME for each NAME or libNAME.
package_libs = $(or $(call pkg_config,--libs $(1)),$(addprefix -l,$(1:lib%=%)))
