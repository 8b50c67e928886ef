// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan */
/* Random programs on a manual clock, against a model of what is sent and when. */
#include "send.h"

#define DATAGRAMS 100

static struct model {
	struct beat beat;
	uint64_t deadline, period, sent, missed;
	unsigned int arrived;
} models[DATAGRAMS];

static struct rig rig;

static void change(CHECKS, struct model *model, uint64_t *seed)
{
	struct ktw_datagram *datagram = &model->beat.datagram;
	uint64_t deadline = loop_now(&rig.loop) + random_below(seed, 20 * MS);
	int call = random_below(seed, 4);

	if (call == 0) {
		ASSERT_EQ(model->deadline != KTW_NEVER,
			  ktw_datagram_stop(datagram));
		model->deadline = KTW_NEVER;
		return;
	}
	if (call == 1)
		model->period = 0;
	else if (call == 2)
		model->period = 1 + random_below(seed, 10 * MS);
	model->deadline = deadline;
	ASSERT_EQ(0, model->period ?
			     ktw_send_every(datagram, deadline, model->period) :
			     ktw_send_at(datagram, deadline));
}

static void expect_state(CHECKS, struct model *model, uint64_t now)
{
	struct ktw_datagram_info info = beat_info(&model->beat);

	if (model->deadline <= now) {
		model->sent++;
		model->deadline = model->period ?
					  model->deadline + model->period :
					  KTW_NEVER;
	}
	if (model->deadline <= now) {
		uint64_t missed = (now - model->deadline) / model->period + 1;

		model->missed += missed;
		model->deadline += missed * model->period;
	}
	ASSERT_EQ(model->sent, model->arrived);
	ASSERT_EQ(model->sent, info.sent);
	ASSERT_EQ(model->missed, info.missed);
	ASSERT_EQ(model->deadline, info.deadline_ns);
}

TEST(each_deadline_sends_once_and_missed_periods_are_only_counted)
{
	uint64_t seed = 25;
	unsigned char i;
	int round;

	ASSERT_EQ(0, LOOP_OPEN(&rig.loop, LOOP_WAIT, KTW_BACKEND_MANUAL));
	rig_complete(_metadata, &rig, 0, 0);
	for (i = 0; i < DATAGRAMS; i++) {
		struct ktw_datagram *datagram = &models[i].beat.datagram;

		models[i].deadline = KTW_NEVER;
		ASSERT_EQ(0, ktw_datagram_init(datagram, rig.sender, 0, NULL,
					       NULL));
		ASSERT_EQ(0, ktw_datagram_set(datagram, &i, 1,
					      &rig.receiver.address.any, 16));
	}
	for (round = 0; round < 1000; round++) {
		unsigned int bound = random_below(&seed, 20), expected = 0;

		for (i = 0; i < 10; i++)
			change(_metadata,
			       &models[random_below(&seed, DATAGRAMS)], &seed);
		elapse(rig.loop.wheel,
		       random_below(&seed, round % 10 ? MS : 50 * MS));
		while (ktw_dispatch(rig.loop.wheel, bound) > 0)
			;
		for (i = 0; i < DATAGRAMS; i++)
			expected += models[i].deadline <= loop_now(&rig.loop);
		while (expected--) {
			ASSERT_TRUE(readable(rig.receiver.fd, PATIENCE / MS));
			receive(&rig.receiver);
			models[(int)rig.receiver.bytes[0]].arrived++;
		}
		for (i = 0; i < DATAGRAMS; i++)
			expect_state(_metadata, &models[i],
				     loop_now(&rig.loop));
	}
	rig_close(&rig);
}

TEST_HARNESS_MAIN
