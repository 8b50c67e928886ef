// SPDX-License-Identifier: GPL-2.0-only
/*
 * A QEMU plugin that counts the guest's instructions by address, between two
 * marks that the guest executes. At each second mark it prints "count", an
 * address and a number for each block that ran, and then "end".
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qemu-plugin.h"

/* That of QEMU 7. */
int qemu_plugin_version = 1;

/* nopl 0x6b747770(%rax), which no compiler emits. */
static const char mark[7] = "\x0f\x1f\x80pwtk";

struct block {
	struct block *next;
	uint64_t address;
	uint64_t count;
};

static struct block *blocks;

static void mark_reached(unsigned int cpu, void *data)
{
	static unsigned int marks;
	struct block *block;

	for (block = blocks; block; block = block->next) {
		if (marks % 2 && block->count)
			fprintf(stderr, "count %016" PRIx64 " %" PRIu64 "\n",
				block->address, block->count);
		block->count = 0;
	}
	if (marks++ % 2)
		fputs("end\n", stderr);
}

static void translated(uint64_t id, struct qemu_plugin_tb *tb)
{
	size_t length = qemu_plugin_tb_n_insns(tb), nops = 0, i;
	struct block *block;

	for (i = 0; i < length; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
		const unsigned char *code = qemu_plugin_insn_data(insn);

		nops += *code == 0x90;
		if (qemu_plugin_insn_size(insn) == sizeof(mark) &&
		    !memcmp(code, mark, sizeof(mark)))
			qemu_plugin_register_vcpu_insn_exec_cb(insn,
							       mark_reached, 0,
							       NULL);
	}
	/* A run of these only passes the time. */
	if (nops > 8)
		return;

	block = malloc(sizeof(*block));
	if (!block)
		abort();
	*block = (struct block){ blocks, qemu_plugin_tb_vaddr(tb), 0 };
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_inline(tb, ADD_U64, &block->count,
						 length);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
