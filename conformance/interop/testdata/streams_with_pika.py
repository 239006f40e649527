"""RabbitMQ's streams, read by pika."""

import datetime
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import ChannelClosedByBroker, ConnectionClosedByBroker

from scenarios import run, same

PARAMETERS = pika.URLParameters(os.environ["AMQP_URL"])
STREAM = {"x-queue-type": "stream"}


def refusal(act: Callable[[BlockingChannel], object]) -> str | None:
    """Gives what the broker closes for an act, and with which code."""
    connection = pika.BlockingConnection(PARAMETERS)
    try:
        channel = connection.channel()
        channel.basic_qos(prefetch_count=1)
        act(channel)
        return None
    except ChannelClosedByBroker as error:
        return f"channel {error.reply_code}"
    except ConnectionClosedByBroker as error:
        return f"connection {error.reply_code}"
    finally:
        if connection.is_open:
            connection.close()


@dataclass
class Delivery:
    method: pika.spec.Basic.Deliver
    properties: pika.BasicProperties
    body: bytes


class Reader:
    def __init__(self, stream: "Stream", arguments: dict[str, object], prefetch: int = 100):
        self.channel, self.arrived = stream.channel.connection.channel(), []
        self.channel.basic_qos(prefetch_count=prefetch)
        self.tag = self.channel.basic_consume(stream.name, lambda _, *parts: self.arrived.append(Delivery(*parts)), arguments=arguments)

    def next(self) -> Delivery:
        while not self.arrived:
            self.channel.connection.process_data_events(time_limit=None)
        return self.arrived.pop(0)

    def until(self, last: str) -> str:
        """Acks messages up to a body, and gives the bodies before it."""
        words = []
        while True:
            delivery = self.next()
            self.channel.basic_ack(delivery.method.delivery_tag)
            if delivery.body.decode() == last:
                return " ".join(words)
            words.append(delivery.body.decode())


class Stream:
    def __init__(self, channel: BlockingChannel, arguments: dict[str, object]):
        self.channel, self.name = channel, f"pika.{uuid.uuid4()}"
        channel.queue_declare(self.name, durable=True, arguments=STREAM | arguments)
        channel.confirm_delivery()

    def send(self, words: str, headers: dict[str, object] | None = None) -> None:
        """Waits for each message, so that it is a chunk of its own on RabbitMQ."""
        for word in words.split():
            self.channel.basic_publish("", self.name, word, pika.BasicProperties(headers=headers))

    def read(self, start: object, prefetch: int = 100) -> Reader:
        return Reader(self, {"x-stream-offset": start}, prefetch)


@contextmanager
def fresh_stream(words: str = "", arguments: dict[str, object] | None = None) -> Iterator[Stream]:
    with pika.BlockingConnection(PARAMETERS) as connection:
        stream = Stream(connection.channel(), arguments or {})
        stream.send(words)
        yield stream
        stream.channel.queue_delete(stream.name)


def declares_with_the_arguments_of_a_stream() -> None:
    name = f"pika.{uuid.uuid4()}"
    arguments = STREAM | {
        "x-max-age": "7D", "x-max-length-bytes": 10**9, "x-stream-max-segment-size-bytes": 10**6,
        "x-stream-filter-size-bytes": 32, "x-initial-cluster-size": 1, "x-queue-leader-locator": "balanced"}
    for changed, want in [
        ({}, None), ({}, None), ({"x-max-age": "1h"}, "channel 406"), ({"x-max-length-bytes": 1}, "channel 406"),
        ({"x-queue-type": "classic"}, "channel 406"),
    ]:
        same((changed, refusal(lambda c: c.queue_declare(name, durable=True, arguments=arguments | changed))), (changed, want))
    same(refusal(lambda c: c.queue_declare(name, durable=True)), "channel 406")
    same(refusal(lambda c: c.queue_delete(name)), None)
    same(refusal(lambda c: c.queue_declare(name, passive=True)), "channel 404")


