/* Divides the time that is due in an account among its polls, and hands those to the sink. */
#pragma once

#include "collectors/time_account.h"

struct payout {
	struct sink *sink;
	enum time_accounting_kind kind;
	uint64_t round_length;
	/* What was still due to threads when their accounts were closed. */
	double unpaid_time;
};

void payout_pay_polls(struct payout *payout, struct time_account *account);

/* For an account that is about to be closed. */
void payout_pay_last(struct payout *payout, struct time_account *account);

/* Counts the unpaid time as missed, unless it is little. */
void payout_report_unpaid(struct payout *payout);
