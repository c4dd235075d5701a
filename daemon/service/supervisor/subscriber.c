/* Decides for each packet by the client's backlog. It never looks inside a worker's packet. */
#include "daemon/service/supervisor/subscriber.h"

#include "base/clock.h"
#include "proto/stream_format.h"

/* How many allowances the packets that cannot be dropped singly may fill. */
#define OVERRUN_FACTOR 3

static void send_own(struct subscriber *subscriber, const Profd__V1__Packet *packet)
{
	GByteArray *array = g_byte_array_new();
	stream_append_packet(array, packet);
	g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(array);
	connection_send(subscriber->connection, bytes);
}

static void tell_loss(struct subscriber *subscriber, Profd__V1__LossUnit unit, uint64_t *count)
{
	Profd__V1__Loss loss = PROFD__V1__LOSS__INIT;
	loss.time = clock_now();
	loss.unit = unit;
	loss.cause = "subscriber too slow";
	loss.count = *count;
	if (*count)
		send_own(subscriber, STREAM_PACKET(LOSS, loss, &loss));
	*count = 0;
}

static void tell_losses(struct subscriber *subscriber)
{
	tell_loss(subscriber, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES, &subscriber->lost_samples);
	tell_loss(subscriber, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS, &subscriber->lost_events);
	tell_loss(subscriber, PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS, &subscriber->lost_hits);
}

static void overrun(struct subscriber *subscriber)
{
	Profd__V1__End end = PROFD__V1__END__INIT;
	end.time = clock_now();
	send_own(subscriber, STREAM_PACKET(END, end, &end));
	subscriber->state = SUBSCRIBER_OVERRUN;
}

static void offer_header(struct subscriber *subscriber, GBytes *packet)
{
	if (subscriber->state != SUBSCRIBER_AWAITS_HEADER)
		return;
	connection_send(subscriber->connection, packet);
	subscriber->state = SUBSCRIBER_FOLLOWS;
	subscriber->has_begun = true;
}

uint64_t subscriber_offer(struct subscriber *subscriber, const struct report *report,
			  GBytes *packet)
{
	size_t backlog = subscriber->connection->backlog;
	if (report->kind == REPORT_HEADER) {
		offer_header(subscriber, packet);
		return 0;
	}
	if (subscriber->state == SUBSCRIBER_FOLLOWS &&
	    backlog > OVERRUN_FACTOR * subscriber->allowance)
		overrun(subscriber);
	bool follows = subscriber->state == SUBSCRIBER_FOLLOWS;
	bool keeps_up = follows && backlog <= subscriber->allowance;

	uint64_t *lost = report->kind == REPORT_SAMPLES	 ? &subscriber->lost_samples
			 : report->kind == REPORT_EVENTS ? &subscriber->lost_events
			 : report->kind == REPORT_HITS	 ? &subscriber->lost_hits
							 : NULL;
	if (lost && !keeps_up) {
		uint64_t count = subscriber->has_begun ? report->number : 0;
		*lost += count;
		return count;
	}
	if (!follows)
		return 0;
	if (keeps_up || report->kind == REPORT_END)
		tell_losses(subscriber);
	connection_send(subscriber->connection, packet);
	if (report->kind == REPORT_END)
		subscriber->state = SUBSCRIBER_AWAITS_HEADER;
	return 0;
}

void subscriber_finish(struct subscriber *subscriber, const GError *failure)
{
	tell_losses(subscriber);
	if (failure && subscriber->has_begun) {
		g_autofree char *text = g_utf8_make_valid(failure->message, -1);
		Profd__V1__Note note = PROFD__V1__NOTE__INIT;
		note.time = clock_now();
		note.text = text;
		send_own(subscriber, STREAM_PACKET(NOTE, note, &note));
	}
	connection_finish(subscriber->connection);
}
