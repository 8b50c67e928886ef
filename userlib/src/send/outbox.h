/* SPDX-License-Identifier: MIT */
/*
 * A wheel's use of /dev/ktwheel_send, which all its senders share. Unless noted, the calls need the
 * wheel's lock. None fails: whatever the module does not take stays with the library.
 */
#ifndef KTW_OUTBOX_H
#define KTW_OUTBOX_H

#include "send.h"

/* Gives a new sender's socket to the module, or sets the sender's reason. */
void outbox_join_may_unlock(struct ktw *wheel, struct ktw_sender *sender);

/* Takes back the socket of a sender that has no datagram left. */
void outbox_leave(struct ktw *wheel, struct ktw_sender *sender);

/* Only for outbox_offer(). */
void outbox_hand_over(struct datagram *datagram, uint64_t now);

/*
 * Has the module send a datagram from its deadline on, if the module will, in place of any earlier
 * schedule. One that it has declined is not offered again at once.
 */
static inline void outbox_offer(struct datagram *datagram, uint64_t now)
{
	if (!datagram->sender->reason &&
	    (!datagram->reason || now - datagram->declined_at >= KTW_SEC))
		outbox_hand_over(datagram, now);
}

/* Moves a datagram that the module holds to a later @deadline. Returns false if that needs a call. */
bool outbox_postpone(struct datagram *datagram, uint64_t deadline);

/* Follows a change of a datagram's content. The module may give the datagram back. */
void outbox_update(struct datagram *datagram);

/* Makes sure that the module sends a datagram no more, and updates its deadline. */
void outbox_take_back(struct datagram *datagram);

/* Frees what the module has for a datagram. */
void outbox_forget(struct datagram *datagram);

/* Releases the rest, once the wheel is closed and no callback is running. It needs no lock. */
void outbox_free(struct ktw *wheel);

#endif /* KTW_OUTBOX_H */
