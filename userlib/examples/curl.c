// SPDX-License-Identifier: MIT
/*
 * libcurl's multi interface, with its time-outs on a wheel.
 *
 * libcurl asks its host for one timer, and for some sockets to be watched.
 * set_timer() and on_timer() are all the timer code. The program fetches pages
 * from a server of its own, and one from a server that never answers. Only the
 * timer can end that transfer.
 */
#include <curl/curl.h>
#include <errno.h>
#include <sys/epoll.h>

#include <ktwheel.h>

#include "example.h"
#include "http.h"

#define PAGES 8
#define TIMEOUT_MS 200L
#define MAX_EVENTS 16

struct transfer {
	char body[32];
	size_t length;
	CURLcode result;
};

static struct ktw_timer curl_timer;
static CURLM *multi;
static int loop, unfinished;

/* libcurl must not be called from here, so even a delay of 0 goes by the wheel. */
static int set_timer(CURLM *caller, long delay_ms, void *data)
{
	if (delay_ms >= 0)
		return ktw_arm_in(&curl_timer, delay_ms * KTW_MSEC) ? -1 : 0;
	ktw_cancel(&curl_timer);
	return 0;
}

static void on_timer(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		     void *data)
{
	EXPECT(!curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0,
					 &unfinished));
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *data,
			void *socket_data)
{
	struct epoll_event event = { .data.fd = fd };

	if (what == CURL_POLL_REMOVE) {
		/* This fails harmlessly if libcurl has already closed it. */
		epoll_ctl(loop, EPOLL_CTL_DEL, fd, NULL);
		return 0;
	}
	event.events = (what & CURL_POLL_IN ? EPOLLIN : 0) |
		       (what & CURL_POLL_OUT ? EPOLLOUT : 0);
	if (!epoll_ctl(loop, EPOLL_CTL_MOD, fd, &event))
		return 0;
	return epoll_ctl(loop, EPOLL_CTL_ADD, fd, &event);
}

static void on_socket(const struct epoll_event *event)
{
	int what = (event->events & EPOLLIN ? CURL_CSELECT_IN : 0) |
		   (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
		   (event->events & EPOLLERR ? CURL_CSELECT_ERR : 0);

	EXPECT(!curl_multi_socket_action(multi, event->data.fd, what,
					 &unfinished));
}

static size_t on_body(char *bytes, size_t size, size_t count, void *data)
{
	struct transfer *transfer = data;

	if (count >= sizeof(transfer->body) - transfer->length)
		return 0;
	memcpy(transfer->body + transfer->length, bytes, count);
	transfer->length += count;
	return count;
}

/* A @timeout_ms of 0 means none. */
static void start_transfer(struct transfer *transfer, uint16_t port, int page,
			   long timeout_ms)
{
	CURL *easy = curl_easy_init();
	char url[64];

	snprintf(url, sizeof(url), "http://127.0.0.1:%u/%d", port, page);
	EXPECT(easy && !curl_easy_setopt(easy, CURLOPT_URL, url));
	curl_easy_setopt(easy, CURLOPT_PROXY, "");
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, timeout_ms);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	EXPECT(!curl_multi_add_handle(multi, easy));
	unfinished++;
}

static void finish_transfers(void)
{
	CURLMsg *message;
	int more;

	while ((message = curl_multi_info_read(multi, &more))) {
		CURL *easy = message->easy_handle;
		char *transfer;

		curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
		((struct transfer *)transfer)->result = message->data.result;
		curl_multi_remove_handle(multi, easy);
		curl_easy_cleanup(easy);
	}
}

static void run(struct ktw *wheel)
{
	struct epoll_event events[MAX_EVENTS];

	while (unfinished) {
		int ready = epoll_wait(loop, events, MAX_EVENTS, -1);

		if (ready < 0 && errno != EINTR)
			err(1, "epoll_wait");
		for (int i = 0; i < ready; i++)
			if (events[i].data.fd != ktw_fd(wheel))
				on_socket(&events[i]);
		MUST(ktw_dispatch(wheel, 0));
		finish_transfers();
	}
}

int main(void)
{
	static struct transfer pages[PAGES], unanswered;
	static struct http_server server, silent_server;
	struct epoll_event event = { .events = EPOLLIN };
	struct ktw *wheel;

	alarm(60); /* a lost timer must not hang the example */
	http_listen(&server);
	http_start(&server);
	http_listen(&silent_server);

	MUST(ktw_open(&wheel, NULL));
	MUST(ktw_timer_init(&curl_timer, wheel, 0, on_timer, NULL));
	loop = epoll_create1(EPOLL_CLOEXEC);
	event.data.fd = ktw_fd(wheel);
	EXPECT(!epoll_ctl(loop, EPOLL_CTL_ADD, ktw_fd(wheel), &event));

	EXPECT(!curl_global_init(CURL_GLOBAL_DEFAULT));
	multi = curl_multi_init();
	EXPECT(multi);
	curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
	curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	for (int i = 0; i < PAGES; i++)
		start_transfer(&pages[i], server.port, i, 0);
	start_transfer(&unanswered, silent_server.port, 0, TIMEOUT_MS);

	run(wheel);

	for (int i = 0; i < PAGES; i++) {
		EXPECT(pages[i].result == CURLE_OK);
		puts(pages[i].body);
	}
	EXPECT(unanswered.result == CURLE_OPERATION_TIMEDOUT);
	puts("the silent server timed out");

	/* This may still call set_timer(), so the wheel must outlive it. */
	curl_multi_cleanup(multi);
	curl_global_cleanup();
	ktw_close(wheel);
	return close(loop);
}