def refuses_what_a_stream_cannot_be() -> None:
    for flags in [{"durable": False}, {"exclusive": True}, {"auto_delete": True}, {"queue": ""}]:
        options = {"queue": f"pika.{uuid.uuid4()}", "durable": True, "arguments": STREAM} | flags
        same((flags, refusal(lambda c: c.queue_declare(**options))), (flags, "channel 406"))
    for more in [
        {"x-message-ttl": 1000}, {"x-expires": 1000}, {"x-max-length": 5}, {"x-max-priority": 5}, {"x-overflow": "reject-publish"},
        {"x-dead-letter-exchange": "x"}, {"x-delivery-limit": 3}, {"x-single-active-consumer": True}, {"x-queue-mode": "lazy"},
        {"x-max-age": "7"}, {"x-max-age": "7w"}, {"x-max-age": "0s"}, {"x-max-age": 7}, {"x-max-length-bytes": -1},
        {"x-stream-filter-size-bytes": 8}, {"x-stream-max-segment-size-bytes": "big"}, {"x-stream-max-segment-size-bytes": 4 * 10**9},
    ]:
        same((more, refusal(lambda c: c.queue_declare(f"pika.{uuid.uuid4()}", durable=True, arguments=STREAM | more))), (more, "channel 406"))
    same(refusal(lambda c: c.queue_declare(f"pika.{uuid.uuid4()}", durable=True, arguments={"x-max-age": "1h"})), "channel 406")


def starts_at_each_form_of_offset() -> None:
    with fresh_stream("a b c") as stream:
        now, hour = datetime.datetime.now(datetime.UTC), datetime.timedelta(hours=1)
        readers = [(start, stream.read(start), want) for start, want in [
            ("first", "a b c"), ("last", "c"), ("next", ""), (0, "a b c"), (1, "b c"), (3, ""), (-1, "a b c"),
            (now - hour, "a b c"), (now + hour, ""), ("1h", "a b c"), ("90s", "a b c"), ("5m", "a b c"), ("1D", "a b c"), ("1M", "a b c"), ("1Y", "a b c"),
        ]] + [(None, Reader(stream, {}), "")]
        stream.send("end")
        for start, reader, want in readers:
            same((start, reader.until("end")), (start, want))


def starts_at_the_first_that_is_left_after_retention() -> None:
    with fresh_stream(arguments={"x-max-length-bytes": 20_000, "x-stream-max-segment-size-bytes": 5000}) as stream:
        stream.send(" ".join(str(n).zfill(1000) for n in range(60)) + " end")
        for start in ("first", 0, 5, "1h"):
            while (kept := [int(word) for word in stream.read(start).until("end").split()])[0] <= 5:
                stream.channel.connection.sleep(0.1)  # retention follows the writes
            same(kept, list(range(kept[0], 60)))


def waits_for_an_offset_past_the_end() -> None:
    with fresh_stream("a") as stream:
        reader = stream.read(3)
        stream.send("b c d end")
        same(reader.until("end"), "d")


def starts_on_an_empty_stream() -> None:
    with fresh_stream() as stream:
        readers = [stream.read(start) for start in ("first", "last", "next", 0, "1h")]
        stream.send("a end")
        same([reader.until("end") for reader in readers], ["a"] * 5)


def refuses_bad_offsets_and_offsets_in_a_queue() -> None:
    with fresh_stream() as stream:
        for start in ("1w", "0s"):  # on most others RabbitMQ fails with 541
            got = refusal(lambda c: c.basic_consume(stream.name, print, arguments={"x-stream-offset": start}))
            same((start, got), (start, "channel 406"))
    for arguments in ({"x-stream-offset": "first"}, {"x-stream-filter": "red"}):
        got = refusal(lambda c: c.basic_consume(c.queue_declare("", exclusive=True).method.queue, print, arguments=arguments))
        same((arguments, got), (arguments, "channel 406"))


def delivers_messages_as_they_were_sent_with_their_offsets() -> None:
    sent = pika.BasicProperties(content_type="text/plain", delivery_mode=2, priority=3, correlation_id="c", reply_to="r", message_id="m",
                                timestamp=1700000000, type="t", app_id="a", headers={"n": 7, "x-stream-offset": 99})
    with fresh_stream("a") as stream:
        stream.channel.queue_bind(stream.name, "amq.topic", f"{stream.name}.*")
        stream.channel.basic_publish("amq.topic", f"{stream.name}.key", "b", sent)
        reader = stream.read("first")
        first, second = reader.next(), reader.next()
        same((first.properties.headers, first.method.exchange, first.method.routing_key), ({"x-stream-offset": 0}, "", stream.name))
        sent.headers["x-stream-offset"] = 1
        same(vars(second.properties), vars(sent))
        same((second.method.exchange, second.method.routing_key, second.method.redelivered), ("amq.topic", f"{stream.name}.key", False))


