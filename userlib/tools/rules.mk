# SPDX-License-Identifier: MIT

all: build/ktwheel

build/ktwheel: $(wildcard userlib/tools/*.[ch]) build/libktwheel.a
	$(COMPILE) $(LDFLAGS) -o $@ $(filter-out %.h,$^)
