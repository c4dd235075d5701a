"""A made stream in which a test says when each thing happened, in periods from the start."""

from support.made_stream import PERIOD, START, MadeStream

MAIN = (10, 10, "main")
Thread = tuple[int, int, str]


class TimedStream(MadeStream):
    def _edge(self, event: str, at: float, thread: Thread, labels: dict[str, str] | None,
              **fields: int) -> None:
        self.time = START + round(at * PERIOD) - PERIOD
        self.event(event, thread=thread, labels=labels, **fields)

    def begin(self, name: str, start: float, depth: int = 1, thread: Thread = MAIN) -> None:
        self._edge("span_begin", start, thread, None, name=self.string(name), depth=depth)

    def span(self, name: str, start: float, end: float, depth: int = 1, thread: Thread = MAIN,
             labels: dict[str, str] | None = None) -> None:
        """Only its end, which tells all of it."""
        self._edge("span_end", end, thread, labels, name=self.string(name), depth=depth,
                   duration=round((end - start) * PERIOD))

    def ticks(self, function: str, first: int, last: int, thread: Thread = MAIN,
              state: str = "sleeping", since: int | None = None, weight: int | None = None,
              labels: dict[str, str] | None = None) -> None:
        """One sample. `since` is the first tick of its wait."""
        count = last - first + 1
        self.time = START + (last - count) * PERIOD
        self.sample("main", function, count=count, weight=weight, thread=thread, state=state,
                    call="read" * (state == "sleeping"), labels=labels)
        if since is not None:
            self.message.packets[-1].sample_hits.wait_start_deltas.append(START + since * PERIOD)

    def last_until(self, tick: int) -> None:
        self.time = START + tick * PERIOD
