// SPDX-License-Identifier: GPL-2.0-only
/*
 * A security module that forbids sendmsg() binds the module too. The policy is a BPF program, which
 * only Debian's own kernels can run, and those are the ones that count instructions.
 */
#include <linux/bpf.h>
#include <linux/btf.h>

#include "send.h"

/* How many bytes follow a type's header. */
static size_t size_after(const struct btf_type *type)
{
	static const struct {
		size_t fixed, each;
	} kinds[32] = {
		[BTF_KIND_INT] = { 4 },	       [BTF_KIND_ARRAY] = { 12 },
		[BTF_KIND_STRUCT] = { 0, 12 }, [BTF_KIND_UNION] = { 0, 12 },
		[BTF_KIND_ENUM] = { 0, 8 },    [BTF_KIND_FUNC_PROTO] = { 0, 8 },
		[BTF_KIND_VAR] = { 4 },	       [BTF_KIND_DATASEC] = { 0, 12 },
		[BTF_KIND_DECL_TAG] = { 4 },   [BTF_KIND_ENUM64] = { 0, 12 },
	};

	return kinds[BTF_INFO_KIND(type->info)].fixed +
	       kinds[BTF_INFO_KIND(type->info)].each *
		       BTF_INFO_VLEN(type->info);
}

/* Returns the number by which the kernel knows one of its functions, or 0. */
static uint32_t function_id(const char *name)
{
	static union {
		struct btf_header header;
		char bytes[32 << 20];
	} btf;
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "r");
	const char *start, *next;
	uint32_t id = 1;

	if (!file || !fread(&btf, 1, sizeof(btf), file))
		return 0;
	start = btf.bytes + btf.header.hdr_len;
	for (next = start + btf.header.type_off;
	     next < start + btf.header.type_off + btf.header.type_len; id++) {
		const struct btf_type *type = (const void *)next;

		if (BTF_INFO_KIND(type->info) == BTF_KIND_FUNC &&
		    !strcmp(start + btf.header.str_off + type->name_off, name))
			return id;
		next += sizeof(*type) + size_after(type);
	}
	return 0;
}

/* The policy holds until the descriptor that this returns is closed. */
static int forbid_sendmsg(uint32_t hook)
{
	struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K,
				     .imm = -EPERM },
				   { BPF_JMP | BPF_EXIT } };
	static union bpf_attr load, attach;

	load.prog_type = BPF_PROG_TYPE_LSM;
	load.expected_attach_type = BPF_LSM_MAC;
	load.attach_btf_id = hook;
	load.insns = (uintptr_t)code;
	load.insn_cnt = ARRAY_SIZE(code);
	load.license = (uintptr_t) "GPL";
	attach.raw_tracepoint.prog_fd =
		syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	return result(syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach,
			      sizeof(attach)));
}

TEST(policy_binds_new_datagrams_at_once_and_others_from_the_next_renewal)
{
	uint32_t hook = function_id("bpf_lsm_socket_sendmsg");
	struct beat others[20], late;
	static struct rig rig;
	unsigned int i;
	int policy;

	ASSERT_NE(0, hook);
	ASSERT_EQ(0, LOOP_OPEN(&rig.loop, LOOP_WAIT, KTW_BACKEND_KERNEL));
	rig_complete(_metadata, &rig, 0, 0);
	for (i = 0; i < ARRAY_SIZE(others); i++) {
		ASSERT_EQ(0, beat_init(&others[i], rig.sender, 0,
				       &rig.receiver.address));
		ASSERT_EQ(0, ktw_send_every(&others[i].datagram, 0, 50 * MS));
	}
	ASSERT_EQ(0, beat_init(&late, rig.sender, 0, &rig.receiver.address));
	policy = forbid_sendmsg(hook);
	ASSERT_GE(policy, 0);

	ASSERT_EQ(0, ktw_send_at(&late.datagram, 0));
	run_for(&rig.loop, 1100 * MS);
	EXPECT_EQ(-EPERM, late.error);
	EXPECT_EQ(0, beat_info(&late).sent);
	receive_all(&rig.receiver);
	run_for(&rig.loop, 2 * SECOND);
	EXPECT_EQ(0, receive_all(&rig.receiver));
	EXPECT_EQ(KTW_SEND_REFUSED, beat_info(&others[0]).reason);

	close(policy);
	run_for(&rig.loop, 2 * SECOND);
	EXPECT_EQ(KTW_SEND_BY_MODULE, beat_info(&others[0]).reason);
	EXPECT_GT(receive_all(&rig.receiver), 0);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
