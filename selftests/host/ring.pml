/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A process queues an operation (userlib/src/backends/kernel.c) just as the kernel makes
 * the drain that it promised (kmod/device/ring.c). Each side stores to one variable
 * and loads the other, and a store may linger in its CPU's buffer until a
 * barrier. The operation must be taken by that drain or be followed by an
 * ioctl. Each BREAK_ macro removes one of the two barriers.
 */
bool tail, promised = true;
bool tail_buffered, promise_buffered;
bool taken, called;
byte finished;

active proctype buffers()
{
end:	do
	:: atomic { tail_buffered -> tail = true; tail_buffered = false }
	:: atomic { promise_buffered -> promised = false; promise_buffered = false }
	od
}

active proctype process()
{
	tail_buffered = true;
#ifndef BREAK_PROCESS_BARRIER
	!tail_buffered;
#endif
	called = !promised;
	finished++
}

active proctype kernel()
{
	promise_buffered = true;
#ifndef BREAK_KERNEL_BARRIER
	!promise_buffered;
#endif
	taken = tail;
	finished++
}

active proctype forgotten()
{
	finished == 2;
	assert(taken || called)
}