def filters_by_filter_value() -> None:
    with fresh_stream() as stream:
        for value in ("red", "green", None, "blue", "red"):
            stream.send(value or "none", value and {"x-stream-filter-value": value})
        stream.send("end", {"x-stream-filter-value": "end"})
        for values, unfiltered, want in [(["red", "end"], False, "red red"), ("end", False, ""), (["blue", "end"], True, "none blue")]:
            reader = Reader(stream, {"x-stream-offset": "first", "x-stream-filter": values, "x-stream-match-unfiltered": unfiltered})
            same(reader.until("end"), want)


def goes_on_after_a_nack_or_a_reject() -> None:
    with fresh_stream("a b c d end") as stream:
        reader = stream.read("first", prefetch=1)
        for settle, requeue in [(reader.channel.basic_nack, True), (reader.channel.basic_nack, False), (reader.channel.basic_reject, True)]:
            settle(reader.next().method.delivery_tag, requeue=requeue)
        same(reader.until("end"), "d")
        same(stream.read("first").until("end"), "a b c d")


def keeps_to_the_prefetch() -> None:
    with fresh_stream("a b c d end") as stream:
        slow = stream.read("first", prefetch=2)
        held = [slow.next(), slow.next()]
        same(stream.read("first").until("end"), "a b c d")
        same(slow.arrived, [])
        slow.channel.basic_ack(held[1].method.delivery_tag, multiple=True)
        same(slow.until("end"), "c d")


def cancels_and_resumes_by_offset() -> None:
    with fresh_stream("a b") as stream:
        reader = stream.read("first")
        last = [reader.next(), reader.next()][1]
        reader.channel.basic_cancel(reader.tag)
        reader.channel.basic_ack(last.method.delivery_tag)
        stream.send("c end")
        same(stream.read(last.properties.headers["x-stream-offset"] + 1).until("end"), "c")
        same((reader.arrived, reader.channel.is_open), ([], True))


def cancels_the_readers_of_a_deleted_stream() -> None:
    with fresh_stream("a") as stream:
        reader, cancelled = stream.read("next"), []
        reader.channel.add_on_cancel_callback(cancelled.append)
        stream.channel.queue_delete(stream.name)
        while not cancelled:
            reader.channel.connection.process_data_events(time_limit=None)
        same(cancelled[0].method.consumer_tag, reader.tag)


def refuses_get_and_purge() -> None:
    with fresh_stream("a end") as stream:
        same(refusal(lambda c: c.basic_get(stream.name)), "connection 540")
        same(refusal(lambda c: c.queue_purge(stream.name)), "connection 540")
        same(stream.read("first").until("end"), "a")


def counts_messages_that_have_been_read() -> None:
    with fresh_stream("a b end") as stream:
        stream.read("first").until("end")
        while (counts := stream.channel.queue_declare(stream.name, passive=True).method).message_count < 3:
            stream.channel.connection.sleep(0.1)  # RabbitMQ counts every few seconds
        same(counts.message_count, 3)
        if os.environ["BROKER"] != "RabbitMQ":  # which gives 0 for both
            same((counts.consumer_count, stream.channel.queue_delete(stream.name).method.message_count), (1, 3))


def appends_in_transactions() -> None:
    with fresh_stream() as stream:
        channel = stream.channel.connection.channel()
        channel.tx_select()
        for body, finish in [("dropped", channel.tx_rollback), ("kept", channel.tx_commit), ("end", channel.tx_commit)]:
            channel.basic_publish("", stream.name, body)
            finish()
        same(stream.read("first").until("end"), "kept")


run(f"pika {pika.__version__}",
    declares_with_the_arguments_of_a_stream,
    refuses_what_a_stream_cannot_be,
    starts_at_each_form_of_offset,
    starts_at_the_first_that_is_left_after_retention,
    waits_for_an_offset_past_the_end,
    starts_on_an_empty_stream,
    refuses_bad_offsets_and_offsets_in_a_queue,
    delivers_messages_as_they_were_sent_with_their_offsets,
    filters_by_filter_value,
    goes_on_after_a_nack_or_a_reject,
    keeps_to_the_prefetch,
    cancels_and_resumes_by_offset,
    cancels_the_readers_of_a_deleted_stream,
    refuses_get_and_purge,
    counts_messages_that_have_been_read,
    appends_in_transactions)
